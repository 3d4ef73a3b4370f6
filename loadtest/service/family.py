"""The processes of a stack that we started, by role. Linux only."""

import os
import re
import subprocess
from pathlib import Path

ROLES = {
    "worker's child": "spawn_main",
    "worker": "-m scribblecut_worker",
    "gateway": "-m scribblecut_gateway",
    "Redis": "(redis|valkey)-server",
}


def live_processes() -> dict[int, tuple[int, str]]:
    """Each process's parent and command line, by id. Zombies do not count."""
    table = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in table.splitlines())
    return {int(pid): (int(ppid), args) for pid, ppid, stat, args in rows if stat[0] != "Z"}


def descendants(pid: int) -> dict[int, str]:
    """The command lines of all processes below one, by id."""
    table, found, parents = live_processes(), {}, {pid}
    while below := {child: args for child, (parent, args) in table.items() if parent in parents}:
        found |= below
        parents = below.keys()
    return found


def in_role(ancestor: int, role: str) -> list[int]:
    return [pid for pid, args in descendants(ancestor).items() if re.search(ROLES[role], args)]


def mebibytes(pid: int, field: str = "VmRSS") -> float:
    """`VmRSS` is the memory that a process has now, and `VmHWM` the most that it has had."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def forget_peak(pid: int) -> None:
    """Bring `VmHWM` down to `VmRSS`."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def cpu_seconds(pid: int) -> float:
    """Of a process and its children that live."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds(int(child)) for child in children)
