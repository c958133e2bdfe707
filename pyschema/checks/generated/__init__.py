"""Drift in generated mirrors: the files, the classes in them, and the bytes that those read and write."""
