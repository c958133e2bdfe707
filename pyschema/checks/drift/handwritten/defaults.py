"""Whether a hand-written default reads an absent field as the schema does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from pyschema.checks.compare import spell_default
from pyschema.checks.drift.handwritten.class_source import UNSTATED
from pyschema.model import Field, Scalar


def default_matters(field: Field) -> bool:
    """Whether an absent field reads as a value that a mirror could get wrong."""
    is_number = isinstance(field.type, Scalar) or getattr(field.type, "kind", "") == "enum"
    return not field.deprecated and (is_number or field.default is not None)


def default_fault(
    field: Field, given: object, member_names: Mapping[object, Sequence[str]] | None
) -> str | None:
    """The schema's default, as text, if `given` contradicts it.

    A writer leaves out a number that equals the schema's default, so any other default misreads real
    data. No default, or None for "absent", contradicts nothing. For a field of an enum, `member_names`
    gives the names of each number.
    """
    if given is UNSTATED or given is None or field.deprecated:
        return None
    expected = spell_default(field.default, field.type)
    if member_names is not None:
        names = member_names.get(field.default, ())
        agrees = given == field.default or given in names
        expected = names[0] if names else expected
    elif isinstance(field.type, Scalar) and field.type.is_float:
        agrees = False
        with suppress(TypeError, ValueError, OverflowError):
            agrees = spell_default(float(given), field.type) == expected  # type: ignore[arg-type]
    else:
        agrees = given == field.default or (field.default is None and not isinstance(field.type, Scalar))
        agrees = agrees or (field.default == () and not given)
    return None if agrees else expected
