"""The playground and the annotation tools: drivers for the tests, and their measurements."""
