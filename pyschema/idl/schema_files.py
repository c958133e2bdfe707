"""`Loader` finds and reads the files of a schema."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Sequence

from pyschema.errors import Position
from pyschema.idl import limits
from pyschema.idl.faults import PROTOBUF, Faults
from pyschema.idl.parser import Parser
from pyschema.idl.syntax import Directive, File, Word
from pyschema.idl.tokens import tokenize
from pyschema.model import Include
from pyschema.support.files import protect
from pyschema.support.literals import quote


def read_file(path: str) -> bytes:
    """Read a file's bytes, or enough of them to show that it is too large."""
    with open(path, "rb") as stream:
        protect(path, "a schema that the command reads")
        return stream.read(limits.FILE_BYTES + 1)


class Loader:
    """Gathers in `files` what it loads and all that this includes, each once and after its own includes."""

    def __init__(self, folders: Sequence[str], read: Callable[[str], bytes], faults: Faults) -> None:
        self.files: list[File] = []
        self._folders, self._read, self._faults = folders, read, faults
        self._by_path: dict[str, str] = {}
        self._by_content: dict[tuple[str, str], str] = {}

    def load(self, path: str, shown: str, data: bytes, depth: int = 0) -> str:
        """Load a file, unless one with its base name and content is known. Return its path in the model."""
        text = source_text(shown, data, self._faults)
        if text is None:
            return shown
        identity = (os.path.basename(path), text)
        known = identity in self._by_content
        shown = self._by_path[path] = self._by_content.setdefault(identity, shown)
        if known:
            return shown
        tokens = tokenize(shown, text, self._faults)
        if tokens[0].kind == "end":
            self._faults.add(tokens[0].position, "the file is empty, or holds only comments")
        file = Parser(tokens, self._faults).file()
        declared = False
        for statement in file.statements:
            if not isinstance(statement, Directive) or not statement.keyword.endswith("include"):
                declared = True
                continue
            keyword, name = statement
            if declared:
                self._faults.add(name.position, "includes must come before all other statements")
            included = self._include(name, os.path.dirname(path), depth + 1) if keyword == "include" else None
            if included and included != shown:
                file.includes.setdefault(included, Include(name.text, name.position))
        self.files.append(file)
        return shown

    def _include(self, name: Word, beside: str, depth: int) -> str | None:
        folders = dict.fromkeys([beside, *self._folders])
        message = f"cannot find {quote(name.text)} in " + ", ".join(folder or "." for folder in folders)
        for folder in folders if "\0" not in name.text else ():
            path = os.path.join(folder, name.text.replace("\\", "/"))
            if path in self._by_path:
                return self._by_path[path]
            if depth > limits.INCLUDE_DEPTH:
                message = f"includes are nested more than {limits.INCLUDE_DEPTH} deep"
                break
            try:
                data = self._read(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                message = f"cannot read {path}: {error.strerror}"
                break
            return self.load(path, os.path.normpath(path), data, depth)
        self._faults.add(name.position, message)
        self._faults.skipped_a_file = True
        return None


def source_text(path: str, data: bytes, faults: Faults) -> str | None:
    """Decode a file, without its byte order mark and with plain line ends, or give None after a fault.

    Bytes that are not UTF-8 are kept for the tokenizer, since comments may hold them.
    """
    if path.lower().endswith(".proto"):
        fault = PROTOBUF
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        fault = "the file is saved as UTF-16; save it as UTF-8"
    elif b"\0" in data:
        fault = "the file holds NUL bytes, so it is binary or UTF-16; a schema is UTF-8 text"
    elif len(data) > limits.FILE_BYTES:
        fault = f"the file is larger than {limits.FILE_BYTES >> 20} MiB, the limit for a schema"
    else:
        return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    faults.add(Position(path, 1, 1), fault)
    faults.skipped_a_file = True
    return None
