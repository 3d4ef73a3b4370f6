"""The fault run of `loadtest/service`, in short."""

import sys

import pytest

import scribblecut
from loadtest.service.faults import FAULTS, FaultRun
from loadtest.stack import running_stack

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's process table")


def test_nothing_is_lost_whatever_process_of_serve_dies():
    with running_stack() as stack, scribblecut.Client(stack.grpc_address, timeout=120) as client:
        tally = FaultRun(stack, client).run(60, FAULTS, pause=1, freeze_seconds=2)
    assert [tally.pop(fault) for fault in FAULTS] == [1] * len(FAULTS)
    assert min(tally.pop("jobs") / 60, tally.pop("calls"), tally.pop("edits")) >= 1
    assert tally.keys() <= {"jobs run more than once"}
