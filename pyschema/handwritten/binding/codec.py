"""`bind` checks hand-written classes against a schema, and returns a `Codec` for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pyschema import model
from pyschema.errors import Error
from pyschema.handwritten.binding.plans import plan_root
from pyschema.idl import parse_schema
from pyschema.runtime.binary.decode import decode
from pyschema.runtime.binary.encode import encode
from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.json import decode as json_decode
from pyschema.runtime.json import encode as json_encode
from pyschema.runtime.plan.records import TablePlan
from pyschema.support.files import StrPath
from pyschema.support.wording import suggestion

if TYPE_CHECKING:
    from pyschema.runtime.mirror.base import Buffer


def bind(
    schema: StrPath | bytes,
    *modules: ModuleType,
    renames: Mapping[str, str] | None = None,
    include: Iterable[StrPath] = (),
    root: str | None = None,
) -> Codec:
    """Make a codec for hand-written dataclasses, which stay as they are.

    Raises `Error`, with each place and cause, if they differ from the schema so that data would be lost or
    misread.

    Args:
        schema: A .fbs or .bfbs file, or the bytes of a .bfbs.
        modules: The modules that define the classes. What they import is found too.
        renames: Python's name for each type, field or member that the schema calls otherwise.
        include: Folders to search for the files that the schema includes.
        root: The table to read and write, if it is not the schema's root_type.
    """
    if isinstance(schema, bytes | bytearray | memoryview):
        parsed = parse_schema("schema.bfbs", read=lambda _: bytes(schema))
    else:
        parsed = parse_schema(schema, include)
    if not modules:
        raise Error("bind needs the module that defines the classes, after the schema")
    for module in modules:
        if not isinstance(module, ModuleType):
            raise Error(f"bind takes imported modules after the schema, not {module!r}")
    return Codec(plan_root(parsed, _root_name(parsed, root), modules, renames or {}))


def _root_name(schema: model.Schema, wanted: str | None) -> str:
    if wanted is None:
        if schema.root is None:
            raise Error("the schema has no root_type; name a table with root=")
        return schema.root
    tables = [name for name, type_ in schema.declarations.items() if isinstance(type_, model.Table)]
    matches = [wanted] if wanted in tables else [name for name in tables if name.endswith(f".{wanted}")]
    if len(matches) > 1:
        raise Error(f"root: `{wanted}` could be {' or '.join(matches)}")
    if not matches:
        hint = suggestion(str(wanted), map(model.short_name, tables))
        raise Error(f"root: the schema has no table called `{wanted}`; {hint}")
    return matches[0]


class Codec:
    """Reads and writes one root table. Its methods take the options of those of `pyschema.Table`."""

    def __init__(self, plan: TablePlan) -> None:
        self._plan = plan
        self.root: type = plan.cls
        """The class that is read and written."""

    def __repr__(self) -> str:
        return f"<Codec of {self._plan.schema_name} as {self.root.__module__}.{self.root.__qualname__}>"

    def to_bytes(
        self,
        value: object,
        *,
        size_prefixed: bool = False,
        drop_unknown: bool = False,
        drop_trailing: bool = False,
        force_defaults: bool = False,
        force_align: int | Mapping[str, int] | None = None,
        limits: Limits | None = None,
    ) -> bytes:
        """Write a buffer with this value as its root. Raises `EncodeError`."""
        return encode(
            self._plan, value, size_prefixed, drop_unknown, drop_trailing, force_align, limits, force_defaults
        )

    def from_bytes(
        self,
        buffer: Buffer,
        *,
        size_prefixed: bool = False,
        check_identifier: bool = True,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Any:
        """Verify and read a whole buffer. Raises `DecodeError`."""
        return decode(self._plan, buffer, size_prefixed, check_identifier, allow_non_utf8, limits)

    def to_dict(self, value: object, *, limits: Limits | None = None) -> dict[str, Any]:
        """Return the value as plain dicts, lists and scalars, like its JSON. Raises `EncodeError`."""
        return json_encode.to_dict(self._plan, value, limits)

    def from_dict(
        self,
        data: Mapping[str, Any],
        *,
        skip_unknown: bool = False,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Any:
        """Build a value from what `to_dict` or `json.loads` gives. Raises `DecodeError`."""
        return json_decode.from_dict(self._plan, data, skip_unknown, allow_non_utf8, limits)

    def to_json(
        self,
        value: object,
        *,
        indent: int | str | None = None,
        separators: tuple[str, str] | None = None,
        sort_keys: bool = False,
        ensure_ascii: bool = True,
        limits: Limits | None = None,
    ) -> str:
        """Write valid JSON in flatc's dialect, styled as by `json.dumps`. Raises `EncodeError`."""
        return json_encode.to_json(self._plan, value, indent, separators, sort_keys, ensure_ascii, limits)

    def from_json(
        self,
        text: str | bytes | bytearray,
        *,
        skip_unknown: bool = False,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Any:
        """Read any JSON that flatc takes. Raises `DecodeError`."""
        return json_decode.from_json(self._plan, text, skip_unknown, allow_non_utf8, limits)
