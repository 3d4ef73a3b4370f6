"""The service under faults and load. `python -m loadtest.service` fills in docs/reliability.md."""
