from loadtest.default import accuracy, editing, large
from loadtest.pages import DOCS, regenerate

SECTIONS = {
    "accuracy": accuracy.accuracy,
    "speed": accuracy.speed,
    "editing": editing.editing,
    "large": large.large_photos,
}

if __name__ == "__main__":
    regenerate(DOCS / "benchmarks.md", SECTIONS)
