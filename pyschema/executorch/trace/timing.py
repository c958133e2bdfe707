"""Where the time of a trace went. Events nest, so each tick is given to the innermost one alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pyschema.executorch.trace.events import ProfileEvent, Run
from pyschema.executorch.trace.file import DELEGATE_CALL


@dataclass(slots=True)
class Span:
    """An event, the number of events around it, and the ticks in which none inside it was running."""

    event: ProfileEvent
    depth: int
    self_time: int = 0


@dataclass(slots=True)
class Timing:
    """All events of one name, in ticks. `total` includes the events inside them and `self_time` does not."""

    name: str
    calls: int = 0
    total: int = 0
    self_time: int = 0


def by_clock(run: Run) -> tuple[list[ProfileEvent], list[ProfileEvent]]:
    """Part a run's events into those on the runtime's clock and those on a delegate's own clock.

    The second kind shows by lying wholly outside the call of its delegate.
    """
    ours, theirs = [], []
    calls: dict[tuple[int, int], ProfileEvent] = {}
    for event in reversed(run.profile_events):  # A call ends, and so is recorded, after what it contains.
        place = event.chain_index, event.instruction_id
        if event.name == DELEGATE_CALL:
            calls[place] = event
        call = None if event.delegate_debug_id is None else calls.get(place)
        if call is not None and (event.end < call.start or event.start > call.end):
            theirs.append(event)
        else:
            ours.append(event)
    return ours[::-1], theirs[::-1]


def nest(events: list[ProfileEvent]) -> list[Span]:
    """Order the events of one clock by their starts. Their self times add up to the time covered."""
    spans: list[Span] = []
    running: list[Span] = []
    now = 0

    def advance(until: int) -> None:
        nonlocal now
        while running:
            innermost = running[-1]
            stop = min(innermost.event.end, until)
            if stop > now:
                innermost.self_time += stop - now
                now = stop
            if innermost.event.end > until:
                break
            running.pop()
        now = until

    # Of two events with equal times, the one recorded later is the outer one.
    for _, event in sorted(enumerate(events), key=lambda item: (item[1].start, -item[1].end, -item[0])):
        advance(event.start)
        spans.append(Span(event, len(running)))
        running.append(spans[-1])
    advance(max((event.end for event in events), default=0))
    return spans


def timing_table(runs: Run | Iterable[Run]) -> list[Timing]:
    """Give one row for each name of event in the runs, with the most self time first.

    Self times add up to the time that the runs took. Events on a delegate's own clock get none: their
    time stays with the call of the delegate.
    """
    rows: dict[str, Timing] = {}
    for run in [runs] if isinstance(runs, Run) else runs:
        ours, theirs = by_clock(run)
        counted_until: dict[str, int] = {}
        for span in nest(ours):
            event = span.event
            row = rows.setdefault(event.name, Timing(event.name))
            row.calls += 1
            row.self_time += span.self_time
            start = max(event.start, counted_until.get(event.name, 0))  # An event may lie in its namesake.
            row.total += max(event.end - start, 0)
            counted_until[event.name] = max(event.end, start)
        for event in theirs:
            row = rows.setdefault(event.name, Timing(event.name))
            row.calls += 1
            row.total += event.duration
    return sorted(rows.values(), key=lambda row: (-row.self_time, row.name))
