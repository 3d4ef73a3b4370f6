"""Batches on a real S3-compatible server, rclone's. `make test-s3` runs this."""

import io
import json
import os
import socket
import subprocess

import fsspec
import numpy as np
import pytest
from PIL import Image

from loadtest.stack import running_stack
from tests.bulk.support import HALVES, IMAGE, SCRIBBLES, bulk, save
from tests.support.service import eventually


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    settings = {
        "ACCESS_KEY_ID": "tester",
        "SECRET_ACCESS_KEY": "a-test-secret",
        "DEFAULT_REGION": "us-east-1",
    }
    settings |= {"ENDPOINT_URL": f"http://{address}", "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for name in ("a/1", "b/1"):
        save(tmp_path / f"bucket/in/{name}.png", IMAGE)
        save(tmp_path / f"bucket/in/{name}.scribbles.png", SCRIBBLES)
    command = [
        "rclone",
        "serve",
        "s3",
        tmp_path,
        f"--addr={address}",
        "--auth-key=tester,a-test-secret",
    ]
    with subprocess.Popen([*command, f"--config={os.devnull}"]) as server, socket.socket() as probe:
        try:
            eventually(lambda: probe.connect_ex(("127.0.0.1", int(address[10:]))) == 0)
            yield fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
        finally:
            server.kill()


def test_workers_read_and_write_s3_under_a_root_and_skip_what_is_finished(s3):
    with running_stack(storage_roots="s3://bucket/in,s3://bucket/out") as stack:
        shared = [
            "--format=png",
            "--format=coco",
            f"--server={stack.grpc_address}",
            "--shared-storage",
        ]
        assert bulk("s3://bucket/in", "-o", "s3://bucket/out", *shared) == (
            0,
            "2 done, 0 skipped, 0 failed",
        )
        np.testing.assert_array_equal(
            Image.open(io.BytesIO(s3.cat("bucket/out/png/b/1.png"))), HALVES
        )
        assert len(json.loads(s3.cat("bucket/out/coco.json"))["annotations"]) == 4

        s3.rm_file("bucket/out/png/a/1.png")
        assert bulk("s3://bucket/in", "-o", "s3://bucket/out", *shared) == (
            0,
            "1 done, 1 skipped, 0 failed",
        )
        changed = io.BytesIO()
        Image.fromarray(SCRIBBLES * 2).save(changed, "PNG")
        s3.pipe("bucket/in/b/1.scribbles.png", changed.getvalue())
        assert bulk("s3://bucket/in", "-o", "s3://bucket/out", *shared) == (
            0,
            "1 done, 1 skipped, 0 failed",
        )
        np.testing.assert_array_equal(
            Image.open(io.BytesIO(s3.cat("bucket/out/png/b/1.png"))), 2 * HALVES
        )

        status, words = bulk("s3://bucket/in", "-o", "s3://bucket/other", *shared)
        assert (status, "STORAGE_ROOTS" in words) == (1, True)
