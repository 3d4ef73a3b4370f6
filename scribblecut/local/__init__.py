"""Segmenting and editing in this process. Workers run the same code."""
