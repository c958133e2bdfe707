"""The geometry of a page's pictures: boxes, placed in percent of a frame."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from pyschema.inspection.render.tables import share_text, size_text

MOST_BOXES = 20_000
"""A picture with more boxes than this shows the largest ones."""

COLOURS = 8
"""The page has the classes `c0` to `c7`, and the grey `idle`."""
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
        """Labels to spread evenly along the axis, ten to a screen unless each unit can have one."""
        parts = self.extent if self.extent <= 30 * zoom else 10 * zoom
        return [f"{self.extent * part // parts:,}" for part in range(parts)]


def size_picture(space: dict[str, int]) -> Picture:
    whole, left, boxes, legend = sum(space.values()), 0.0, [], {}
    for number, (name, size) in enumerate(space.items()):
        width, colour = 100 * size / whole, "idle" if name.startswith("padding") else f"c{number % COLOURS}"
        boxes.append(Box(left, 0, width, 100, colour, name, f"{name}: {size:,} bytes"))
        legend[f"{name} {size_text(size)} ({share_text(size, whole)})"] = colour
        left += width
    return Picture("Size", 40, boxes, legend)


def fitted(picture: Picture) -> Picture:
    """Bound the number of boxes, and offer as much zoom as a typical box needs to be seen."""
    if len(picture.boxes) > MOST_BOXES:
        caption = f"{picture.caption} Only the largest {MOST_BOXES:,} of {len(picture.boxes):,} are drawn."
        boxes = nlargest(MOST_BOXES, picture.boxes, key=lambda box: box.width * box.height)
        picture = picture._replace(boxes=boxes, caption=caption.lstrip())
    typical = sorted(box.width for box in picture.boxes)[len(picture.boxes) // 2]
    return picture._replace(zooms=[zoom for zoom in _ZOOMS if zoom == 1 or typical * zoom < 50])
