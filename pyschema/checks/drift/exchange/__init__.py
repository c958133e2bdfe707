"""Samples of every field cross both ways between a mirror and flatc."""
