"""Benchmarks, checks and the demo. Run each from the root, as `python -m loadtest.NAME`."""
