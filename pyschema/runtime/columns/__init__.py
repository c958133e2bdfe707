"""This package turns many tables into one sequence for each field, and back."""

from pyschema.support.pickling import former_names

__getattr__ = former_names(__name__)
