"""Many tables as one sequence for each field."""

from pyschema.support.pickling import former_names

__getattr__ = former_names(__name__)
