"""How much work one buffer may ask for."""

from typing import NamedTuple

MAX_BUFFER_SIZE = 2**31 - 2
"""The largest buffer that FlatBuffers' 32-bit offsets allow."""


class Limits(NamedTuple):
    """Budgets that stop a small buffer whose shared offsets expand into a huge value.

    The defaults grow with the buffer, so that a large honest file needs no setting.
    """

    depth: int = 128
    """Tables nested in one another."""
    tables: int | None = None
    """Tables read, a shared one each time. By default 1,000,000 plus one for every 4 bytes of buffer."""
    decoded_bytes: int | None = None
    """Roughly the memory that the values take. By default 256 MiB plus 128 times the buffer's size."""
