"""Sections and their pictures as one self-contained page, without scripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from pyschema.errors import printable
from pyschema.inspection.render.tables import Section, share_text, size_text

MOST_BOXES = 20_000
"""A picture with more boxes than this shows the largest ones."""

COLOURS = 8
"""The page has the classes `c0` to `c7`, and the grey `idle`."""
_ZOOMS = (1, 10, 100)


class Box(NamedTuple):
    """A box in percent of its frame. `colour` is a CSS class, `label` shows if it fits, `tip` on pointing."""

    left: float
    top: float
    width: float
    height: float
    colour: str
    label: str
    tip: str


@dataclass
class Picture:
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

    def __post_init__(self) -> None:
        """Bound the number of boxes, and offer as much zoom along an axis as a typical box needs."""
        if len(self.boxes) > MOST_BOXES:
            self.caption += f" Only the largest {MOST_BOXES:,} of {len(self.boxes):,} are drawn."
            self.boxes = nlargest(MOST_BOXES, self.boxes, key=lambda box: box.width * box.height)
        if self.extent:
            typical = sorted(box.width for box in self.boxes)[len(self.boxes) // 2]
            self.zooms = [zoom for zoom in _ZOOMS if zoom == 1 or typical * zoom < 50]

    def x_labels(self, zoom: int) -> list[str]:
        """List labels to spread evenly along the axis, ten to a screen unless each unit can have one."""
        parts = self.extent if self.extent <= 30 * zoom else 10 * zoom
        return [f"{self.extent * part // parts:,}" for part in range(parts)]


def size_picture(space: dict[str, int], title: str = "Size") -> Picture:
    whole, left, boxes, legend = sum(space.values()), 0.0, [], {}
    for number, (name, size) in enumerate(space.items()):
        width, colour = 100 * size / whole, "idle" if name.startswith("padding") else f"c{number % COLOURS}"
        boxes.append(Box(left, 0, width, 100, colour, name, f"{name}: {size:,} bytes"))
        legend[f"{name} {size_text(size)} ({share_text(size, whole)})"] = colour
        left += width
    return Picture(title, 40, boxes, legend)


def render_page(title: str, sections: Sequence[tuple[Section, Sequence[Picture]]]) -> str:
    """Write the page as HTML. `title` takes the place of the first section's title."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyschema.inspection", "render"),
        autoescape=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("page.html.jinja").render(title=title, sections=sections, zip=zip)
