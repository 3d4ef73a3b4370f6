from loadtest.learned.accuracy import accuracy
from loadtest.learned.beside import beside, speed
from loadtest.pages import DOCS, regenerate

regenerate(DOCS / "learned.md", {"accuracy": accuracy, "beside": beside, "speed": speed})
