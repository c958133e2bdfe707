"""The geometry of the page's pictures: boxes, placed in percent of a frame."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple
from zlib import crc32

from pyschema.executorch.report.memory import PlannedBuffer
from pyschema.executorch.report.tables import share, size_text
from pyschema.executorch.report.trace import RunReport
from pyschema.wording import counted

MOST_BOXES = 20_000
"""A picture with more boxes than this shows the largest ones."""

_COLOURS = 8
_ROLE_COLOURS = {"intermediate": "c0", "input": "c2", "output": "c1", "state": "c3"}
_ROW_HEIGHT = 24
_MOST_ROWS = 16
_PLAN_HEIGHT = 260
_ZOOMS = (1, 10, 100)


class Box(NamedTuple):
    """`colour` is a CSS class. `label` is shown in the box if it fits, and `tip` on pointing at it."""

    left: float
    top: float
    width: float
    height: float
    colour: str
    label: str
    tip: str


class Picture(NamedTuple):
    """`height` is in pixels, and `legend` maps names to colours.

    The horizontal axis runs from 0 to `extent`. `zooms` are the magnifications on offer, `zoom` the first.
    """

    title: str
    height: int
    boxes: list[Box]
    legend: dict[str, str]
    caption: str = ""
    extent: int = 0
    y_labels: Sequence[str] = ()
    zooms: Sequence[int] = (1,)
    zoom: int = 1

    def x_labels(self, zoom: int) -> list[str]:
        """Labels to spread evenly along the axis, about ten to a screen."""
        parts = min(self.extent, 10 * zoom)
        return [f"{self.extent * part // parts:,}" for part in range(parts)]


def size_picture(space: dict[str, int]) -> Picture:
    whole, left, boxes, legend = sum(space.values()), 0.0, [], {}
    for number, (name, size) in enumerate(space.items()):
        width, colour = 100 * size / whole, "idle" if name.startswith("padding") else f"c{number % _COLOURS}"
        boxes.append(Box(left, 0, width, 100, colour, name, f"{name}: {size:,} bytes"))
        legend[f"{name} {size_text(size)} ({share(size, whole)})"] = colour
        left += width
    return Picture("Size", 40, boxes, legend)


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
    picture = _fitted(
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
    return _fitted(
        Picture(f"Timeline of run {number}: {length:,} ticks", rows * _ROW_HEIGHT, boxes, {}, "", length)
    )


def _event_colour(name: str) -> str:
    """The runtime's own frames are grey, and a kernel has the same colour wherever it runs."""
    is_frame = name.endswith("_CALL") or name.startswith(("Method::", "Program::"))
    return "idle" if is_frame else f"c{crc32(name.encode()) % _COLOURS}"


def _fitted(picture: Picture) -> Picture:
    """Bound the number of boxes, and offer as much zoom as a typical box needs to be seen."""
    if len(picture.boxes) > MOST_BOXES:
        caption = f"{picture.caption} Only the largest {MOST_BOXES:,} of {len(picture.boxes):,} are drawn."
        boxes = nlargest(MOST_BOXES, picture.boxes, key=lambda box: box.width * box.height)
        picture = picture._replace(boxes=boxes, caption=caption.lstrip())
    typical = sorted(box.width for box in picture.boxes)[len(picture.boxes) // 2]
    return picture._replace(zooms=[zoom for zoom in _ZOOMS if zoom == 1 or typical * zoom < 50])
