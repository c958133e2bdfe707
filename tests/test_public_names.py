"""Users' programs rely on these names. Add to them freely; removing one needs a step in CHANGELOG.md."""

import subprocess
import sys
from importlib import import_module

import pytest

PUBLIC = {
    "pyschema": """
        Column DecodeError EncodeError Error Limits LoadedMirror SchemaError Struct Table TagOnly
        UnknownMember absent aread_stream buffer_end file_identifier from_columns has_unknown_fields identify
        group_rows is_absent is_stored keep_order load lookup materialize read_columns read_stream Codec bind
        from_arrow to_arrow
        binary_schema
    """,
    "pyschema.flex": "dumps loads",
    "pyschema.executorch": """
        Entry FormatError MethodBuilder NamedDataMap Problem ProgramBuilder ProgramFile TensorLayout
        TensorSequence Trace Value chrome_trace convert diff_files first_divergence html_page inspect_file
        merge open_data open_etdump open_program program_problems replace_weights save_data select_operators
        split timing_table upgrade verify_file WeightMap map_weights edit extract
    """,
    # Committed mirrors import these.
    "pyschema.runtime": """
        BoolArray Float32 Float32Array Float64 Float64Array Int8 Int8Array Int16 Int16Array Int32 Int32Array
        Int64 Int64Array Mirror Struct Table UInt8 UInt8Array UInt16 UInt16Array UInt32 UInt32Array UInt64
        UInt64Array Wire empty_array wire AbsentBytes AbsentList absent_array
    """,
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names(name):
    module = import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert [each for each in module.__all__ if isinstance(getattr(module, each), type(module))] == []


def test_a_mirror_loads_no_other_library_to_import_read_or_write():
    script = """
import sys
before = set(sys.modules)
from pyschema.schema import Program
Program.from_bytes(Program().to_bytes())
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert sorted(done.stdout.split()) == ["librt", "pyschema"]
