"""The payloads that delegates give to their backends, read by their schemas."""
