"""ExecuTorch's programs (.pte), data files (.ptd) and traces (.etdp), without torch."""

from typing import TYPE_CHECKING

from pyschema.support.lazy import export_lazily

if TYPE_CHECKING:
    from pyschema.executorch.data.convert import convert as convert
    from pyschema.executorch.data.map import NamedDataMap as NamedDataMap, open_data as open_data
    from pyschema.executorch.data.save import save_data as save_data
    from pyschema.executorch.diff.files import diff_files as diff_files
    from pyschema.executorch.diff.traces import first_divergence as first_divergence
    from pyschema.executorch.editing.edit import edit as edit
    from pyschema.executorch.editing.extract import extract as extract
    from pyschema.executorch.format.container import FormatError as FormatError
    from pyschema.executorch.format.contents import Entry as Entry
    from pyschema.executorch.format.layout import TensorLayout as TensorLayout
    from pyschema.executorch.ops.selection import select_operators as select_operators
    from pyschema.executorch.program.builder import (
        MethodBuilder as MethodBuilder,
        ProgramBuilder as ProgramBuilder,
        Value as Value,
    )
    from pyschema.executorch.program.file import ProgramFile as ProgramFile, open_program as open_program
    from pyschema.executorch.program.sequence import TensorSequence as TensorSequence
    from pyschema.executorch.report.any_file import inspect_file as inspect_file
    from pyschema.executorch.report.html import html_page as html_page
    from pyschema.executorch.trace.chrome import chrome_trace as chrome_trace
    from pyschema.executorch.trace.file import Trace as Trace, open_etdump as open_etdump
    from pyschema.executorch.trace.timing import timing_table as timing_table
    from pyschema.executorch.verify.files import verify_file as verify_file
    from pyschema.executorch.verify.problem import Problem as Problem
    from pyschema.executorch.verify.program import program_problems as program_problems
    from pyschema.executorch.weights.experiment import map_weights as map_weights
    from pyschema.executorch.weights.merge import merge as merge
    from pyschema.executorch.weights.replace import replace_weights as replace_weights
    from pyschema.executorch.weights.split import split as split
    from pyschema.executorch.weights.upgrade import upgrade as upgrade
    from pyschema.executorch.weights.weight_map import WeightMap as WeightMap

_HOMES = {
    "pyschema.executorch.data.convert": ["convert"],
    "pyschema.executorch.data.map": ["NamedDataMap", "open_data"],
    "pyschema.executorch.data.save": ["save_data"],
    "pyschema.executorch.diff.files": ["diff_files"],
    "pyschema.executorch.diff.traces": ["first_divergence"],
    "pyschema.executorch.editing.edit": ["edit"],
    "pyschema.executorch.editing.extract": ["extract"],
    "pyschema.executorch.format.container": ["FormatError"],
    "pyschema.executorch.format.contents": ["Entry"],
    "pyschema.executorch.format.layout": ["TensorLayout"],
    "pyschema.executorch.ops.selection": ["select_operators"],
    "pyschema.executorch.program.builder": ["MethodBuilder", "ProgramBuilder", "Value"],
    "pyschema.executorch.program.file": ["ProgramFile", "open_program"],
    "pyschema.executorch.program.sequence": ["TensorSequence"],
    "pyschema.executorch.report.any_file": ["inspect_file"],
    "pyschema.executorch.report.html": ["html_page"],
    "pyschema.executorch.trace.chrome": ["chrome_trace"],
    "pyschema.executorch.trace.file": ["Trace", "open_etdump"],
    "pyschema.executorch.trace.timing": ["timing_table"],
    "pyschema.executorch.verify.files": ["verify_file"],
    "pyschema.executorch.verify.problem": ["Problem"],
    "pyschema.executorch.verify.program": ["program_problems"],
    "pyschema.executorch.weights.experiment": ["map_weights"],
    "pyschema.executorch.weights.merge": ["merge"],
    "pyschema.executorch.weights.replace": ["replace_weights"],
    "pyschema.executorch.weights.split": ["split"],
    "pyschema.executorch.weights.upgrade": ["upgrade"],
    "pyschema.executorch.weights.weight_map": ["WeightMap"],
}
export_lazily(globals(), _HOMES)
