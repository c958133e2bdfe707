"""Which line of the model's source an instruction comes from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from pyschema import schema as s

_IN_FRAMEWORK = re.compile(
    r"(^|-packages/)(torch|torchao|executorch/(exir|backends))/|/torch/(nn|ao|fx|export|_\w+)/|^<eval_with_key>"
)
# Some exports leave out folders. Then PyTorch's layers are known by the names of their files.
_LAYER_FILES = frozenset(
    f"{name}.py"
    for name in """
        activation adaptive batchnorm channelshuffle container conv distance dropout flatten fold functional
        instancenorm linear loss module normalization padding pixelshuffle pooling rnn sparse transformer
        upsampling
    """.split()  # noqa: SIM905
)


@dataclass(slots=True)
class Frame:
    """A line of Python source, as the exporter recorded it."""

    file: str
    line: int
    function: str
    code: str

    def __str__(self) -> str:
        return f"{PureWindowsPath(self.file).name}:{self.line}"  # It knows both kinds of slash.


def stacks_of(chain: s.Chain) -> list[list[Frame]]:
    """List the call stack of each instruction, outermost frame first.

    All are empty unless the chain has one for each instruction, since nothing else says which is whose.
    """
    if len(chain.stacktrace) != len(chain.instructions):
        return [[] for _ in chain.instructions]
    return [
        [Frame(line.filename or "", line.lineno, line.name or "", line.context or "") for line in stack.items]
        for stack in chain.stacktrace
    ]


def model_frame(stack: Sequence[Frame]) -> Frame | None:
    """Find the innermost frame in the model's own code, and not in PyTorch's, or else the outermost."""
    for frame in reversed(stack):
        if frame.file not in _LAYER_FILES and not _IN_FRAMEWORK.search(frame.file.replace("\\", "/")):
            return frame
    return stack[0] if stack else None
