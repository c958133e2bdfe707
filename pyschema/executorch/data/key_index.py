"""Where the bytes of each key lie in one file of a named data map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyschema.executorch.format.container import DataHeader
from pyschema.executorch.format.layout import TensorLayout


class Index(NamedTuple):
    """Where the bytes of each key lie in one file. `keys` and the next three have one item for each key."""

    path: str
    buffer: memoryview
    keys: Sequence[str]
    starts: Sequence[int]
    sizes: Sequence[int]
    layout_numbers: Sequence[int]
    layouts: Sequence[TensorLayout | None]
    """The different layouts. A blob's is None."""
    base: int
    """Where the file's segments start."""
    header: DataHeader | None = None
    """The header of a data file, or None for the blobs inside a program."""
    legacy: bool = False
    """Whether the file has the layout of ExecuTorch 0.6."""
    spare: memoryview | None = None
    """The last segment, if no key points to it."""
