import ssl

from redis import Redis

from scribblecut.jobs import delivery
from tests.support.ledger_rig import LedgerRig


def test_celery_reads_only_the_id_from_the_named_database(redis_url, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    url = f"{redis_url}?db=3"
    rig = LedgerRig(url, Redis.from_url(url))
    rig.worker()
    job, queue = rig.submit(), delivery.queues_of("cpu-1", ["cpu"])[2]
    with delivery.create_app(url).connection_for_read() as connection:
        message = connection.default_channel.basic_get(queue.name, no_ack=True)
    assert (message.content_type, message.headers["task"]) == ("application/json", delivery.TASK)
    assert message.decode() == [[job], {}, {}]


def test_the_broker_checks_certificates_as_the_ledger_does():
    connection = delivery.create_app("rediss://localhost:1/0").connection_for_write()
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
