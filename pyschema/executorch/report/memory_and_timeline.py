"""The pictures of a memory plan and of a run's timeline."""

from __future__ import annotations

from zlib import crc32

from pyschema.executorch.report.memory import PlannedBuffer
from pyschema.executorch.report.trace import RunReport
from pyschema.inspection.render.pictures import COLOURS, Box, Picture, fitted
from pyschema.inspection.render.tables import size_text
from pyschema.support.wording import counted

_ROLE_COLOURS = {"intermediate": "c0", "input": "c2", "output": "c1", "state": "c3"}
_ROW_HEIGHT = 24
_MOST_ROWS = 16
_PLAN_HEIGHT = 260


def memory_picture(buffer: PlannedBuffer, instructions: int) -> Picture:
    steps = max(instructions, 1)
    size = max(buffer.size, *(block.offset + block.size for block in buffer.blocks))
    boxes = [
        Box(
            100 * block.first_instruction / steps,
            100 * (size - block.offset - block.size) / size,
            100 * (block.last_instruction - block.first_instruction + 1) / steps,
            100 * block.size / size,
            _ROLE_COLOURS[block.role],
            block.description,
            f"value {block.value}: {block.description}, {block.size:,} bytes at {block.offset:,}, "
            f"instructions {block.first_instruction} to {block.last_instruction}",
        )
        for block in buffer.blocks
    ]
    roles = {block.role for block in buffer.blocks}
    picture = fitted(
        Picture(
            f"Memory plan of buffer {buffer.memory_id} ({size_text(buffer.size)})",
            _PLAN_HEIGHT,
            boxes,
            {role: colour for role, colour in _ROLE_COLOURS.items() if role in roles},
            f"Offset upwards, {counted(instructions, 'instruction')} from left to right.",
            steps,
            [size_text(size), size_text(size // 2), "0"],
        )
    )
    # Unmagnified, a long plan is a blur.
    return picture._replace(
        zoom=next((zoom for zoom in picture.zooms if steps <= 200 * zoom), picture.zooms[-1])
    )


def timeline_picture(number: int, run: RunReport) -> Picture:
    start = min(span.event.start for span in run.timeline)
    length = max(max(span.event.end for span in run.timeline) - start, 1)
    spans = [span for span in run.timeline if span.depth < _MOST_ROWS]
    rows = max(span.depth for span in spans) + 1
    boxes = [
        Box(
            100 * (span.event.start - start) / length,
            100 * span.depth / rows,
            100 * span.event.duration / length,
            100 / rows,
            _event_colour(span.event.name),
            span.event.name.removeprefix("native_call_"),
            f"{span.event.name}: {span.event.duration:,} ticks, {span.self_time:,} of them its own"
            + (f", instruction {span.event.instruction_id}" if span.event.chain_index >= 0 else ""),
        )
        for span in spans
    ]
    return fitted(
        Picture(f"Timeline of run {number}: {length:,} ticks", rows * _ROW_HEIGHT, boxes, {}, "", length)
    )


def _event_colour(name: str) -> str:
    """The colour of an event: grey for the runtime's own, and always the same one for a given kernel."""
    is_frame = name.endswith("_CALL") or name.startswith(("Method::", "Program::"))
    return "idle" if is_frame else f"c{crc32(name.encode()) % COLOURS}"
