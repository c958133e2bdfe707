"""The errors for values that cannot be written, which are the same for buffers and for JSON."""

from __future__ import annotations

import dataclasses
import reprlib

from pyschema.errors import EncodeError, EndInDoubt
from pyschema.runtime.binary.limits import too_deep

MISSING = "this required field is missing"
RECURSION = "tables nest deeper than Python's recursion limit allows"


class TooDeep(EncodeError):
    """Gathers the tables that it passes on its way up, in order to tell a cycle from mere depth."""

    def __init__(self) -> None:
        super().__init__("")
        self.tables: list[tuple[int, int]] = []
        """Each table's `id`, and the length of the path below it; innermost first."""


def final_error(error: Exception, root: str, depth: int) -> EncodeError:
    """Choose what to raise for an `EncodeError` or `RecursionError` that has come up to the root."""
    if not isinstance(error, EncodeError):
        return EncodeError(f"{RECURSION}, or form a cycle", root)
    if not isinstance(error, TooDeep):
        return error.with_traceback(None).inside(root)
    seen = set()
    for table, below in reversed(error.tables):
        if table in seen:
            path = error.path[: len(error.path) - below].rstrip(".")
            return EncodeError("this table contains itself, and a buffer cannot hold a cycle", path).inside(
                root
            )
        seen.add(table)
    return EncodeError(too_deep(depth), error.path).inside(root)


def passing(error: EncodeError, field: str, table: object) -> EncodeError:
    """Add a table's field to the path of an error that is on its way up."""
    error.inside(field)
    if isinstance(error, TooDeep):
        error.tables.append((id(table), len(error.path)))
    return error


def wrong_type(expected: str | type, value: object) -> EncodeError:
    found = "None" if value is None else type(value).__name__
    if isinstance(expected, type):
        if expected.__name__ == found:
            return EncodeError(f"expected {full_name(expected)}, found {full_name(type(value))}")
        expected = expected.__name__
    if isinstance(value, str | float | bytes):
        found += f" {reprlib.repr(value)}"
    return EncodeError(f"expected {expected}, found {found}")


def wrong_member(classes: list[type], found: type) -> EncodeError:
    for cls in classes:
        if cls.__name__ == found.__name__:
            return EncodeError(f"expected {full_name(cls)}, found {full_name(found)}")
    expected = ", ".join(cls.__name__ for cls in classes[:12]) + (", ..." if len(classes) > 12 else "")
    return EncodeError(f"expected one of {expected or 'no class'}, found {found.__name__}")


def full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def refuse_added_fields(cls: type, written: type, path: str = "") -> None:
    """Raise if a subclass has public fields besides those of the class that is written."""
    if lost := _public_fields(cls) - _public_fields(written):
        raise EncodeError(
            f"{cls.__name__} has fields that the schema lacks, and writing would lose them: "
            f"{', '.join(sorted(lost))}; add them to the schema, or pass a plain {written.__name__}",
            path,
        )


def _public_fields(cls: type) -> set[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name for field in fields if not field.name.startswith("_")}


def masked() -> EncodeError:
    return EncodeError("the array has masked elements or nulls; fill them first")


def too_large() -> EncodeError:
    return EncodeError("the buffer would pass 2 GiB, the most that a FlatBuffer can hold")


def unknown(what: str) -> EncodeError:
    return EncodeError(f"{what}; writing would lose that; update the schema, or pass drop_unknown=True")


def trailing_bytes(count: int) -> EncodeError:
    if count < 0:
        return EndInDoubt(
            f"the end of the buffer that this table was read from is in doubt: the last {-count} bytes may "
            "belong to fields that its schema lacks, or may be other data that writing would lose. "
            "Read it with the newer schema, or to leave them out, pass drop_trailing=True"
        )
    return EncodeError(
        f"{count} bytes followed the buffer that this table was read from, and writing would lose them. "
        "To keep them, edit the file in place with view(buffer, writable=True), or copy them from "
        "pyschema.buffer_end(...) on; if a size prefix covers them, cut that off first. "
        "To leave them out, pass drop_trailing=True"
    )
