"""A view reads a buffer one field at a time, and can edit it in place."""

from pyschema.support.pickling import former_names

__getattr__ = former_names(__name__)
