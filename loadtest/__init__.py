"""Benchmarks, checks and the demo. Run each from the root, as `python -m loadtest.NAME`."""

import os

# Servers are started by fork and exec, and gRPC's fork handlers may abort the child in between.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
