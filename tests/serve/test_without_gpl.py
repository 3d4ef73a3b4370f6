"""With the two GPL packages uninstalled, only what needs them is refused."""

import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from scribblecut_worker.attempts import Attempts

import scribblecut
from loadtest.stack import running_stack
from scribblecut import errors, sample
from scribblecut.core.methods import BUILT_IN
from scribblecut.jobs.ledger import Policy
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.ledger_rig import LedgerRig
from tests.support.service import two_halves

HEIC = Path(__file__).parents[1] / "formats/coffee-turned.heic"


@pytest.fixture
def uninstalled(tmp_path, monkeypatch):
    """In every Python that is started from here on."""
    code = "import sys\nsys.modules.update(maxflow=None, pillow_heif=None)\n"
    (tmp_path / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@pytest.mark.usefixtures("uninstalled")
def test_the_service_starts_and_runs_every_other_method():
    image, scribbles = two_halves()
    others = [name for name in BUILT_IN if name != "alpha-expansion"]
    with running_stack() as stack, scribblecut.Client(stack.grpc_address, timeout=60) as client:
        for method in others:
            labels = client.segment(image, scribbles, method=method).labels
            expected = scribblecut.segment(image, scribbles, method=method, device="cpu").labels
            np.testing.assert_array_equal(labels, expected)
        with pytest.raises(errors.MethodUnavailableError, match="install PyMaxflow"):
            client.segment(image, scribbles, method="alpha-expansion")
        with pytest.raises(errors.InvalidImageError, match="install pillow-heif"):
            client.segment(HEIC, box=(1, 1, 30, 30))
        offered = httpx.get(f"{stack.http_url}/playground/options").json()["methods"]
    assert [method["name"] for method in offered] == others


@pytest.mark.usefixtures("uninstalled")
@pytest.mark.parametrize(
    "command",
    [
        "segment {photo} --box 1,1,30,30 -o out.png --method alpha-expansion",
        "bulk list.csv -o out --method alpha-expansion",
    ],
)
def test_a_command_says_what_to_install(command, tmp_path):
    (tmp_path / "list.csv").write_text("image,scribbles\na.png,b.png\n")
    words = command.format(photo=sample.IMAGE).split()
    ended = subprocess.run(
        [sys.executable, "-m", "scribblecut", *words], cwd=tmp_path, capture_output=True, text=True
    )
    said = "error: the method alpha-expansion needs maxflow; install PyMaxflow\n"
    assert (ended.returncode, ended.stderr) == (1, said)


def test_among_workers_the_method_goes_to_one_that_has_it_and_waits_if_none_is_alive(
    redis_url, redis
):
    rig = LedgerRig(redis_url, redis)
    early = rig.submit(method="alpha-expansion")
    assert rig.job(early).state == pb.JOB_STATE_QUEUED
    lacking = rig.worker()
    having = Attempts(redis_url, "cpu-2", "cpu", Policy(600), methods=["alpha-expansion"])
    having.heartbeat()
    rig.make_due("waiting:cpu:jobs")
    rig.reap()
    for job in (early, rig.submit(method="alpha-expansion")):
        assert lacking.claim(job) is None
        assert having.claim(job)
