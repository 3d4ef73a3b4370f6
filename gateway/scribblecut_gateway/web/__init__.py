"""HTTP: readiness, metrics, the playground, and the adapters for annotation tools."""
