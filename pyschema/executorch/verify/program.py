"""What the runtime refuses or crashes on in a program's tables, found without running it."""

from __future__ import annotations

from pyschema import is_absent
from pyschema import schema as s
from pyschema.executorch.format.container import VERSION
from pyschema.executorch.verify.method import method_problems
from pyschema.executorch.verify.problem import (
    UPGRADE,
    Problem,
    Problems,
    in_range,
    needed_name,
    present,
    under,
)


def program_problems(program: s.Program) -> list[Problem]:
    """List everything in a program's tables that the runtime refuses or crashes on.

    Sizes of segments are taken from `program.segments`. `verify_file` adds what needs the files themselves.
    """
    problems = [*_root(program), *_constants(program), *_named_data(program)]
    for number, plan in enumerate(program.execution_plan):
        problems += under(f"execution_plan[{number}]", method_problems(program, plan))
    return problems


def _root(program: s.Program) -> Problems:
    if program.version > VERSION:
        yield Problem(
            "version", f"{program.version} is newer than {VERSION}, the last that the runtime takes"
        )
    yield from present(program, "execution_plan")
    firsts: dict[str, int] = {}
    for number, plan in enumerate(program.execution_plan):
        if plan.name is not None and (first := firsts.setdefault(plan.name, number)) != number:
            message = f"execution_plan[{first}] is {plan.name!r} too, and the runtime finds only that one"
            yield Problem(f"execution_plan[{number}].name", message)


def _constants(program: s.Program) -> Problems:
    constants = program.constant_segment
    if constants is None or not constants.offsets:
        path, state = ("constant_segment.offsets", "empty") if constants else ("constant_segment", "absent")
        yield Problem(path, f"is {state}, as in early releases, and today's runtime refuses that; {UPGRADE}")
    elif len(constants.offsets) > 1:
        yield from in_range(
            "constant_segment.segment_index", constants.segment_index, program.segments, "segments"
        )
        if program.constant_buffer:
            yield Problem("constant_buffer", "must be empty when `constant_segment` holds the constants")


def _named_data(program: s.Program) -> Problems:
    if not is_absent(program.named_data):
        yield from present(program, "segments")
    for number, entry in enumerate(program.named_data):
        place = f"named_data[{number}]"
        yield from under(place, needed_name(entry, "key"))
        yield from in_range(f"{place}.segment_index", entry.segment_index, program.segments, "segments")
