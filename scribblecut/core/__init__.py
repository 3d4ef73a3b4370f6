"""The values that every layer shares. Nothing here reads a file, solves or calls the service."""
