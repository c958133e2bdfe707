"""What the stub beside a mirror imports. Only type checkers read this module."""

from __future__ import annotations

from collections.abc import Iterable
from collections.abc import Sequence as Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    overload,
)

from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.mirror.base import Struct, Table

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pyschema.runtime.mirror.base import Buffer as Buffer

    _T = TypeVar("_T")
    _Read = TypeVar("_Read")
    _Written = TypeVar("_Written")
    # No one overload of `materialize` takes a union of these, so mypy works out each member by itself.
    _Whole = TypeVar("_Whole", bound=Table)
    _Plain = TypeVar("_Plain", bound=Struct | str | bytes | float | list[Any] | None)
    _Table = TypeVar("_Table", covariant=True)

    class _AbsentMemory(bytes):
        """It has no element to assign, but must not make an assignment to a stored field look wrong."""

        def __setitem__(self, index: SupportsIndex | slice, value: int | Buffer, /) -> None: ...

    Numbers: TypeAlias = Sequence[_T] | NDArray[Any]
    """What a vector of numbers or enums takes."""
    Bytes: TypeAlias = Buffer | Numbers[int]
    """What a `bytes` field takes."""
    Memory: TypeAlias = memoryview | _AbsentMemory
    """A `bytes` field of a view. It is an empty `bytes` where the buffer lacks the field."""

    class ViewOptions(TypedDict, total=False):
        """The keywords of `Table.view`."""

        size_prefixed: bool
        check_identifier: bool
        allow_non_utf8: bool
        writable: bool
        limits: Limits | None

    class Held(Generic[_Read, _Written]):
        """A field that is read as one type, and takes more in a constructor or an assignment."""

        @overload
        def __get__(self, instance: None, owner: object, /) -> Self: ...
        @overload
        def __get__(self, instance: object, owner: object, /) -> _Read: ...
        def __get__(self, instance: object, owner: object, /) -> object: ...
        def __set__(self, instance: object, value: _Written, /) -> None: ...

    class ArrayView(np.ndarray[Any, np.dtype[Any]], Sequence[_T]):  # type: ignore[misc]
        """A view's vector of numbers: a numpy array, which also serves where a `Sequence` is read."""

        index: None  # type: ignore[assignment]
        count: None  # type: ignore[assignment]

    class VectorView(Sequence[_T]):
        """A view's vector of anything but numbers. In a writable view, enums and structs can be assigned."""

        @overload
        def __getitem__(self, index: int, /) -> _T: ...
        @overload
        def __getitem__(self, index: slice, /) -> list[_T]: ...
        def __getitem__(self, index: int | slice, /) -> object: ...
        @overload
        def __setitem__(self, index: int, value: _T, /) -> None: ...
        @overload
        def __setitem__(self, index: slice, value: Iterable[_T], /) -> None: ...
        def __setitem__(self, index: int | slice, value: object, /) -> None: ...
        def __len__(self) -> int: ...

    class _ViewOf(Protocol[_Table]):
        @property
        def __stands_for__(self) -> type[_Table]: ...

    @overload
    def materialize(part: _ViewOf[_T]) -> _T: ...
    @overload
    def materialize(part: Memory) -> bytes: ...
    @overload
    def materialize(part: NDArray[Any]) -> list[Any]: ...
    @overload
    def materialize(part: Sequence[_ViewOf[_T]]) -> list[_T]: ...
    @overload
    def materialize(part: VectorView[Any]) -> list[Any]: ...
    @overload
    def materialize(part: _Whole) -> _Whole: ...
    @overload
    def materialize(part: _Plain) -> _Plain: ...
    @overload
    def materialize(part: object) -> Any: ...
    def materialize(part: object) -> object:
        """Any part of a view as the dataclass, list or bytes that `from_bytes` would have given for it."""
