"""Whether a kernel's source asks `selected_op_variants.h` at all.

The `ET_SWITCH_...` macros are defined where scalar_type_util.h is first included. They ask only if
selective_build.h came before that, so the order of a source's includes decides.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_DECIDING = {"selective_build.h": True, "scalar_type_util.h": False}
_DEEPEST = 100

# What ExecuTorch's own headers decide, for kernels that lie apart from its sources. The first match counts.
_STOCK_HEADERS = (
    (re.compile(r"/(scalar_utils|elementwise_util|(bitwise|comparison|logical)_op)\.h$"), True),
    (re.compile(r"/optimized/cpu/(binary_ops|op_add_sub_impl)\.h$"), True),
    (re.compile(r"/cpu/util/(math_util|broadcast_indexes_range|delinearize_index)\.h$"), None),
    (re.compile(r"/(kernel_includes|exec_aten/util/tensor_util|portable/cpu/(util|pattern)/\w+)\.h$"), False),
)


def read_source(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


class Includes:
    """Follows includes from one source after another, and remembers what each header decides."""

    def __init__(self) -> None:
        self._answers: dict[Path, bool | None] = {}

    def asks_header(self, path: Path, depth: int = 0) -> bool | None:
        """Tell whether the switches in a file ask the header. None if no include that could be found says."""
        path = path.resolve()
        if path not in self._answers and depth < _DEEPEST:
            self._answers[path] = None  # As `#pragma once` does, this ends a ring of includes.
            names = _INCLUDE.findall(_COMMENT.sub("", read_source(path)))
            answers = (self._decided_by(name, path, depth) for name in names)
            self._answers[path] = next((answer for answer in answers if answer is not None), None)
        return self._answers.get(path)

    def _decided_by(self, name: str, includer: Path, depth: int) -> bool | None:
        if (file_name := name.rpartition("/")[2]) in _DECIDING:
            return _DECIDING[file_name]
        # The search path is not known, so any folder above may be on it, or may be ExecuTorch's checkout.
        for folder in includer.parents:
            for candidate in (folder / name, folder / name.removeprefix("executorch/")):
                if os.path.isfile(candidate):
                    return self.asks_header(candidate, depth + 1)
        if name.startswith("executorch/"):
            return next((answer for pattern, answer in _STOCK_HEADERS if pattern.search(name)), None)
        return None
