"""Data files (.ptd): reading, writing and converting."""
