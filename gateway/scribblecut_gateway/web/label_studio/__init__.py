"""The ML backend for Label Studio."""
