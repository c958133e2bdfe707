"""Modules as attributes, each imported when it is first asked for.

So importing a mirror loads no codec, and reading one loads no numpy. An `import` statement in each function
would do the same, at a microsecond for each call.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_HOMES = {
    "arrays": ".arrays",
    "checked_arrays": ".checked_arrays",
    "copying": ".copying",
    "dataclasses_json": ".interop.dataclasses_json",
    "decode": ".binary.decode",
    "editing": ".binary.editing",
    "encode": ".binary.encode",
    "equality": ".equality",
    "flex": ".json.flex",
    "flex_verify": ".flex_verify",
    "json_decode": ".json.decode",
    "json_encode": ".json.encode",
    "json_shapes": "..json_shapes",
    "orjson": "orjson",
    "pickle": "pickle",
    "planner": ".plan.planner",
    "pydantic": ".interop.pydantic",
    "reprs": ".reprs",
    "view": ".binary.view",
}


class _Modules:
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(name)
        module = import_module(_HOMES[name], "pyschema.runtime")
        setattr(self, name, module)
        return module


modules = _Modules()
