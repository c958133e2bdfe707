"""This package reads .fbs text, or a binary schema, into the model.

`schema_files` follows includes. `tokens`, `doc_comments` and `parser` make each file's `syntax`.
`name_binding` binds the uses of types to their declarations. `model_builder` builds the model, and the
`*_rules` modules check it on the way. `binary` makes the same syntax of a .bfbs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl.faults import Faults
from pyschema.idl.model_builder import build_schema
from pyschema.idl.name_binding import bind_names
from pyschema.idl.schema_files import Loader, read_file
from pyschema.model import Schema
from pyschema.support.files import StrPath, path_list


def parse_schema(
    path: StrPath, include: Iterable[StrPath] = (), *, read: Callable[[str], bytes] = read_file
) -> Schema:
    """Read a schema and the files that it includes, or raise a SchemaError that lists every fault.

    An include is looked for beside the file that names it, in each folder of `include`, and beside `path`.
    `read` stands in for the disk: it returns a path's bytes, or raises FileNotFoundError.
    """
    entry = os.fspath(path)
    try:
        data = read(entry)
    except OSError as error:
        raise SchemaError([Diagnostic(Position(entry), error.strerror or "no such file")]) from error
    # A binary schema is told by its name or by its identifier. Text never holds a NUL.
    if entry.lower().endswith(".bfbs") or (b"BFBS" in (data[4:8], data[8:12]) and b"\0" in data):
        from pyschema.idl.binary.reader import read_binary

        return read_binary(entry, data)
    faults = Faults()
    folders = [os.fspath(folder) for folder in path_list(include)]
    loader = Loader([*folders, os.path.dirname(entry)], read, faults)
    loader.load(entry, entry, data)
    bind_names(loader.files, faults)
    schema = build_schema(loader.files, faults)
    faults.raise_if_any()
    return schema
