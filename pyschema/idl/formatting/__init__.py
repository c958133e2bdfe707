"""The one style of `pyschema fmt`.

It works on the tokens of one file, so it needs no includes. `style` lays them out with their comments,
and `document` turns the lines into bytes or a diff.
"""
