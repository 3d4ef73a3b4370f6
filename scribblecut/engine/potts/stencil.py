"""The discrete gradient and divergence. Nothing flows across the image's border."""

from scribblecut.engine.kernels.language import Array, real, where


def gradient(
    plane: Array, i: int, y: int, x: int, height: int, width: int, pitch: int
) -> tuple[float, float]:
    """Forward differences to the right and down, zero in the last column and the last row."""
    below = i + (pitch if y < height - 1 else 0)
    return where(x < width - 1, plane[i + 1] - plane[i], 0.0), plane[below] - plane[i]


def divergence(px: Array, py: Array, i: int, pitch: int) -> float:
    """Minus the adjoint of `gradient`, for a flow that is zero wherever a gradient must be."""
    return real(px[i] - px[i - 1] + py[i] - py[i - pitch])
