"""Several hosts, as network namespaces. Run by `make test-hosts`."""

import pytest

from loadtest.hosts import measure


@pytest.mark.timeout(600)
def test_a_worker_that_is_cut_off_and_comes_back_loses_and_doubles_nothing():
    figures = measure()
    assert figures["attempts at the cut job"] == 2
    assert figures["its pixels that differ"] == 0
    assert figures["its result changed afterwards"] == 0
    assert figures["calls with other labels"] == 0
    assert figures["jobs that ended"] == figures["calls with the in-process labels"] + 1
    assert figures["jobs that ended twice"] == 0
