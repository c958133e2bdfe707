"""The one style of `pyschema fmt`.

It works on the tokens of one file, so it needs no includes. `gaps` sorts the comments between two tokens by
where they stand, `style` lays everything out, and `document` turns the lines into bytes or a diff.
"""
