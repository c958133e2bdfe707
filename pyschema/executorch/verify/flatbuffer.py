"""Where the C++ verifier that the runtime runs on a program is stricter than pyschema's reader."""

from __future__ import annotations

from pyschema.executorch.verify.problem import Problem, Problems
from pyschema.inspection.verdict import STOCK_TABLES, walk_through
from pyschema.schema import Program


def flatbuffer_problems(flatbuffer: memoryview) -> Problems:
    """Report too many tables, and fields of 8 bytes that are aligned only to 4, in a readable Program."""
    walk = walk_through(Program, flatbuffer)
    if walk.most_tables > STOCK_TABLES:
        count = walk.most_tables
        yield Problem(
            "", f"the program has {count} tables, and the runtime's verifier stops at {STOCK_TABLES}"
        )
    for field, seen in walk.misaligned.items():
        others = f", as do {seen.count - 1} more" if seen.count > 1 else ""
        message = f"starts at byte {seen.position}{others}, and the runtime's verifier needs a multiple of 8"
        yield Problem(f"{field.owner and field.owner.name}.{field.name}", message)
