"""A report as one self-contained page, without scripts."""

from __future__ import annotations

import os

from pyschema.executorch.report.any_file import Report
from pyschema.executorch.report.data import DataReport
from pyschema.executorch.report.memory_and_timeline import memory_picture, timeline_picture
from pyschema.executorch.report.program import MethodReport, ProgramReport
from pyschema.executorch.report.sections import sections_of
from pyschema.inspection.render.page import render_page
from pyschema.inspection.render.pictures import Picture, size_picture
from pyschema.inspection.render.tables import Section

_MOST_TIMELINES = 5


def html_page(report: Report) -> str:
    """The tables of a report, with its size breakdown, memory plans or timelines drawn."""
    sections = [(section, _pictures(section)) for section in sections_of(report)]
    return render_page(os.path.basename(report.file), sections)


def _pictures(section: Section) -> list[Picture]:
    match section.subject:
        case ProgramReport(space=space) | DataReport(space=space):
            return [size_picture(space)]
        case MethodReport(planned_buffers=buffers, num_instructions=instructions):
            return [memory_picture(buffer, instructions) for buffer in buffers if buffer.blocks]
        case list(runs):
            timed = [(number, run) for number, run in runs if run.timeline]
            pictures = [timeline_picture(number, run) for number, run in timed[:_MOST_TIMELINES]]
            if len(timed) > len(pictures):
                rest = (
                    f"{len(timed) - len(pictures):,} later runs are not drawn; the Chrome trace has them all."
                )
                pictures[-1] = pictures[-1]._replace(caption=f"{pictures[-1].caption} {rest}".lstrip())
            return pictures
    return []
