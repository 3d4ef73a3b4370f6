"""Fits the small networks of `auto` and `learned`. See docs/auto.md."""
