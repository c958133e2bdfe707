"""A user's own classes: pairing them with a schema, and `bind`.

`source` reads classes without running them, for `check`, and `live` reads running ones, for `binding`. Both
give an `outline`, which `pairing` compares with a schema.
"""
