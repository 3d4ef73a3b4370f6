"""The Dockerfile, Compose and the chart, as their linters see them. Run by `make test-deploy`."""

import json
import re
import tomllib

import pytest
import yaml

from scribblecut import __version__
from scribblecut.settings import Settings
from tests.deploy.rendering import (
    CHART,
    DOCKERFILE,
    EVERYTHING,
    LEAST,
    ROOT,
    VARIABLES,
    ToolError,
    compose,
    helm,
    helm_text,
    pod,
    tool,
)

CASES = {"least": LEAST, "everything": EVERYTHING, "existing secret": {"existingSecret": "ours"}}


def test_hadolint_finds_nothing():
    tool("hadolint", "--failure-threshold=style", DOCKERFILE)


def test_versions_follow_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    (uv,) = re.findall(r"UV_VERSION := (\S+)", (ROOT / "Makefile").read_text())
    assert f"uv=={uv}\n" in DOCKERFILE.read_text()
    python = (ROOT / ".python-version").read_text().strip()
    assert set(re.findall(r"FROM python:([\d.]+)", DOCKERFILE.read_text())) == {python}
    extras = re.findall(r"ARG (?:EXTRAS|CUDA)=(\S+)", DOCKERFILE.read_text())
    assert set(extras) <= set(project["optional-dependencies"])


def test_every_variable_is_a_setting():
    text = json.dumps(compose("--profile=gpu")) + helm_text(EVERYTHING)
    names = {name.lower() for name in re.findall(r"SCRIBBLECUT_([A-Z_]+)", text)}
    assert {"api_keys", "tls_key"} <= names <= set(Settings.model_fields)


@pytest.mark.parametrize("missing", VARIABLES)
def test_compose_refuses_an_empty_secret(missing):
    with pytest.raises(ToolError, match=missing):
        compose(variables=VARIABLES | {missing: ""})


def test_compose_publishes_only_what_takes_a_secret_and_only_on_loopback():
    services = compose("--profile=gpu").items()
    published = {(name, p["host_ip"]) for name, each in services for p in each.get("ports", ())}
    assert published == {("gateway", "127.0.0.1"), ("grafana", "127.0.0.1")}


def test_compose_mounts_folders_that_exist():
    mounts = [mount for each in compose().values() for mount in each.get("volumes", ())]
    sources = [mount["source"] for mount in mounts if mount["type"] == "bind"]
    assert [(ROOT / source).is_dir() for source in sources] == [True] * 3


def test_the_gpu_profile_adds_a_worker_on_the_cuda_image():
    assert "worker-gpu" not in compose()
    worker = compose("--profile=gpu")["worker-gpu"]
    assert f"AS {worker['build']['target']}\n" in DOCKERFILE.read_text()
    assert (worker["build"]["target"], worker["command"][2]) == ("cuda", "gpu")


@pytest.mark.parametrize("case", CASES)
def test_the_chart_passes_lint_and_kubernetes_schemas(case, tmp_path):
    (values := tmp_path / "values.json").write_text(json.dumps(CASES[case]))
    tool("helm", "lint", "--strict", "--values", values, CHART)
    # The validator has no schemas for these two.
    custom = ("ScaledObject", "ServiceMonitor")
    objects = [each for (kind, _), each in helm(CASES[case]).items() if kind not in custom]
    (rendered := tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    assert tool("kubernetes-validate", "--strict", rendered).count("INFO") == len(objects)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"apiKeys": []}, "apiKeys is empty"),
        ({"apiKeys": [""]}, "16 to 256"),
        ({"redisUrl": ""}, "redisUrl is empty"),
        ({"workers": {"cpu": {"replicas": 0}}}, "no worker"),
        ({"keda": {"enabled": True}}, "serviceMonitor.enabled"),
        ({"serviceMonitor": {"enabled": True}, "gateway": {"tlsSecret": "a"}}, "tlsConfig"),
    ],
)
def test_the_chart_refuses_what_cannot_work(changes, complaint):
    with pytest.raises(ToolError, match=complaint):
        helm(LEAST | changes)


def test_workers_get_no_api_keys_and_each_pool_its_own_extras():
    objects = helm(EVERYTHING)
    gateway, cpu, gpu = (
        {variable["name"] for variable in pod(objects, role)["containers"][0]["env"]}
        for role in ("gateway", "worker-cpu", "worker-gpu")
    )
    assert "SCRIBBLECUT_API_KEYS" in gateway - cpu - gpu
    assert "SCRIBBLECUT_LOG_LEVEL" in gateway & cpu
    assert gpu - cpu == {"ONLY_GPU"}


def test_selectors_find_their_pods_and_no_others():
    objects = helm(EVERYTHING)
    pods = {
        name: each["spec"]["template"]["metadata"]["labels"]
        for (kind, name), each in objects.items()
        if kind == "Deployment"
    }
    assert len(pods) == 3
    for (kind, name), each in objects.items():
        spec = each.get("spec", {})
        if selector := spec.get("selector") or spec.get("podSelector"):
            wanted = selector.get("matchLabels", selector).items()
            found = {pod for pod, labels in pods.items() if wanted <= labels.items()}
            assert found == {pod for pod in pods if pod.startswith(name)}, (kind, name)
        if kind == "ScaledObject":
            assert "replicas" not in objects["Deployment", spec["scaleTargetRef"]["name"]]["spec"]


def test_no_peers_means_nobody_and_not_everybody():
    objects = helm(LEAST | {"networkPolicy": {"clients": [], "monitoring": []}})
    policy = objects["NetworkPolicy", "scribblecut"]["spec"]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress"], None)


def test_grace_periods_follow_the_limits():
    objects = helm(LEAST | {"drainSeconds": 100, "solveSeconds": 1000})
    assert pod(objects, "gateway")["terminationGracePeriodSeconds"] > 105
    assert pod(objects, "worker-cpu")["terminationGracePeriodSeconds"] > 1000
