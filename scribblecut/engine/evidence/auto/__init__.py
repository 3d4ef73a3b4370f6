"""The default method: a network looks at a window on each object, and Potts partitions place it."""

from scribblecut.engine.evidence.auto.canvas import Canvas

__all__ = ["Canvas"]
