"""Pausing the cyclic garbage collector while many objects are made, none of which forms a cycle."""

from __future__ import annotations

import gc
import threading


def pause() -> bool:
    """Whether the collector was paused. The switch is global, so it is left alone if other threads exist."""
    if threading.active_count() > 1 or not gc.isenabled():
        return False
    gc.disable()
    return True


def resume(was_paused: bool) -> None:
    if was_paused:
        gc.enable()
