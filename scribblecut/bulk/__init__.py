"""Labelling in bulk: from manifests and folders, through a batch, to a folder of masks."""
