"""A program that follows the released docs keeps working.

`make test-learned` runs the page on that method, and `make test-deploy` the calls by grpcurl.
"""

import re
import subprocess
from importlib import import_module

import numpy as np
import pytest

from scribblecut.formats.palette import colour_id
from tests.released.examples import PAGES, ROOT, Shell, blocks, commands, lay_out_files, run_program

HERE = [page for page in PAGES if page not in ("docs/learned.md", "docs/api.md", "docs/deploy.md")]
PROGRAMS = {f"{p}-{n}": code for p in HERE for n, code in enumerate(blocks(p, "python"), 1)}
NAMES = {
    "scribblecut": "AsyncClient Client Result ScribblecutError Session Stroke Tls export "
    "request_id segment",
    "scribblecut.client": "Job UploadedImage",
    "scribblecut.errors": "ConflictError DeadlineExceededError DeviceUnavailableError "
    "ForbiddenError GatewayGoneError InvalidImageError InvalidParameterError InvalidPromptError "
    "JobCancelledError JobFailedError LimitExceededError MethodUnavailableError NotFoundError "
    "OverloadedError ServiceUnavailableError StorageError UnauthenticatedError",
    "scribblecut.sample": "IMAGE STROKES",
    "scribblecut.v1.batches_pb2": "BatchItem BatchSettings",
    "scribblecut.v1.segmentation_pb2": "GetStatusResponse SegmentRequest",
    "scribblecut.v1.segmentation_pb2_grpc": "SegmentationServiceStub",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    lay_out_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("module", NAMES)
def test_documented_names_are_there(module):
    assert [
        name for name in NAMES[module].split() if not hasattr(import_module(module), name)
    ] == []


def test_a_colour_keeps_its_id():
    assert [colour_id(colour) for colour in ((255, 0, 0), (255, 153, 0), (0, 0, 0))] == [1, 7, 0]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs(name, stack, client):
    names = run_program(PROGRAMS[name], client, stack.grpc_address)
    if "job_id" in names:
        client.delete_job(names["job_id"])  # Its idempotency key is free for other tests.
    result = names["result"]
    assert result.labels.shape == (400, 600)
    assert tuple(np.unique(result.labels)) == result.label_ids


@pytest.mark.parametrize("page", [page for page in HERE if commands(page)])
def test_a_pages_commands_run(page, folder, stack, redis):
    socket = folder / "redis.sock"  # The fixture's own path would need quoting in a shell.
    socket.symlink_to(redis.get_connection_kwargs()["path"])
    with Shell(folder, stack.grpc_address, f"unix://{socket}") as shell:
        for command in commands(page):
            shell.run(command)


def test_each_documented_make_target_is_there_and_names_files_that_are():
    targets = "demo test test-s3 test-learned test-deploy test-hosts test-label-studio lint format"
    targets += " proto wheel fit install install-bench"
    recipes = subprocess.check_output(["make", "--dry-run", *targets.split()], cwd=ROOT, text=True)
    patterns = re.findall(r"\b(?:tests|proto)/\S+\.py", recipes)
    assert patterns
    assert [pattern for pattern in patterns if not any(ROOT.glob(pattern))] == []
