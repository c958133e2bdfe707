"""Drift in mirrors that people wrote. They are read as text and never run, so their imports need not work."""
