"""This package reads, writes and builds programs (.pte)."""
