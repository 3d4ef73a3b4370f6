"""Metrics, logs, rules and dashboards, against a real Prometheus."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pynvml
import pytest
import yaml
from scribblecut_worker.metrics import WarmChild, WorkerMetrics

import scribblecut
from loadtest.service.family import in_role
from loadtest.stack import started
from loadtest.timing import timed
from loadtest.tools.label_studio import free_port
from scribblecut import Stroke, errors, sample
from scribblecut.jobs import buckets
from scribblecut.serve.supervisor import READY
from scribblecut.serve.temporary import read_addresses
from scribblecut.v1 import batches_pb2
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.service import ENDLESS, eventually, metric, two_halves

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
KEY = "a-key-for-monitoring"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    flags = ("--grpc-port=0", "--http-port=0", "--cpu-workers=1", "--gpu-workers=0")
    settings = {"data_dir": folder, "api_keys": KEY, "log_level": "INFO"}
    with (
        (folder / "log").open("w") as log,
        started("serve", *flags, stderr=log, **settings) as process,
    ):
        address, url = read_addresses(process, READY)
        ((worker,),) = (group["targets"] for group in httpx.get(f"{url}/targets").json())
        with scribblecut.Client(address, api_key=KEY, timeout=60) as client:
            where = {"address": address, "url": url, "worker": f"http://{worker}"}
            yield SimpleNamespace(**where, client=client, log=folder / "log", pid=process.pid)


@pytest.fixture
def gpu_worker(monkeypatch):
    """The address of a worker's real metrics, on a stand-in for NVIDIA's driver."""
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByPciBusId", {"0000:01:00.0": 7}.get)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", {7: pynvml.c_nvmlMemory_t(8, 6, 2)}.get)
    monkeypatch.setattr(
        pynvml, "nvmlDeviceGetUtilizationRates", {7: pynvml.c_nvmlUtilization_t(40)}.get
    )
    metrics = WorkerMetrics("gpu")
    metrics.record(WarmChild("0000:01:00.0"))
    return metrics.serve("127.0.0.1", 0)


@contextlib.contextmanager
def prometheus(folder, gateway_url, other_target):
    """With the shipped configuration, ten times as fast. Gives a function that asks it."""
    text = (PROMETHEUS / "prometheus.yml").read_text().replace("10s", "1s")
    config = yaml.safe_load(text.replace("gateway:8080", gateway_url.removeprefix("http://")))
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"][1]["static_configs"] = [{"targets": [other_target]}]
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def ask(query):
        with contextlib.suppress(httpx.ConnectError):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
            assert reply.status_code in (200, 503), reply.text
            found = reply.json()["data"]["result"] if reply.is_success else []
            return [value for series in found if math.isfinite(value := float(series["value"][1]))]
        return []

    flags = (f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data")
    command = ["prometheus", *flags, f"--web.listen-address={address}", "--log.level=error"]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: sum(ask("up")) == 3)
            yield ask
        finally:
            process.kill()


def panel_queries():
    for file in sorted((ROOT / "deploy/grafana/dashboards").glob("*.json")):
        for panel in json.loads(file.read_text())["panels"]:
            for target in panel["targets"]:
                query = re.sub(r"\$__(rate_interval|range)", "5m", target["expr"])
                yield panel["title"], query.replace("$method", ".*")


def test_every_panel_has_data_and_the_p99_is_the_clients(service, gpu_worker, tmp_path):
    client, rng = service.client, np.random.default_rng(0)
    with prometheus(tmp_path, service.url, gpu_worker) as ask:
        batch = client.batches.create(batches_pb2.BatchSettings(exports={"formats": ["png"]}))
        item = {"image": {"encoded": sample.IMAGE.read_bytes()}}
        item["prompts"] = pb.Prompts(box={"x0": 200, "y0": 90, "x1": 375, "y1": 198})
        items = [batches_pb2.BatchItem(id=str(n), **item) for n in range(20)]
        client.batches.feed(batch.id, items, 0, seal=True)
        times = [timed(client.segment, sample.IMAGE, sample.STROKES)[1] / 1000 for _ in range(100)]
        with client.session(sample.IMAGE) as session:
            for n in range(10):
                session.add(strokes=[Stroke(1 + n % 2, [rng.uniform(0, 400, 2)])])
        done = 'scribblecut_request_duration_seconds_count{call="edit"}'
        eventually(lambda: sum(ask(done)) >= 10)
        time.sleep(2)  # for the rules

        queries = list(panel_queries())
        assert len(queries) > 30
        assert not [title for title, query in queries if not ask(query)]
        (p99,) = ask(next(q for t, q in queries if t == "One-shot calls" and "0.99" in q))
        ours, theirs = np.searchsorted(buckets.SECONDS, [p99, np.percentile(times, 99)])
        assert abs(ours - theirs) <= 1
        assert ask('scribblecut_jobs_ended_total{kind="items", outcome="succeeded"}') == [20]
        assert ask("sum(scribblecut_batch_items_waiting)") == [0]
        assert ask("scribblecut_gpu_memory_used_bytes / scribblecut_gpu_memory_bytes") == [0.25]
        assert ask("scribblecut_gpu_busy_ratio") == [0.4]
    for url in (service.url, service.worker, f"http://{gpu_worker}"):
        text = httpx.get(f"{url}/metrics").content
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)


def test_every_alert_has_a_case_that_passes_and_a_paragraph():
    subprocess.run(["promtool", "check", "config", PROMETHEUS / "prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", PROMETHEUS / "rules_test.yml"], check=True)
    alerts = re.findall(r"alert: (\w+)", (PROMETHEUS / "rules.yml").read_text())
    assert re.findall(r"- name: (\w+)", (PROMETHEUS / "rules_test.yml").read_text()) == alerts
    assert re.findall(r"## (\w+)", (ROOT / "docs/runbook.md").read_text()) == alerts


def test_each_call_is_counted_once_and_each_stage_timed(service):
    def read():
        stages = ("queue", "decode", "costs", "solve", "encode")
        return [
            metric(service.url, "scribblecut_requests_total", outcome="OK", method="lellmann"),
            metric(service.url, "scribblecut_refusals_total", reason="UNAUTHENTICATED"),
            metric(service.url, "scribblecut_request_duration_seconds_count", method="lellmann"),
            metric(service.worker, "scribblecut_unconverged_total", method="lellmann"),
            *(
                metric(service.worker, "scribblecut_stage_duration_seconds_count", stage=stage)
                for stage in stages
            ),
        ]

    before = read()
    service.client.segment(*two_halves(), **ENDLESS | {"max_iterations": 1})
    with scribblecut.Client(service.address) as keyless, pytest.raises(errors.UnauthenticatedError):
        keyless.segment(*two_halves())
    eventually(lambda: read() == [count + 1 for count in before], 5)


def test_one_id_runs_from_the_client_to_the_worker_in_lines_of_json(service):
    def lines(name):
        entries = map(json.loads, service.log.read_text().splitlines())
        return {entry["role"]: entry for entry in entries if entry.get("request_id") == name}

    with scribblecut.request_id("task-17"):
        service.client.segment(*two_halves())
    eventually(lambda: len(lines("task-17")) == 2)
    assert lines("task-17")["gateway"]["seconds"] > lines("task-17")["worker"]["solve"] > 0
    with pytest.raises(errors.InvalidImageError) as raised:
        service.client.segment(sample.IMAGE.read_bytes()[:5000], box=(1, 1, 50, 50))
    failed = eventually(lambda: lines(raised.value.request_id).get("worker"))
    assert failed["outcome"] == "INVALID_IMAGE"
    assert KEY not in service.log.read_text()
    assert max(map(len, service.log.read_text().splitlines())) < 500


def test_status_and_the_counts_through_a_backlog_and_a_childs_death(service):
    def status():
        command = [sys.executable, "-m", "scribblecut", "status", "--server", service.address]
        return subprocess.check_output(
            command, env=os.environ | {"SCRIBBLECUT_API_KEY": KEY}, text=True
        )

    client = service.client
    client.segment(*two_halves())
    endless = client.submit(sample.IMAGE, sample.STROKES, **ENDLESS)
    eventually(lambda: metric(service.url, "scribblecut_workers_busy"))
    behind = client.submit(*two_halves())
    assert re.search(r"cpu +busy.*jobs +cpu +1 .*segment +\d+ +[\d,]+ ms", status(), re.DOTALL)
    assert metric(service.url, "scribblecut_jobs_waiting", kind="jobs") == 1
    assert 0.1 < metric(service.url, "scribblecut_oldest_job_age_seconds", kind="jobs") < 30

    done = metric(service.worker, "scribblecut_attempts_total", outcome="OK")
    os.kill(in_role(service.pid, "worker's child")[0], signal.SIGKILL)
    eventually(lambda: metric(service.url, "scribblecut_retries_total") == 1)
    client.cancel(endless)
    client.wait(behind)
    eventually(
        lambda: metric(service.worker, "scribblecut_attempts_total", outcome="OK") == done + 1
    )
    assert metric(service.worker, "scribblecut_child_starts_total") == 2
    assert metric(service.url, "scribblecut_oldest_job_age_seconds") == 0
