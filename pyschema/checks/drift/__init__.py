"""`pyschema check`: whether mirrors and bindings still follow their schemas.

`run` chooses the checks. Generated mirrors get three: `stale_files` compares their text, `imported_mirror`
their classes, and `exchange` the bytes that they read and write. `handwritten_mirror` covers the others.
"""
