"""What is left to say of a sound file: what was not checked, and what stock verifiers would refuse."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.errors import DecodeError
from pyschema.inspection.verified import Reading, walked
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.walk import Sighting, Walk
from pyschema.runtime.plan.planner import record_plan
from pyschema.runtime.plan.records import TablePlan
from pyschema.support.wording import counted

STOCK_DEPTH = 64
STOCK_TABLES = 1_000_000
"""The verifiers that flatc generates refuse more than these two, unless they are told otherwise."""

_REFUSED = "stock verifiers refuse it by default"


def verdict_lines(name: str, data: bytes | memoryview, reading: Reading) -> Iterator[str]:
    """Verify a file and word the verdict. Raises `DecodeError` at the first fault, before any line."""
    walk, count, trailing, in_doubt = Walk(), 0, 0, 0
    followed: list[int] = []
    try:
        for buffer in walked(data, reading, walk):
            if buffer.end > buffer.content_end:
                trailing += buffer.end - buffer.content_end
                followed.append(count)
            count += 1
            in_doubt += buffer.bytes_in_doubt
    except DecodeError as error:
        if reading.size_prefixed and not reading.first:
            error.reason += "; no later message was checked"
        raise
    yield f"{name}: ok" + (f", {count:,} buffers" if count > 1 else "")
    for what, seen in walk.newer.items():
        yield f"not checked: {what} that this schema lacks, in {_places(seen)}; pass the newer schema"
    if trailing:
        where = f", first in message {followed[0]}" if count > 1 else ""
        yield f"not checked: {counted(trailing, 'byte')} after the buffer{where}"
    if in_doubt:
        yield f"not checked: the last {counted(in_doubt, 'byte')}, which may or may not be of the buffer"
    if walk.deepest > STOCK_DEPTH:
        yield f"{_REFUSED}: tables nest {walk.deepest} deep, and they stop at {STOCK_DEPTH}"
    if walk.most_tables > STOCK_TABLES:
        yield f"{_REFUSED}: a buffer has {walk.most_tables:,} tables, and they stop at {STOCK_TABLES:,}"
    for field, seen in walk.misaligned.items():
        yield f"{_REFUSED}: a multiple of {field.kind.alignment} is needed for {_places(seen)}"


def walk_through(root: type, data: memoryview) -> Walk:
    """Gather what stock verifiers judge a buffer by, which is known to be readable as `root`."""
    walk, plan = Walk(), record_plan(root)
    assert isinstance(plan, TablePlan)
    walk.through(open_buffer(data, None, False), plan, False)
    return walk


def _places(seen: Sighting) -> str:
    others = f" and {counted(seen.count - 1, 'other place')}" if seen.count > 1 else ""
    return f"{seen.path} (at byte {seen.position}){others}"
