"""Runs the pretrained networks: on the CPU by ONNX Runtime in 8 bits, and on a GPU by PyTorch."""

import hashlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import numpy as np

from scribblecut.engine.evidence.learned import sources
from scribblecut.engine.kernels.language import Array
from scribblecut.errors import MethodUnavailableError

# SAM was trained on images of any shape stretched to 1024 x 1024. These sides are whole numbers of
# its windows, so none is padded, and take under half the time for nearly the same masks.
SAM_SHAPE = (672, 896)

_LOADING = Lock()


class Runtime(Protocol):
    """`xp` is NumPy or CuPy, and makes the arrays that go in and come out."""

    xp: Any

    def run(self, network: str, *inputs: Array) -> list[Array]: ...


class OnnxRuntime:
    """Runs the networks on one thread, like every other solver, since a worker has one core."""

    xp: Any = np

    def __init__(self) -> None:
        # It would report to its makers as it loads, here and in the process that converts.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._sessions = {
            file.stem: onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            for file in _exported().glob("*.onnx")
        }

    def run(self, network: str, *inputs: Array) -> list[Array]:
        session = self._sessions[network]
        names = (given.name for given in session.get_inputs())
        return list(session.run(None, dict(zip(names, inputs, strict=True))))


class TorchRuntime:
    """Tensors and arrays cross by DLPack, which shares their memory."""

    def __init__(self, xp: Any, device: str) -> None:
        import torch

        from scribblecut.engine.evidence.learned.models import load_networks

        if device == "cuda" and not torch.cuda.is_available():
            raise MethodUnavailableError(
                "this build of PyTorch cannot use the GPU; get one for CUDA, or use device 'cpu'"
            )
        self.xp, self._torch = xp, torch
        self._networks = {name: network.to(device) for name, network in load_networks().items()}

    def run(self, network: str, *inputs: Array) -> list[Array]:
        with self._torch.no_grad():
            outputs = self._networks[network](*map(self._torch.from_dlpack, inputs))
        return [self.xp.from_dlpack(output) for output in outputs]


def _exported() -> Path:
    """The folder of the converted networks, which the first use fills."""
    from filelock import FileLock

    recipe = [Path(__file__).with_name(name).read_bytes() for name in ("models.py", "export.py")]
    key = repr((recipe, SAM_SHAPE, [sources.identity(name) for name in sources.REVISIONS]))
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "scribblecut")
    folder = home / f"networks-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if folder.exists():
        return folder
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"), tempfile.TemporaryDirectory(dir=home) as scratch:
            if not folder.exists():
                (made := Path(scratch, "made")).mkdir()
                command = [sys.executable, "-P", "-m", f"{__package__}.export", str(made)]
                subprocess.run(command, capture_output=True, text=True, check=True)
                made.rename(folder)
    except OSError as error:
        raise MethodUnavailableError(
            f"cannot write to {home}: {error.strerror}; set XDG_CACHE_HOME to another folder"
        ) from None
    except subprocess.CalledProcessError as failure:
        cause = failure.stderr.strip().rpartition("\n")[2] or f"status {failure.returncode}"
        raise MethodUnavailableError(f"cannot prepare the method learned: {cause}") from None
    return folder


@cache
def _load(device: str) -> Runtime:
    if device == "cpu":
        return OnnxRuntime()
    import cupy

    return TorchRuntime(cupy, "cuda")


def load_runtime(device: str) -> Runtime:
    with _LOADING:
        return _load(device)
