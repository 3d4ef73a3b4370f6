"""A photograph and strokes to try things on. CREDITS.md, beside them, says where they are from."""

from pathlib import Path

IMAGE = Path(__file__).with_name("coffee.jpg")
STROKES = Path(__file__).with_name("strokes.png")
