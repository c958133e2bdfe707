"""Reading a buffer one field at a time, and editing it in place."""

from pyschema.support.pickling import former_names

__getattr__ = former_names(__name__)
