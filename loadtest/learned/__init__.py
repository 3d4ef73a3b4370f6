"""The method `learned` beside SAM alone. See docs/learned.md."""
