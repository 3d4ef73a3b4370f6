"""Bulk labelling beside process pools. `python -m loadtest.bulk` fills in docs/bulk.md."""
