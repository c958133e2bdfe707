"""The base classes of a mirror's tables and structs.

Their methods import a codec at first use, so that importing a mirror stays cheap. No codec imports them back:
it tells a table from a struct by `__kind__`.
"""

# mypy: disable-error-code="return-value"

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.mirror.declare import scope_of
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from dataclasses import Field

    from numpy.typing import NDArray
    from typing_extensions import Buffer as AnyBuffer

    from pyschema.runtime.binary import decode, encode
    from pyschema.runtime.interop import dataclasses_json, json_shapes, pydantic
    from pyschema.runtime.json import decode as json_decode
    from pyschema.runtime.json import encode as json_encode
    from pyschema.runtime.mirror import copying, equality, generated, reprs
    from pyschema.runtime.plan import planner
    from pyschema.runtime.views import parts as views

    Buffer: TypeAlias = AnyBuffer | NDArray[Any]
    """What can be read. numpy declares its arrays to be buffers only from Python 3.12 on."""

import_lazily(
    globals(),
    copying="pyschema.runtime.mirror.copying",
    dataclasses_json="pyschema.runtime.interop.dataclasses_json",
    decode="pyschema.runtime.binary.decode",
    encode="pyschema.runtime.binary.encode",
    equality="pyschema.runtime.mirror.equality",
    generated="pyschema.runtime.mirror.generated",
    json_decode="pyschema.runtime.json.decode",
    json_encode="pyschema.runtime.json.encode",
    json_shapes="pyschema.runtime.interop.json_shapes",
    planner="pyschema.runtime.plan.planner",
    pydantic="pyschema.runtime.interop.pydantic",
    reprs="pyschema.runtime.mirror.reprs",
    views="pyschema.runtime.views.parts",
)


class _DataclassJsonConfig:
    """What dataclasses-json looks for on a nested dataclass. It is worked out only when that library asks."""

    def __get__(self, instance: object, owner: type) -> dict[str, object] | None:
        return dataclasses_json.config_of(owner) if hasattr(owner, "__dataclass_fields__") else None


class _PydanticSerializer:
    """What pydantic looks for on a value whose type it was not told, as in a field of type `Any`."""

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None or "pydantic_core" not in sys.modules:
            raise AttributeError("__pydantic_serializer__")
        return pydantic.serializer_of(owner)


class _DeepCopy:
    """A mirror's own classes are copied by field. Any other keeps the way that `copy` would find for it."""

    def __get__(self, instance: Any, owner: type) -> object:
        if instance is None or generated.generated_fields(owner) is None:
            return super(Record, owner if instance is None else instance).__deepcopy__  # type: ignore[misc]
        return MethodType(copying.deep_copy, instance)


class Record:
    """The base class of a mirror's tables and structs."""

    __slots__ = ()
    dataclass_json_config = _DataclassJsonConfig()
    __deepcopy__ = _DeepCopy()
    __pydantic_serializer__ = _PydanticSerializer()

    if TYPE_CHECKING:  # Hidden from `typing.get_type_hints`, which could not evaluate them.
        __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
        __scope__: ClassVar[dict[str, Any]]
        __plan__: ClassVar[object]
        __writing_plan__: ClassVar[object]

    def __init_subclass__(cls) -> None:
        cls.__plan__ = cls.__writing_plan__ = None
        if cls.__module__ != __name__ and not hasattr(cls, "__scope__"):
            cls.__scope__ = scope_of(cls)
            # `dataclass` writes its own unless the class has them.
            for name in ("__eq__", "__repr__"):
                if name not in vars(cls):
                    setattr(cls, name, getattr(cls, name))

    def __eq__(self, other: object) -> bool:
        """Compare by field, whatever marks the two have and whatever kind of sequence holds a vector."""
        return equality.equal(self, other)

    def __repr__(self) -> str:
        return reprs.record_repr(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        return pydantic.core_schema_of(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: object, handler: Any) -> Any:
        return handler(json_shapes.shape_of(cls))

    def to_dict(self, encode_json: bool = False, *, limits: Limits | None = None) -> dict[str, Any]:
        """Return the value as plain dicts, lists and scalars, shaped like its JSON. Raises `EncodeError`.

        `encode_json` is taken as dataclasses-json takes it; the result is ready for JSON either way.
        """
        plan: Any = self.__writing_plan__ or planner.writing_plan(type(self))
        return json_encode.to_dict(plan, self, limits)

    @classmethod
    def from_dict(
        cls,
        data: Mapping[str, Any],
        *,
        skip_unknown: bool = False,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Self:
        """Build a value from what `to_dict` or `json.loads` gives. Raises `DecodeError`."""
        plan: Any = cls.__plan__ or planner.plan_of(cls)
        return json_decode.from_dict(plan, data, skip_unknown, allow_non_utf8, limits)

    def to_json(
        self,
        *,
        indent: int | str | None = None,
        separators: tuple[str, str] | None = None,
        sort_keys: bool = False,
        ensure_ascii: bool = True,
        limits: Limits | None = None,
    ) -> str:
        """Write valid JSON in flatc's dialect, styled as by `json.dumps`. Raises `EncodeError`."""
        plan: Any = self.__writing_plan__ or planner.writing_plan(type(self))
        return json_encode.to_json(plan, self, indent, separators, sort_keys, ensure_ascii, limits)

    @classmethod
    def from_json(
        cls,
        text: str | bytes | bytearray,
        *,
        skip_unknown: bool = False,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Self:
        """Read any JSON that flatc takes. Raises `DecodeError`.

        Args:
            skip_unknown: Pass over keys that are no field of their table.
            allow_non_utf8: Take strings whose bytes are not UTF-8, such as flatc's `"\\xFF"`.
        """
        plan: Any = cls.__plan__ or planner.plan_of(cls)
        return json_decode.from_json(plan, text, skip_unknown, allow_non_utf8, limits)


class Struct(Record):
    """A FlatBuffers struct: a fixed set of fields, stored inline."""

    __slots__ = ()
    __kind__ = "struct"


class Table(Record):
    """A FlatBuffers table. Any table can be the root of a buffer."""

    __slots__ = ()
    __kind__ = "table"

    @classmethod
    def from_bytes(
        cls,
        buffer: Buffer,
        *,
        size_prefixed: bool = False,
        check_identifier: bool = True,
        allow_non_utf8: bool = False,
        limits: Limits | None = None,
    ) -> Self:
        """Verify and read a whole buffer. Raises `DecodeError`.

        Args:
            size_prefixed: The buffer starts with its length.
            check_identifier: Refuse a buffer that lacks the schema's file identifier.
            allow_non_utf8: Read strings whose bytes are not UTF-8. They are written back as they were.
        """
        plan: Any = cls.__plan__ or planner.plan_of(cls)
        return decode.decode(plan, buffer, size_prefixed, check_identifier, allow_non_utf8, limits)

    def to_bytes(
        self,
        *,
        size_prefixed: bool = False,
        drop_unknown: bool = False,
        drop_trailing: bool = False,
        force_defaults: bool = False,
        force_align: int | Mapping[str, int] | None = None,
        limits: Limits | None = None,
    ) -> bytes:
        """Write a buffer with this table as its root. Raises `EncodeError`.

        Args:
            size_prefixed: Put the buffer's length in front of it.
            drop_unknown: Write a value that was read from a newer schema's data, without the newer parts.
            drop_trailing: Write a value without the bytes that followed the buffer that it was read from.
            force_defaults: Store numbers that equal their default too, so that a view can edit them.
            force_align: Raise the alignment of every vector that has `force_align` in the schema, or of
                any vectors by name: `{"Buffer.storage": 4096}`.
            limits: Its `depth` applies to writing too.
        """
        plan: Any = self.__writing_plan__ or planner.writing_plan(type(self))
        return encode.encode(
            plan, self, size_prefixed, drop_unknown, drop_trailing, force_align, limits, force_defaults
        )

    @classmethod
    def view(
        cls,
        buffer: Buffer,
        *,
        size_prefixed: bool = False,
        check_identifier: bool = True,
        allow_non_utf8: bool = False,
        writable: bool = False,
        limits: Limits | None = None,
    ) -> Self:
        """Return a table that reads and verifies each field of `buffer` when it is asked for.

        If it is `writable`, assigning to a stored number, struct or element changes `buffer` in place.
        """
        plan: Any = cls.__plan__ or planner.plan_of(cls)
        return views.view(plan, buffer, size_prefixed, check_identifier, allow_non_utf8, writable, limits)
