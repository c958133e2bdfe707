"""When to handle a vector's tables all at once, and how to make many objects cheaply."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

BATCH_FROM = 128
"""The shortest vector of tables for which numpy's cost per call pays."""
FEW = 80
"""Within a batch, fewer tables or strings than this are quicker one by one."""
MOST = 32_768
"""Longer batches are cut up, so that their objects stay in the processor's cache from pass to pass."""
_IMPORT_PAYS_FROM = 40_000
"""Importing numpy takes about as long as this many vector elements lose without it."""

_seen = 0


def batch_decoder(count: int) -> Any:
    """The module `batch_decoding`, unless a short-lived process would be quicker without numpy."""
    global _seen
    _seen += count
    if _seen < _IMPORT_PAYS_FROM and "numpy" not in sys.modules:
        return None
    return import_module("pyschema.runtime.binary.batch_decoding")


def without_collector(work: Callable[..., Any], *arguments: Any) -> Any:
    """Decoding makes no cycles, yet looking for them would take a third of its time."""
    if not gc.isenabled():
        return work(*arguments)
    gc.disable()
    try:
        return work(*arguments)
    finally:
        gc.enable()
