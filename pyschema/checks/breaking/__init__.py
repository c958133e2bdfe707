"""`pyschema breaking`: what a change to a schema does to stored bytes, JSON and code.

`run` gets the old and new schemas from `two_trees` or `history`, and `pool` merges those of each side.
`pairing` and `slots` find what became of each root, type and field, and the `*_rules` modules judge that.
"""
