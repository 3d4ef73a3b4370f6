"""The language of a pixel's formulas, and the CPU and GPU back ends that compile it."""
