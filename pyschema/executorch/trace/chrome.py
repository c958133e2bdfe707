"""A trace in Chrome's trace event format, which Perfetto opens."""

from __future__ import annotations

from math import inf
from typing import Any

from pyschema.errors import Error
from pyschema.executorch.trace.events import OUTSIDE_CHAINS
from pyschema.executorch.trace.file import Trace
from pyschema.executorch.trace.timing import by_clock, nest


def chrome_trace(trace: Trace, ticks_per_second: float = 1e9) -> dict[str, Any]:
    """Give the profile events as an object for `json.dump`, with one track for each name of run.

    A trace does not store its unit. Its ticks are nanoseconds on POSIX.
    """
    if not 1 <= ticks_per_second < inf:
        raise Error(f"ticks per second must be finite and at least 1, but are {ticks_per_second}")
    clocks = [by_clock(run) for run in trace.runs]
    origins = [min((event.start for pair in clocks for event in pair[side]), default=0) for side in (0, 1)]
    ticks_per_microsecond = ticks_per_second / 1e6
    tracks: dict[str, int] = {}
    slices = []
    for number, (run, pair) in enumerate(zip(trace.runs, clocks, strict=True)):
        for track, events, origin in zip(
            (run.name, f"{run.name} (delegates' clocks)"), pair, origins, strict=True
        ):
            for span in nest(events):
                event = span.event
                details = {"run": number}
                if event.chain_index != OUTSIDE_CHAINS:
                    details |= {"chain": event.chain_index, "instruction": event.instruction_id}
                slices.append(
                    {
                        "name": event.name,
                        "cat": "runtime" if event.delegate_debug_id is None else "delegate",
                        "ph": "X",
                        "ts": (event.start - origin) / ticks_per_microsecond,
                        "dur": event.duration / ticks_per_microsecond,
                        "pid": 1,
                        "tid": tracks.setdefault(track, len(tracks) + 1),
                        "args": details,
                    }
                )
    names = [
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": tid, "args": {"name": track}}
        for track, tid in tracks.items()
    ]
    return {"traceEvents": names + slices, "displayTimeUnit": "ns"}
