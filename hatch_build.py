"""The build hook: a wheel gets the compiled runtime, and an editable install gets it beside the sources."""

from __future__ import annotations

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_COMPILE = runpy.run_path(str(Path(__file__).parent / "scripts" / "compile.py"))
_NOT_FOR_FREE_THREADING = ("orjson", "py-rattler", "safetensors")
"""They have no wheels for it. They speed up `to_json`, fetch flatc, and read checkpoints."""


class CompileHook(BuildHookInterface):  # type: ignore[misc]
    _scratch: tempfile.TemporaryDirectory[str] | None = None

    def dependencies(self) -> list[str]:
        return ["ziglang"] if _COMPILE["needs_zig"]() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            # No environment marker tells free-threaded Python from the other, so the list is cut here.
            needs = self.metadata.core.dependencies
            needs[:] = [need for need in needs if not need.startswith(_NOT_FOR_FREE_THREADING)]
        if version == "editable":
            if not _COMPILE["is_up_to_date"]():
                _COMPILE["report"](_COMPILE["build_in_place"]())
            return
        self._scratch = tempfile.TemporaryDirectory()
        files, failure = _COMPILE["build_with_record"](Path(self._scratch.name), is_editable=False)
        _COMPILE["report"](failure)
        build_data["force_include"].update({str(built): path.as_posix() for path, built in files.items()})
        # Even an uncompiled wheel is for this Python alone, or a cache would offer it to any other.
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch:
            self._scratch.cleanup()
