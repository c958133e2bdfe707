"""Whether the hot modules run as the extension that mypyc made of them, or as their source.

The build leaves a record beside the extension. Its first line is empty, or says why compiling failed. In an
editable install, each further line has the checksum of a source that the extension was made from.
"""

from __future__ import annotations

import os
import sys
import warnings
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, SourceFileLoader

_HOT_BY_PACKAGE = {
    "mirror": ["generated", "equality", "copying"],
    "plan": ["kind", "kinds", "numbers", "text", "vectors", "records", "unions", "keys"],
    "binary": ["buffer", "decode", "builder", "encode", "walk"],
    "views": ["parts"],
    "columns": ["gathering", "batching", "cells"],
    "streams": ["messages"],
    "json": ["floats", "encode", "printer", "tokens", "parser", "decode", "plain", "flex"],
    "flex": ["reader", "writer"],
}
HOT_MODULES = [f"{package}.{module}" for package, modules in _HOT_BY_PACKAGE.items() for module in modules]
RECORD_NAME = f"_build{os.path.splitext(EXTENSION_SUFFIXES[0])[0]}.txt"
SWITCH = "PYSCHEMA_UNCOMPILED"

_FOLDER = os.path.dirname(__file__)
_PACKAGE = "pyschema.runtime."


def source_path(module: str) -> str:
    return os.path.join(_FOLDER, *module.split(".")) + ".py"


def checksum(module: str) -> str:
    with open(source_path(module), "rb") as file:
        return f"{zlib.crc32(file.read()):08x}"


def _why_not_compiled() -> str:
    if os.environ.get(SWITCH):
        return f"{SWITCH} is set"
    try:
        with open(os.path.join(_FOLDER, RECORD_NAME), encoding="utf-8") as file:
            failure, *sources = file.read().split("\n")
    except FileNotFoundError:
        return "it has not been built for this Python"
    for module, recorded in map(str.split, filter(None, sources)):
        if not os.path.exists(source_path(module)) or checksum(module) != recorded:
            return f"{module} has changed since it was built; `make regen` builds it again"
    return failure


class _SourceFinder:
    """Python prefers an extension to the source beside it. This finder comes first, and does not."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE) or (module := name.removeprefix(_PACKAGE)) not in HOT_MODULES:
            return None
        spec = ModuleSpec(name, SourceFileLoader(name, source_path(module)), origin=source_path(module))
        spec.has_location = True
        return spec


why_not_compiled = _why_not_compiled()
"""Empty if the extension is in use."""

if why_not_compiled:
    sys.meta_path.insert(0, _SourceFinder)


def warn_if_slow() -> None:
    if why_not_compiled and not os.environ.get(SWITCH):
        message = f"pyschema's runtime is not compiled, so it is about ten times slower: {why_not_compiled}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
