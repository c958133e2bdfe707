"""The base classes of a mirror's tables and structs.

Their methods import a codec at first use, so that importing a mirror stays cheap.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pyschema.runtime.declare import scope_of
from pyschema.runtime.limits import Limits

if TYPE_CHECKING:
    from dataclasses import Field

    from typing_extensions import Buffer


class _Codecs:
    """The codec modules as attributes. An `import` statement in each method would cost a microsecond."""

    def __getattr__(self, name: str) -> Any:
        from importlib import import_module

        module = import_module(f"pyschema.runtime.{name}")
        setattr(self, name, module)
        return module


_codecs = _Codecs()


class _DataclassJsonConfig:
    """What dataclasses-json looks for on a nested dataclass. It is worked out only when that library asks."""

    def __get__(self, instance: object, owner: type) -> dict[str, Any] | None:
        if not hasattr(owner, "__dataclass_fields__"):
            return None
        from pyschema.runtime.text.nesting import config_of

        return config_of(owner)


class Record:
    """What tables and structs share."""

    __slots__ = ()
    dataclass_json_config = _DataclassJsonConfig()

    if TYPE_CHECKING:  # Hidden from `typing.get_type_hints`, which could not evaluate them.
        __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
        __scope__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__ and not hasattr(cls, "__scope__"):
            cls.__scope__ = scope_of(cls)

    def __eq__(self, other: object) -> bool:
        """Compare by field. Used where the dataclass's own `==` would trip over a numpy array."""
        return _codecs.markers.equal(self, other)  # type: ignore[no-any-return]

    def to_dict(self, encode_json: bool = False, *, limits: Limits | None = None) -> dict[str, Any]:
        """The value as plain dicts, lists, strings and numbers, shaped like its JSON. Raises `EncodeError`.

        `encode_json` is taken as dataclasses-json takes it; the result is ready for JSON either way.
        """
        return _codecs.text.to_dict(self, limits)  # type: ignore[no-any-return]

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], *, limits: Limits | None = None) -> Self:
        """Build a value from what `to_dict` or `json.loads` gives. Raises `DecodeError`."""
        return _codecs.text.from_dict(cls, data, limits)  # type: ignore[no-any-return]

    def to_json(
        self,
        *,
        indent: int | str | None = None,
        separators: tuple[str, str] | None = None,
        sort_keys: bool = False,
        ensure_ascii: bool = True,
        limits: Limits | None = None,
    ) -> str:
        """The value as valid JSON in flatc's dialect, styled as by `json.dumps`. Raises `EncodeError`."""
        return _codecs.text.to_json(  # type: ignore[no-any-return]
            self, limits, indent=indent, separators=separators, sort_keys=sort_keys, ensure_ascii=ensure_ascii
        )

    @classmethod
    def from_json(cls, text: str | bytes | bytearray, *, limits: Limits | None = None) -> Self:
        """Read any JSON that flatc takes. Raises `DecodeError`."""
        return _codecs.text.from_json(cls, text, limits)  # type: ignore[no-any-return]


class Struct(Record):
    """A FlatBuffers struct: a fixed set of fields, stored inline."""

    __slots__ = ()


class Table(Record):
    """A FlatBuffers table. Any table can be the root of a buffer."""

    __slots__ = ()

    @classmethod
    def from_bytes(cls, buffer: Buffer, *, size_prefixed: bool = False, limits: Limits | None = None) -> Self:
        """Verify and read a whole buffer. Raises `DecodeError`."""
        return _codecs.binary.decode(cls, buffer, size_prefixed, limits)  # type: ignore[no-any-return]

    def to_bytes(
        self,
        *,
        size_prefixed: bool = False,
        drop_unknown: bool = False,
        force_align: int | Mapping[str, int] | None = None,
        limits: Limits | None = None,
    ) -> bytes:
        """Write a buffer with this table as its root. Raises `EncodeError`.

        Args:
            size_prefixed: Put the buffer's length in front of it.
            drop_unknown: Write a value that was read from a newer schema's data, without the newer parts.
            force_align: Raise the alignment of every vector that has `force_align` in the schema, or of
                any vectors by name: `{"Buffer.storage": 4096}`.
            limits: Its `depth` applies to writing too.
        """
        return _codecs.binary.encode(self, size_prefixed, drop_unknown, force_align, limits)  # type: ignore[no-any-return]

    @classmethod
    def view(cls, buffer: Buffer, *, size_prefixed: bool = False, limits: Limits | None = None) -> Self:
        """A read-only table that reads and verifies each field of `buffer` when it is asked for."""
        return _codecs.views.view(cls, buffer, size_prefixed, limits)  # type: ignore[no-any-return]
