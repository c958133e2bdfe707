"""A report as one self-contained page, with pictures of its memory plans and timelines."""

from __future__ import annotations

import os
from zlib import crc32

from pyschema.executorch.report.any_file import Report
from pyschema.executorch.report.data import DataReport
from pyschema.executorch.report.memory import PlannedBuffer
from pyschema.executorch.report.program import MethodReport, ProgramReport
from pyschema.executorch.report.sections import sections_of
from pyschema.executorch.report.trace import RunReport
from pyschema.inspection.render.page import COLOURS, Box, Picture, render_page, size_picture
from pyschema.inspection.render.tables import Section, size_text
from pyschema.support.wording import counted

_MOST_TIMELINES = 5
_ROLE_COLOURS = {"intermediate": "c0", "input": "c2", "output": "c1", "state": "c3"}
_ROW_HEIGHT = 24
_MOST_ROWS = 16
_PLAN_HEIGHT = 260


def html_page(report: Report) -> str:
    """Show the tables of a report, and draw its size breakdown, memory plans or timelines."""
    sections = [(section, _pictures(section)) for section in sections_of(report)]
    return render_page(os.path.basename(report.file), sections)


def _pictures(section: Section) -> list[Picture]:
    match section.subject:
        case ProgramReport(space=space) | DataReport(space=space):
            return [size_picture(space)]
        case MethodReport(planned_buffers=buffers, num_instructions=instructions):
            return [_memory_picture(buffer, instructions) for buffer in buffers if buffer.blocks]
        case list(runs):
            timed = [(number, run) for number, run in runs if run.timeline]
            pictures = [_timeline_picture(number, run) for number, run in timed[:_MOST_TIMELINES]]
            if later := len(timed) - len(pictures):
                pictures[-1].caption += f" {later:,} later runs are not drawn; the Chrome trace has them all."
            return pictures
    return []


def _memory_picture(buffer: PlannedBuffer, instructions: int) -> Picture:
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
    picture = Picture(
        f"Memory plan of buffer {buffer.memory_id} ({size_text(buffer.size)})",
        _PLAN_HEIGHT,
        boxes,
        {role: colour for role, colour in _ROLE_COLOURS.items() if role in roles},
        f"Offset upwards, {counted(instructions, 'instruction')} from left to right.",
        steps,
        [size_text(size), size_text(size // 2), "0"],
    )
    # Unmagnified, a long plan is a blur.
    picture.zoom = next((zoom for zoom in picture.zooms if steps <= 200 * zoom), picture.zooms[-1])
    return picture


def _timeline_picture(number: int, run: RunReport) -> Picture:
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
    return Picture(f"Timeline of run {number}: {length:,} ticks", rows * _ROW_HEIGHT, boxes, {}, "", length)


def _event_colour(name: str) -> str:
    """Colour an event: grey for the runtime's own, and always the same one for a given kernel."""
    is_frame = name.endswith("_CALL") or name.startswith(("Method::", "Program::"))
    return "idle" if is_frame else f"c{crc32(name.encode()) % COLOURS}"
