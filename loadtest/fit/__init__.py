"""Fits the two small networks of the default method. See docs/auto.md."""
