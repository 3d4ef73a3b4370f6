import base64
import json
import ssl

import pytest
from kombu.exceptions import OperationalError
from redis import Redis

from scribblecut.jobs import delivery


def test_a_message_is_json_with_only_the_id_in_the_named_database(redis_url, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    url = f"{redis_url}?db=3"
    delivery.send(delivery.create_app(url), "the-id", "cpu")
    message = json.loads(Redis.from_url(url).rpop(delivery.queue_name("cpu")))
    assert message["content-type"] == "application/json"
    assert json.loads(base64.b64decode(message["body"]))[:2] == [["the-id"], {}]


def test_the_broker_checks_certificates_as_the_ledger_does():
    connection = delivery.create_app("rediss://localhost:1/0").connection_for_write()
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED


def test_sending_to_a_redis_that_is_gone_fails_rather_than_waits(tmp_path):
    with pytest.raises(OperationalError):
        delivery.send(delivery.create_app(f"unix://{tmp_path}/none"), "the-id", "cpu")
