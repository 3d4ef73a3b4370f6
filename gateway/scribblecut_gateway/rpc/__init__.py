"""The gRPC services: who may call, and what each call does."""
