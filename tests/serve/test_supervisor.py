import os
import signal
import subprocess
import sys

import pytest

import scribblecut
from loadtest.service.family import descendants, live_processes
from loadtest.stack import read_addresses, running_stack, started
from scribblecut.errors import DeviceUnavailableError, SetupError
from scribblecut.serve.hardware import count_cores_and_gpus
from scribblecut.serve.supervisor import READY, plan_workers
from scribblecut.settings import load_settings
from tests.support.service import eventually, two_halves


def serving(data_dir, *arguments):
    ports, workers = ("--grpc-port=0", "--http-port=0"), ("--cpu-workers=1", "--gpu-workers=0")
    return started(
        "serve", f"--data-dir={data_dir}", *ports, *workers, *arguments, stderr=subprocess.PIPE
    )


def family_once(process, command):
    """All of its descendants, as soon as one runs this command."""

    def look():
        family = descendants(process.pid)
        return any(command in args for args in family.values()) and family

    return eventually(look)


def assert_gone(family):
    eventually(lambda: not family.keys() & live_processes().keys(), seconds=10)


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGKILL][: 1 + (sys.platform == "linux")]
)
def test_a_signal_leaves_no_process_behind(number):
    with running_stack() as stack:
        family = family_once(stack.process, "spawn_main")
        stack.process.send_signal(number)
        assert stack.process.wait() == (-number if number == signal.SIGKILL else 0)
        assert_gone(family)


@pytest.mark.parametrize(
    ("number", "stage"),
    [
        (signal.SIGHUP, "redis"),
        (signal.SIGTERM, "scribblecut_worker"),
        (signal.SIGINT, "spawn_main"),
    ],
)
def test_a_signal_during_start_up_stops_everything_quietly(tmp_path, number, stage):
    with serving(tmp_path) as process:
        family = family_once(process, stage)
        process.send_signal(number)
        assert process.communicate()[1] == ""
        assert process.returncode == 0
        assert_gone(family)


def test_jobs_sessions_and_calls_go_on_after_a_restart(tmp_path):
    case = two_halves()
    with serving(tmp_path) as first:
        address = read_addresses(first, READY)[0]
        client = scribblecut.Client(address, timeout=120)
        job, session = client.submit(*case), client.session(case[0])
        session.add(case[1])
    with serving(tmp_path, f"--grpc-port={address.rpartition(':')[2]}"), client:
        assert session.add(strokes=[scribblecut.Stroke(9, [(30, 4)])]).label_ids == (3, 7, 9)
        assert client.wait(job).label_ids == (3, 7)


def test_when_a_process_dies_during_start_up_serve_says_so_and_stops_the_rest(tmp_path):
    with serving(tmp_path) as process:
        family = family_once(process, "scribblecut_worker")
        os.kill(next(p for p, a in family.items() if "scribblecut_worker" in a), signal.SIGKILL)
        assert "a worker was killed by signal 9" in process.communicate()[1]
        assert process.returncode != 0
        assert_gone(family)


@pytest.mark.parametrize("flag", ["--data-dir", "--grpc-port", "--http-port"])
def test_a_second_serve_is_refused_and_the_first_goes_on(stack, tmp_path, flag):
    taken = {
        "--data-dir": stack.data_dir,
        "--grpc-port": stack.grpc_address.rpartition(":")[2],
        "--http-port": stack.http_url.rpartition(":")[2],
    }
    with serving(tmp_path, f"{flag}={taken[flag]}") as second:
        output, complaint = second.communicate()
    assert second.returncode != 0
    assert flag in complaint
    assert "Traceback" not in complaint
    assert "ready" not in output
    assert scribblecut.Client(stack.grpc_address).segment(*two_halves()).label_ids == (3, 7)


def test_by_default_there_is_a_worker_for_each_gpu_and_each_core(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    plan = plan_workers(load_settings(), cores=3, gpus=2)
    assert [worker["SCRIBBLECUT_WORKER_DEVICE"] for worker in plan] == ["gpu"] * 2 + ["cpu"] * 3
    assert [worker["CUDA_VISIBLE_DEVICES"] for worker in plan[:2]] == ["4", "6"]


def test_a_plan_that_cannot_work_is_refused():
    with pytest.raises(DeviceUnavailableError, match="no GPU is usable"):
        plan_workers(load_settings(gpu_workers=1), cores=2, gpus=0)
    with pytest.raises(SetupError, match="no worker"):
        plan_workers(load_settings(cpu_workers=0), cores=2, gpus=0)


def test_hidden_gpus_are_not_counted(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cores, gpus = count_cores_and_gpus()
    assert 1 <= cores <= os.cpu_count()
    assert gpus == 0
