"""`verify`, `inspect` and `diff` for a file of any schema."""
