"""Stored pickles name `Columnar` in this module."""

from pyschema.runtime.columns.to_tables import Columnar as Columnar
