"""The default method beside its peers. `python -m loadtest.default` fills in docs/benchmarks.md."""
