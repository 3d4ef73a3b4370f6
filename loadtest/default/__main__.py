from loadtest.default import accuracy, corrections, large
from loadtest.pages import DOCS, regenerate

SECTIONS = {
    "accuracy": accuracy.accuracy,
    "speed": accuracy.speed,
    "editing": corrections.editing,
    "large": large.large_photos,
}

if __name__ == "__main__":
    regenerate(DOCS / "benchmarks.md", SECTIONS)
