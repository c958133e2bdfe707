"""Sections and their pictures as one self-contained page, without scripts."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files

import jinja2

from pyschema.errors import printable
from pyschema.inspection.render.pictures import Picture
from pyschema.inspection.render.tables import Section


def render_page(title: str, sections: Sequence[tuple[Section, Sequence[Picture]]]) -> str:
    """The page as HTML. `title` takes the place of the first section's title."""
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["zip"] = zip
    template = environment.from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
    return template.render(title=title, sections=sections)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) else value
