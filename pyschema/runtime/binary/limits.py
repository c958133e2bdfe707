"""How much work one buffer may ask for."""

from typing import Any, Final, NamedTuple

from pyschema.support.pickling import public_in

MAX_BUFFER_SIZE: Final = 2**31 - 2
"""The largest buffer that FlatBuffers' 32-bit offsets allow."""
MAX_DEPTH: Final = 500
"""Tables never nest deeper, whatever `Limits.depth` says, because compiled code recurses on the C stack.
This many levels fit a thread's stack of 512 KiB."""
DEFAULT_DEPTH: Final = 128
BASE_TABLES: Final = 1_000_000
BASE_BYTES: Final = 256 << 20
BYTES_PER_INPUT_BYTE: Final = 128


@public_in("pyschema")
class Limits(NamedTuple):
    """Budgets that stop a small buffer whose shared offsets expand into a huge value.

    The defaults grow with the buffer, so that a large honest file needs no setting.
    """

    depth: int = DEFAULT_DEPTH
    """Tables nested in one another. More than 500 counts as 500."""
    tables: int | None = None
    """Tables read, a shared one each time. By default 1,000,000 plus one for every 4 bytes of buffer."""
    decoded_bytes: int | None = None
    """Roughly the memory that the values take. By default 256 MiB plus 128 times the buffer's size."""


def allowed(limits: object, tables: int = 0, decoded_bytes: int = 0) -> tuple[int, int, int]:
    """Return a caller's three budgets as machine integers. The arguments stand in for unset ones."""
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a pyschema.Limits, not {type(limits).__name__}")
    return (
        min(allowed_amount(limits.depth, DEFAULT_DEPTH), MAX_DEPTH),
        allowed_amount(limits.tables, tables),
        allowed_amount(limits.decoded_bytes, decoded_bytes),
    )


def allowed_depth(limits: object) -> int:
    return allowed(limits)[0]


def allowed_amount(budget: Any, default: int) -> int:
    """Turn a budget that may be any number, such as `1e6` or `math.inf`, into a machine integer."""
    if budget is None:
        return default
    if not hasattr(budget, "__float__") or budget != budget:
        raise TypeError(f"a limit must be a number, not {budget!r}")
    return int(max(0, min(budget, 1 << 60)))


def too_deep(depth: int) -> str:
    """Return the message for tables that nest deeper than `depth`."""
    if depth >= MAX_DEPTH:
        return f"tables nest more than {MAX_DEPTH} deep, the most that the recursion can follow"
    return f"tables nest more than {depth} deep; Limits(depth=...) raises that limit"
