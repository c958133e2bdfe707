"""A report of where a file's bytes go, as tables and as a page."""

from __future__ import annotations

import os
from collections import Counter

from pyschema.inspection.render.page import COLOURS, render_page, size_picture
from pyschema.inspection.render.tables import (
    Section,
    TextTable,
    number_text,
    share_text,
    size_text,
    space_table,
)
from pyschema.inspection.space.measure import FieldSpace, SpaceReport, TypeSpace
from pyschema.model import short_name
from pyschema.support.wording import counted


def space_section(report: SpaceReport) -> Section:
    summary = f"{counted(report.buffers, 'buffer')} of {report.root}, {size_text(report.size)}"
    notes = []
    if report.unknown_fields:
        notes.append(f"the file stores {counted(report.unknown_fields, 'field')} that this schema lacks")
    names, namespace = _type_names(report), report.root.removesuffix(short_name(report.root))

    def amounts(part: TypeSpace | FieldSpace) -> tuple[str, ...]:
        return number_text(part.count), number_text(part.bytes), share_text(part.bytes, report.size)

    types = [(names[table.name], *amounts(table)) for table in report.types]
    fields = [
        (
            name,
            field.type.replace(namespace, "", 1),
            *amounts(field),
            f"{field.shared:,}" if field.shared else "",
        )
        for name, field in _fields(report)
    ]
    tables = [
        space_table(_filled_parts(report)),
        TextTable("By type", ("Table", ">Count", ">Bytes", ">Share"), types),
        TextTable("By field", ("Field", "Type", ">Count", ">Bytes", ">Share", ">Shared bytes"), fields),
    ]
    return Section(report.file, summary, tables, notes=notes)


def space_page(report: SpaceReport) -> str:
    largest = {name: field.bytes for name, field in _fields(report)[: COLOURS - 1]}
    largest["all else"] = report.size - sum(largest.values())
    pictures = [size_picture(_filled_parts(report)), size_picture(largest, "Largest fields")]
    return render_page(os.path.basename(report.file), [(space_section(report), pictures)])


def _filled_parts(report: SpaceReport) -> dict[str, int]:
    return {part: size for part, size in report.space.items() if size}


def _type_names(report: SpaceReport) -> dict[str, str]:
    """Name each type without its namespace, unless another type has that name too."""
    short = {table.name: short_name(table.name) for table in report.types}
    uses = Counter(short.values())
    return {name: brief if uses[brief] == 1 else name for name, brief in short.items()}


def _fields(report: SpaceReport) -> list[tuple[str, FieldSpace]]:
    names = _type_names(report)
    fields = [
        (f"{names[table.name]}.{field.name}", field) for table in report.types for field in table.fields
    ]
    return sorted(fields, key=lambda pair: -pair[1].bytes)
