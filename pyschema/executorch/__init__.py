"""ExecuTorch's programs (.pte), data files (.ptd) and traces (.etdp), without torch."""

from typing import TYPE_CHECKING

from pyschema.lazy import export_lazily

if TYPE_CHECKING:
    from pyschema.executorch.container import FormatError
    from pyschema.executorch.contents import Entry
    from pyschema.executorch.data.convert import convert
    from pyschema.executorch.data.map import NamedDataMap, open_data
    from pyschema.executorch.data.save import save_data
    from pyschema.executorch.diff.files import diff_files
    from pyschema.executorch.diff.traces import first_divergence
    from pyschema.executorch.layout import TensorLayout
    from pyschema.executorch.ops.selection import select_operators
    from pyschema.executorch.program.builder import MethodBuilder, ProgramBuilder, Value
    from pyschema.executorch.program.file import ProgramFile, open_program
    from pyschema.executorch.report.any_file import inspect_file
    from pyschema.executorch.report.html import html_page
    from pyschema.executorch.sequence import TensorSequence
    from pyschema.executorch.trace.chrome import chrome_trace
    from pyschema.executorch.trace.file import Trace, open_etdump
    from pyschema.executorch.trace.timing import timing_table
    from pyschema.executorch.verify.files import verify_file
    from pyschema.executorch.verify.problem import Problem
    from pyschema.executorch.verify.program import program_problems
    from pyschema.executorch.weights.experiment import map_weights
    from pyschema.executorch.weights.merge import merge
    from pyschema.executorch.weights.replace import replace_weights
    from pyschema.executorch.weights.split import split
    from pyschema.executorch.weights.upgrade import upgrade
    from pyschema.executorch.weights.weight_map import WeightMap

__all__ = [
    "Entry",
    "FormatError",
    "MethodBuilder",
    "NamedDataMap",
    "Problem",
    "ProgramBuilder",
    "ProgramFile",
    "TensorLayout",
    "TensorSequence",
    "Trace",
    "Value",
    "WeightMap",
    "chrome_trace",
    "convert",
    "diff_files",
    "first_divergence",
    "html_page",
    "inspect_file",
    "map_weights",
    "merge",
    "open_data",
    "open_etdump",
    "open_program",
    "program_problems",
    "replace_weights",
    "save_data",
    "select_operators",
    "split",
    "timing_table",
    "upgrade",
    "verify_file",
]

# Each name is imported when it is first asked for, so that a command loads only what it uses.
_HOMES = {
    "NamedDataMap": "data.map",
    "open_data": "data.map",
    "save_data": "data.save",
    "convert": "data.convert",
    "Entry": "contents",
    "FormatError": "container",
    "TensorLayout": "layout",
    "ProgramFile": "program.file",
    "open_program": "program.file",
    "MethodBuilder": "program.builder",
    "ProgramBuilder": "program.builder",
    "Value": "program.builder",
    "map_weights": "weights.experiment",
    "WeightMap": "weights.weight_map",
    "merge": "weights.merge",
    "split": "weights.split",
    "replace_weights": "weights.replace",
    "upgrade": "weights.upgrade",
    "TensorSequence": "sequence",
    "Problem": "verify.problem",
    "program_problems": "verify.program",
    "verify_file": "verify.files",
    "Trace": "trace.file",
    "open_etdump": "trace.file",
    "timing_table": "trace.timing",
    "chrome_trace": "trace.chrome",
    "inspect_file": "report.any_file",
    "html_page": "report.html",
    "diff_files": "diff.files",
    "first_divergence": "diff.traces",
    "select_operators": "ops.selection",
}
export_lazily(globals(), _HOMES)
