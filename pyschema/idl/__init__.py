"""This package reads .fbs text, or a binary schema, into the model.

`schema_files` follows includes. `tokens`, `parser` and `syntax_reader` make each file's `syntax`.
`name_binding` binds the uses of types to their declarations. `model_builder` builds the model, and the
`*_rules` modules check it on the way. `binary` makes the same syntax of a .bfbs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl import syntax
from pyschema.idl.faults import Faults
from pyschema.idl.model_builder import build_schema
from pyschema.idl.name_binding import bind_names
from pyschema.idl.schema_files import Loader, read_file
from pyschema.model import Schema
from pyschema.support.files import StrPath, path_list

__all__ = ["Parsed", "parse_schema", "parse_with_syntax"]


class Parsed(NamedTuple):
    schema: Schema
    files: list[syntax.File]
    """Each of `schema.files` as it is written."""


def parse_schema(
    path: StrPath, include: Iterable[StrPath] = (), *, read: Callable[[str], bytes] = read_file
) -> Schema:
    """Read a schema and the files that it includes, or raise a SchemaError that lists every fault.

    An include is looked for beside the file that names it, in each folder of `include`, and beside `path`.
    `read` stands in for the disk: it returns a path's bytes, or raises FileNotFoundError.
    """
    return parse_with_syntax(path, include, read=read).schema


def parse_with_syntax(
    path: StrPath, include: Iterable[StrPath] = (), *, read: Callable[[str], bytes] = read_file
) -> Parsed:
    """Read a schema as `parse_schema` does, for a caller that also asks how things are written."""
    folders = path_list(include)
    entry = os.fspath(path)
    try:
        data = read(entry)
    except OSError as error:
        raise SchemaError([Diagnostic(Position(entry), error.strerror or "no such file")]) from error
    # A binary schema is told by its name or by its identifier. Text never holds a NUL.
    if entry.lower().endswith(".bfbs") or (b"BFBS" in (data[4:8], data[8:12]) and b"\0" in data):
        from pyschema.idl.binary.reader import read_binary

        return Parsed(*read_binary(entry, data))
    faults = Faults()
    loader = Loader([*(os.fspath(folder) for folder in folders), os.path.dirname(entry)], read, faults)
    loader.load(entry, entry, data)
    files = loader.files
    bind_names(files, faults)
    schema = build_schema(files, faults)
    faults.raise_if_any()
    return Parsed(schema, files)
