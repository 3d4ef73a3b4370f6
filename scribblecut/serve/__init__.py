"""The whole service on one machine: its processes, started and stopped together."""
