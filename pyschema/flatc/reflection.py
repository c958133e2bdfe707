"""flatc's reading of a schema, through the binary schema (.bfbs) that it writes."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

from pyschema import model
from pyschema.flatc.executable import FlatcError, run_flatc
from pyschema.idl.binary.stated import read_tables, stated_schema
from pyschema.support.files import StrPath, path_list


def reflect(path: StrPath, include: Iterable[StrPath] = ()) -> model.Schema:
    """Give the model of a schema as flatc reads it, with no help from our parser or its rules.

    It has no comments, positions, files or string defaults. A default of -0.0, or of 2**63 and more, reads
    as 0. Fields are in the order of their ids and members in that of their values.
    """
    includes = [word for folder in path_list(include) for word in ("-I", Path(folder).absolute())]
    with tempfile.TemporaryDirectory() as out:
        run_flatc(
            ["-b", "--schema", "--bfbs-builtins", "--no-warnings", *includes, Path(path).absolute()], out
        )
        (written,) = Path(out).iterdir()
        try:
            return stated_schema(read_tables(written.read_bytes()))
        except ValueError as error:
            raise FlatcError(f"flatc's binary schema of {path} cannot be read: {error}") from None
