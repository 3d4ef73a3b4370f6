"""The default method: fitted evidence on a small grid, then Potts partitions, coarse to fine."""

from scribblecut.engine.evidence.auto.canvas import Canvas

__all__ = ["Canvas"]
