"""The released page on the gRPC API, as one script. Run by `make test-deploy`."""

import json
import os

from tests.released.examples import ROOT, Shell, blocks, lay_out_files


def test_the_calls_by_grpcurl_and_by_node_run(tmp_path, stack, monkeypatch):
    monkeypatch.setenv("PATH", f"{ROOT}/build/deploy-programs/bin:{os.environ['PATH']}")
    lay_out_files(tmp_path)
    *calls, node = blocks("docs/api.md", "sh")
    with Shell(tmp_path, stack.grpc_address) as shell:
        printed = shell.run("".join(calls))
        assert shell.run(node.splitlines()[-1]).endswith(" of 240000 pixels\n")
    replies = json.loads("[" + printed.replace("}\n{", "},{") + "]")
    segmented, _, *edits, _, waited, cancelled, _, _ = replies
    assert segmented["label_ids"] == waited["job"]["result"]["label_ids"] == [1, 2]
    assert (edits[-1]["last_edit"], edits[-1]["result"]["labels"]) == (3, segmented["labels"])
    assert cancelled["job"]["state"] == "JOB_STATE_SUCCEEDED"
