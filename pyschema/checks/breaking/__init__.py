"""`pyschema breaking`: what a change to a schema does to stored bytes, JSON and code.

`run` gets the old and new schemas from `two_trees` or `history`, and `pool` merges those of each side.
`pairing` finds what became of each root and type. `comparison` and `root_changes` apply the rules.
"""
