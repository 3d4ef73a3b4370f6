"""What Compose and Helm make of the files in deploy/."""

import json
import os
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "deploy/docker/Dockerfile"
CHART = ROOT / "deploy/helm/scribblecut"
KEY, PASSWORD = "a-key-for-the-checks", "a-password-for-redis"
VARIABLES = {"SCRIBBLECUT_API_KEYS": KEY, "REDIS_PASSWORD": PASSWORD, "GRAFANA_PASSWORD": "other"}
LEAST = {"apiKeys": [KEY], "redisUrl": f"redis://:{PASSWORD}@redis:6379/0"}
EVERYTHING = LEAST | {
    "gateway": {"tlsSecret": "certificate"},
    "workers": {"gpu": {"replicas": 1, "extraEnv": [{"name": "ONLY_GPU", "value": "1"}]}},
    "serviceMonitor": {"enabled": True, "tlsConfig": {"serverName": "localhost"}},
    "keda": {"enabled": True, "prometheusUrl": "http://prometheus:9090"},
    "extraEnv": [{"name": "SCRIBBLECUT_LOG_LEVEL", "value": "INFO"}],
    "extraVolumes": [{"name": "models", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "models", "mountPath": "/models"}],
}


class ToolError(Exception):
    pass


def tool(name, *arguments, **options):
    """Run a program that `make test-deploy` has installed, and return what it prints."""
    (program,) = ROOT.glob(f"build/deploy-*/bin/{name}")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, **options)
    if done.returncode:
        raise ToolError(done.stdout + done.stderr)
    return done.stdout


def compose(*flags, variables=VARIABLES):
    flags = ("--file", ROOT / "deploy/compose.yaml", "--env-file", os.devnull, *flags)
    text = tool("docker-compose", *flags, "config", "--format=json", env=variables)
    return json.loads(text)["services"]


def helm_text(values):
    flags = ("--namespace=labelling", "--values=-")
    return tool("helm", "template", "scribblecut", CHART, *flags, input=json.dumps(values))


def helm(values):
    """The objects, by kind and name."""
    objects = filter(None, yaml.safe_load_all(helm_text(values)))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pod(objects, role):
    return objects["Deployment", f"scribblecut-{role}"]["spec"]["template"]["spec"]
