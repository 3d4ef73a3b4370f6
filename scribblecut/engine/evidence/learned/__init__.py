"""The method `learned`: the default method's partition, on evidence from SAM 2.1 and DINOv2."""

from scribblecut.engine.evidence.learned.canvas import LearnedCanvas as Canvas

__all__ = ["Canvas"]
