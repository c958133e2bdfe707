"""What the codecs know of a type: one class for each kind of field, which owns that kind's rules."""

from pyschema.runtime.markers import enum_member

__all__ = ["enum_member"]  # Stored pickles look for it here.
