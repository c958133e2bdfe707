"""Pausing the cyclic garbage collector while many objects are made, none of which forms a cycle."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


def paused(job: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Run a job with the collector off. The switch is global, so it is left alone if other threads exist."""
    if threading.active_count() > 1 or not gc.isenabled():
        return job(*arguments)
    # Ctrl-C is raised on entering any Python function, so neither switch may be moved into one.
    try:
        gc.disable()
        return job(*arguments)
    finally:
        gc.enable()
