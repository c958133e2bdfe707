"""A report of where a file's bytes go, as tables and as a page."""

from __future__ import annotations

import os
from collections import Counter

from pyschema.inspection.render.pictures import COLOURS, size_picture
from pyschema.inspection.render.tables import (
    Section,
    TextTable,
    number_text,
    share_text,
    size_text,
    space_table,
)
from pyschema.inspection.space.measure import FieldSpace, SpaceReport
from pyschema.model import short_name
from pyschema.support.wording import counted


def space_section(report: SpaceReport) -> Section:
    summary = f"{counted(report.buffers, 'buffer')} of {report.root}, {size_text(report.size)}"
    notes = []
    if report.unknown_fields:
        notes.append(f"the file stores {counted(report.unknown_fields, 'field')} that this schema lacks")
    names = _type_names(report)
    types = [
        (
            names[each.name],
            number_text(each.count),
            number_text(each.bytes),
            share_text(each.bytes, report.size),
        )
        for each in report.types
    ]
    fields = [
        (
            name,
            each.type.replace(_namespace(report), "", 1),
            number_text(each.count),
            number_text(each.bytes),
            share_text(each.bytes, report.size),
            number_text(each.shared) if each.shared else "",
        )
        for name, each in _fields(report)
    ]
    tables = [
        space_table(_filled_parts(report)),
        TextTable("By type", ("Table", ">Count", ">Bytes", ">Share"), types),
        TextTable("By field", ("Field", "Type", ">Count", ">Bytes", ">Share", ">Shared bytes"), fields),
    ]
    return Section(report.file, summary, tables, notes=notes)


def space_page(report: SpaceReport) -> str:
    from pyschema.inspection.render.page import render_page

    largest = {name: each.bytes for name, each in _fields(report)[: COLOURS - 1]}
    largest["all else"] = report.size - sum(largest.values())
    pictures = [size_picture(_filled_parts(report)), size_picture(largest)._replace(title="Largest fields")]
    return render_page(os.path.basename(report.file), [(space_section(report), pictures)])


def _filled_parts(report: SpaceReport) -> dict[str, int]:
    return {part: size for part, size in report.space.items() if size}


def _namespace(report: SpaceReport) -> str:
    """The root's namespace with its final dot, or nothing."""
    return report.root.removesuffix(short_name(report.root))


def _type_names(report: SpaceReport) -> dict[str, str]:
    """Each type's name without its namespace, unless another type has that name too."""
    short = {each.name: short_name(each.name) for each in report.types}
    uses = Counter(short.values())
    return {name: brief if uses[brief] == 1 else name for name, brief in short.items()}


def _fields(report: SpaceReport) -> list[tuple[str, FieldSpace]]:
    names = _type_names(report)
    fields = [(f"{names[table.name]}.{each.name}", each) for table in report.types for each in table.fields]
    return sorted(fields, key=lambda pair: -pair[1].bytes)
