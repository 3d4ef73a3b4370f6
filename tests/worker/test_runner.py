import pytest
from scribblecut_worker.runner import Runner

from scribblecut import pipeline, wire
from scribblecut.jobs.ledger import Ledger
from scribblecut.request import build_request
from tests.support import two_halves


@pytest.mark.parametrize(
    ("fault", "words"), [(KeyError("secret"), "worker's log"), (MemoryError("secret"), "memory")]
)
def test_a_fault_in_the_solver_fails_the_job_without_internals(
    redis_url, monkeypatch, fault, words
):
    def run(_):
        raise fault

    monkeypatch.setattr(pipeline, "run", run)
    ledger = Ledger(redis_url)
    ledger.heartbeat("worker", "cpu")
    message = wire.encode_request(build_request(*two_halves()))
    ledger.accept("a", message.SerializeToString(), ("cpu",))
    Runner(ledger, "worker", "cpu").run("a")
    failure = ledger.outcome("a")
    assert failure.reason == "JOB_FAILED"
    assert words in failure.message
    assert "secret" not in failure.message
