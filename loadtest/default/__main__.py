from loadtest.default import accuracy, boxes, clicks, corrections, large, many, masks
from loadtest.pages import DOCS, regenerate

SECTIONS = {
    "clicks": clicks.clicks,
    "coin": clicks.coin,
    "boxes": boxes.boxes,
    "nuclei": boxes.nuclei,
    "masks": masks.masks,
    "accuracy": accuracy.accuracy,
    "speed": accuracy.speed,
    "editing": corrections.editing,
    "by-count": many.by_count,
    "by-size": many.by_size,
    "at-once": many.at_once,
    "large": large.large_photos,
}

if __name__ == "__main__":
    regenerate(DOCS / "benchmarks.md", SECTIONS)
