"""Both papers' experiments, run again. `python -m loadtest.papers` fills in docs/papers.md."""
