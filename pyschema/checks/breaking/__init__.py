"""`pyschema breaking`: what a change to a schema does to stored bytes, JSON and code.

`run` gets the two versions from `two_trees` or `history`. `moves` follows files and types from one version
to the other, and `comparison` applies the rules.
"""
