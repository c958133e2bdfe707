"""A report as sections of tables. The terminal and the page show the same ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pyschema.executorch.report.any_file import Report
from pyschema.executorch.report.program_tables import program_sections
from pyschema.executorch.report.trace_tables import trace_sections
from pyschema.inspection.render.tables import Section, TextTable, size_text, space_table
from pyschema.support.wording import counted

if TYPE_CHECKING:
    from pyschema.executorch.report.data import DataReport


def sections_of(report: Report) -> list[Section]:
    """Return a report as sections of tables, of which the first is about the whole file."""
    build: Any = {"program": program_sections, "data": _data_sections, "trace": trace_sections}[report.kind]
    return list(build(report))


def _data_sections(report: DataReport) -> Iterator[Section]:
    rows = [(key.key, key.description, key.size, key.same_as or "") for key in report.keys]
    keys = TextTable("Keys", ("Key", "Type", ">Bytes", "Same bytes as"), rows)
    summary = f"data file, {size_text(report.size)}, {counted(len(rows), 'key')}"
    if report.layout != "current":
        summary += f", in the layout of ExecuTorch {report.layout}"
    yield Section(report.file, summary, [space_table(report.space), keys], report)
