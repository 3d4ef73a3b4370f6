"""What this machine can run workers on."""

import subprocess

from scribblecut.errors import SetupError
from scribblecut.serve.processes import die_with_parent, module_command


def count_cores_and_gpus() -> tuple[int, int]:
    """Ask a throwaway process, so that the caller holds no CUDA context and loads no solver."""
    probe = subprocess.run(
        module_command("scribblecut_worker.hardware"),
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=die_with_parent(),
        check=False,
    )
    if probe.returncode:
        raise SetupError(f"counting cores and GPUs failed with status {probe.returncode}")
    cores, gpus = probe.stdout.split()[-2:]
    return int(cores), int(gpus)
