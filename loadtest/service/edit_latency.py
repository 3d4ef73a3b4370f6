"""The same edits in process and through gRPC."""

from pathlib import Path
from typing import Any

import numpy as np

import scribblecut
from loadtest.stack import running_stack
from loadtest.timing import table, timed
from training.cases import load_cases

_EDITS = 20  # for each case


def _labels_after(session: Any, stroke: scribblecut.Stroke) -> np.ndarray:
    return session.add(strokes=[stroke]).labels


def editing(data: Path) -> str:
    rng, times = np.random.default_rng(0), []
    with running_stack() as stack, scribblecut.Client(stack.grpc_address) as client:
        for case in load_cases(data / "gulshan", 5):
            with client.session(case.image) as remote:
                sessions = scribblecut.Session(case.image, device="cpu"), remote
                for session in sessions:
                    session.add(case.scribbles)
                known = np.argwhere(case.truth)
                for turn, (y, x) in enumerate(known[rng.integers(len(known), size=_EDITS)]):
                    stroke = scribblecut.Stroke(int(case.truth[y, x]), [(x, y), (x + 3, y + 2)], 3)
                    order = sessions[:: 1 if turn % 2 else -1]
                    both = {session: timed(_labels_after, session, stroke) for session in order}
                    (here, here_ms), (there, there_ms) = (both[session] for session in sessions)
                    if not np.array_equal(here, there):
                        raise SystemExit(f"{case.folder}: the service's labels differ")
                    times.append((here_ms, there_ms, there_ms - here_ms))
    rows = [(f"p{q}", *(f"{ms:.1f}" for ms in np.percentile(times, q, axis=0))) for q in (50, 99)]
    return table((f"{len(times)} edits, ms", "in process", "through gRPC", "added"), rows)
