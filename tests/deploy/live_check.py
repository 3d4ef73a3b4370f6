"""What Compose and Helm render, run as local processes. Run by `make test-deploy`.

The image's own scripts install and start them. Only addresses, ports and paths are replaced.
"""

import base64
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from urllib.parse import quote

import httpx
import numpy as np
import pytest
import trustme
import yaml
from PIL import Image
from redis import AuthenticationError, Redis

import scribblecut
from scribblecut import sample
from scribblecut.errors import ScribblecutError
from scribblecut.serve.processes import die_with_parent
from tests.deploy.rendering import DOCKERFILE, EVERYTHING, KEY, PASSWORD, ROOT, compose, helm, pod
from tests.support.service import ENDLESS, eventually, http_get

pytestmark = pytest.mark.timeout(900)
PORTS = (6379, 8080, 9090, 9100, 50051)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """What the Dockerfile puts in /opt/scribblecut, from the files that .dockerignore lets in."""
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("image")
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, source / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, source / name)
    extras = compose()["gateway"]["build"]["args"]["EXTRAS"]
    environment = os.environ | {"UV_PYTHON": sys.executable, "PYTHONPATH": ""}
    command = ["deploy/docker/install.sh", prefix, extras]
    subprocess.run(command, cwd=source, env=environment, check=True)
    shutil.rmtree(source)
    for path in prefix.glob("venv/lib/*/site-packages/scribblecut/**/*.py"):
        os.utime(path, (1e9, 1e9))  # An image's layers do not keep times exactly.
    yield prefix
    shutil.rmtree(prefix)


class Machine:
    """Runs containers' commands on free loopback ports."""

    def __init__(self, image, folder, exits):
        self.image, self.folder, self._exits = image, folder, exits
        with contextlib.ExitStack() as held:
            self.ports = {
                port: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for port in PORTS
            }
        self.paths = {"/opt/scribblecut": image}

    def local(self, text):
        text = re.sub(r"0\.0\.0\.0|\b(redis|gateway|prometheus)(?=:\d)", "127.0.0.1", text)
        ports = "|".join(map(str, PORTS))
        text = re.sub(rf"\b({ports})\b", lambda match: str(self.ports[int(match[0])]), text)
        paths = "|".join(self.paths)
        return re.sub(rf"(?<![\w/])({paths})\b", lambda match: str(self.paths[match[0]]), text)

    def mount(self, path):
        self.paths[path] = self.folder / str(len(list(self.folder.iterdir())))
        self.paths[path].mkdir()
        return self.paths[path]

    def start(self, command, environment):
        process = subprocess.Popen(
            [self.local(word) for word in command],
            env={"PATH": f"{self.image}/venv/bin:{os.environ['PATH']}"}
            | {name: self.local(value) for name, value in environment.items()},
            cwd=self.folder,
            start_new_session=True,
            preexec_fn=die_with_parent(),
        )
        self._exits.callback(_kill, process)
        return process

    def start_image(self, arguments, environment):
        """The process, and its Numba cache."""
        text = DOCKERFILE.read_text()
        preset = dict(re.findall(r"\b(HOME|NUMBA_CACHE_DIR)=(\S+)", text))
        self.mount(preset["HOME"])
        entrypoint = json.loads(re.search(r"^ENTRYPOINT (.*)", text, re.MULTILINE)[1])
        process = self.start([*entrypoint, *arguments], preset | environment)
        return process, self.folder / self.local(preset["NUMBA_CACHE_DIR"])

    def healthy(self, service):
        kind, *command = service["healthcheck"]["test"]
        command = ["sh", "-c", *command] if kind == "CMD-SHELL" else command
        return self.start(command, service["environment"]).wait() == 0

    def start_redis(self):
        service = compose()["redis"]
        self.mount(service["volumes"][0]["target"])
        assert not self.healthy(service)
        self.start(service["command"], service["environment"])
        eventually(lambda: self.healthy(service))

    def start_prometheus(self, files):
        service = compose()["prometheus"]
        settings, _ = (self.mount(volume["target"]) for volume in service["volumes"])
        for name, text in files.items():
            (settings / name).write_text(self.local(text))
        self.start(["prometheus", *service["command"]], {})

    def query(self, expression):
        with contextlib.suppress(OSError, ValueError):
            path = f"/api/v1/query?query={quote(expression)}"
            reply = json.loads(http_get(self.local("http://prometheus:9090"), path)[1])
            assert reply["status"] == "success", reply
            return [float(series["value"][1]) for series in reply["data"]["result"]]


def _kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def machine(image, tmp_path):
    with contextlib.ExitStack() as exits:
        yield Machine(image, tmp_path, exits)


def check_calls(address, tls):
    with (
        scribblecut.Client(address, timeout=60, tls=tls) as stranger,
        pytest.raises(ScribblecutError, match="key"),
    ):
        stranger.segment(sample.IMAGE, sample.STROKES)
    with scribblecut.Client(address, timeout=60, tls=tls, api_key=KEY) as client:
        labels = client.segment(sample.IMAGE, sample.STROKES).labels
    expected = scribblecut.segment(sample.IMAGE, sample.STROKES, device="cpu").labels
    assert np.mean(labels == expected) > 0.999  # The kernels are compiled for another target.


def test_compose_serves_calls_compiles_nothing_and_is_scraped(machine):
    services = compose()
    gateway, worker = services["gateway"], services["worker-cpu"]
    machine.start_redis()
    with Redis(port=machine.ports[6379], password=PASSWORD) as redis:
        durable = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        assert redis.config_get(*durable) == durable
    with Redis(port=machine.ports[6379], retry=None) as redis, pytest.raises(AuthenticationError):
        redis.ping()

    first, _ = machine.start_image(gateway["command"], gateway["environment"])
    assert not machine.healthy(gateway)
    assert not machine.healthy(worker)
    second, cache = machine.start_image(worker["command"], worker["environment"])
    eventually(lambda: machine.healthy(worker) and machine.healthy(gateway))
    check_calls(machine.local("gateway:50051"), tls=False)
    built, used = (
        {path.relative_to(folder) for path in folder.rglob("*.nbc")}
        for folder in (machine.image / "kernels", cache)
    )
    assert built
    assert used == built

    files = (ROOT / "deploy/prometheus").glob("*.yml")
    machine.start_prometheus({path.name: path.read_text() for path in files})
    for endpoint in helm(EVERYTHING)["ServiceMonitor", "scribblecut"]["spec"]["endpoints"]:
        job = endpoint["relabelings"][0]["replacement"]  # The chart gives jobs the same names.
        eventually(lambda job=job: machine.query(f'up{{job="{job}"}}') == [1])
    for process in (first, second):
        process.terminate()
        assert process.wait(30) == 0


def start_pod(machine, objects, role):
    (container,) = pod(objects, role)["containers"]
    environment = {}
    for variable in container["env"]:
        if entry := variable.get("valueFrom", {}).get("secretKeyRef"):
            secret = objects["Secret", entry["name"]]["data"][entry["key"]]
            variable = variable | {"value": base64.b64decode(secret).decode()}
        environment[variable["name"]] = variable["value"]
    return machine.start_image(container["args"], environment)[0]


def port_of(objects, role, name):
    ports = pod(objects, role)["containers"][0]["ports"]
    return next(port["containerPort"] for port in ports if port["name"] == name)


def test_the_charts_pods_pass_their_probes_feed_keda_and_drain(machine):
    objects, authority = helm(EVERYTHING), trustme.CA()
    mounts = pod(objects, "gateway")["containers"][0]["volumeMounts"]
    secret = machine.mount(next(each["mountPath"] for each in mounts if each["name"] == "tls"))
    certificate, ca = authority.issue_cert("localhost", "127.0.0.1"), secret / "ca.crt"
    certificate.cert_chain_pems[0].write_to_path(secret / "tls.crt")
    certificate.private_key_pem.write_to_path(secret / "tls.key")
    authority.cert_pem.write_to_path(ca)
    trust = ssl.create_default_context(cafile=ca)

    def passes(role, probe):
        get = pod(objects, role)["containers"][0][f"{probe}Probe"]["httpGet"]
        port = machine.ports[port_of(objects, role, get["port"])]
        url = f"{get.get('scheme', 'http').lower()}://127.0.0.1:{port}{get['path']}"
        with contextlib.suppress(httpx.ConnectError):
            return httpx.get(url, verify=trust, trust_env=False).is_success

    machine.start_redis()
    gateway = start_pod(machine, objects, "gateway")
    eventually(lambda: passes("gateway", "startup"))
    assert passes("gateway", "liveness")
    assert not passes("gateway", "readiness")
    worker = start_pod(machine, objects, "worker-cpu")
    eventually(lambda: passes("worker-cpu", "startup"))
    assert passes("worker-cpu", "liveness")
    assert passes("worker-cpu", "readiness")
    eventually(lambda: passes("gateway", "readiness"))
    address = f"localhost:{machine.ports[port_of(objects, 'gateway', 'grpc')]}"
    check_calls(address, tls := scribblecut.Tls(ca))

    # The gateway is scraped twice, as two would be, with the labels that the operator adds.
    endpoint = objects["ServiceMonitor", "scribblecut"]["spec"]["endpoints"][0]
    target = f"gateway:{port_of(objects, 'gateway', endpoint['port'])}"
    labels = {"namespace": "labelling", "service": "scribblecut-gateway"}
    job = {"job_name": "gateways", "scrape_interval": "1s", "scheme": endpoint["scheme"]}
    job["tls_config"] = {"ca_file": str(ca)}
    job["static_configs"] = [{"targets": [target], "labels": labels | {"pod": n}} for n in "ab"]
    machine.start_prometheus({"prometheus.yml": yaml.safe_dump({"scrape_configs": [job]})})

    def scaling(device):
        triggers = objects["ScaledObject", f"scribblecut-worker-{device}"]["spec"]["triggers"]
        return {each["name"]: machine.query(each["metadata"]["query"]) for each in triggers}

    with scribblecut.Client(address, timeout=60, tls=tls, api_key=KEY) as client:
        arrays = (np.array(Image.open(path)) for path in (sample.IMAGE, sample.STROKES))
        image, strokes = (pixels.repeat(3, 0).repeat(3, 1) for pixels in arrays)
        endless = [client.submit(image, strokes, **ENDLESS) for _ in range(4)]
        eventually(lambda: scaling("cpu") == {"backlog": [3], "busy": [1]})
        assert machine.query("count(up == 1)") == [2]
        assert scaling("gpu") == {"backlog": [0], "busy": [0]}
        for job_id in reversed(endless):
            client.cancel(job_id)

        job_id = client.submit(sample.IMAGE, sample.STROKES, **ENDLESS | {"max_iterations": 5000})
        eventually(lambda: client.get(job_id).attempts)
        worker.terminate()
        assert client.get(job_id).result is None
        assert worker.wait(60) == 0
        job = client.get(job_id)
        assert (job.attempts, job.result is not None) == (1, True)
    gateway.terminate()
    assert gateway.wait(30) == 0
