"""This package pairs a user's own classes with a schema, for `check` and for `bind`.

`source` reads classes without running them, for `check`, and `live` reads running ones, for `binding`. Both
give an `outline`, which `pairing` compares with a schema.
"""
