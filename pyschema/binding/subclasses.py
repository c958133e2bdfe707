"""Refuses to write an instance of a subclass whose own fields would be left out."""

from __future__ import annotations

import dataclasses

from pyschema.errors import EncodeError


def lossless_instances(base: type, cls: type, schema_name: str) -> type:
    """A stand-in for `base` in `isinstance`, which raises for a value with public fields that `cls` lacks.

    The codecs ask only about a value that is not exactly a `cls`, so the others cost nothing more.
    """
    written = _public_fields(cls)

    class Check(type):
        def __instancecheck__(self, value: object) -> bool:
            if not isinstance(value, base):
                return False
            if lost := _public_fields(type(value)) - written:
                raise EncodeError(
                    f"{type(value).__name__} has fields that {schema_name} lacks, and writing would lose "
                    f"them: {', '.join(sorted(lost))}; add them to the schema, or pass a plain {cls.__name__}"
                )
            return True

    return Check(base.__name__, (), {"__module__": base.__module__})


def _public_fields(cls: type) -> set[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name for field in fields if not field.name.startswith("_")}
