"""These checks tell whether several programs can be joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyschema.errors import Error
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import KeyUse
from pyschema.executorch.program.metadata import is_metadata
from pyschema.executorch.program.methods import values_of
from pyschema.executorch.program.place import HASHED_KEY
from pyschema.executorch.program.tensors import external_names
from pyschema.schema import ExecutionPlan, Tensor
from pyschema.support.mapping import same_bytes
from pyschema.support.wording import listed

_NAMES_SHOWN = 20


def repeated_metadata(pte: ProgramFile, others: Sequence[ProgramFile]) -> set[str | None]:
    """Name the metadata methods of `pte` that return the same as a namesake in another program."""
    own = {plan.name: plan for plan in pte.program.execution_plan if is_metadata(plan)}
    return {
        plan.name
        for other in others
        for plan in other.program.execution_plan
        if plan.name in own and is_metadata(plan) and _result(other, plan) == _result(pte, own[plan.name])
    }


def _result(pte: ProgramFile, plan: ExecutionPlan) -> list[object]:
    """List what a metadata method returns, for comparing. A tensor without its bytes equals no other."""
    result: list[object] = [plan.outputs]
    for value in values_of(plan):
        if isinstance(value, Tensor):
            data = pte.bytes_at_hand(value)
            result += [TensorLayout.of(value), object() if data is None else data]
        else:
            result.append(repr(value))  # Unlike ==, this tells -0.0 from 0.0, and finds NaN equal to NaN.
    return result


def refuse_clashes(programs: Sequence[ProgramFile]) -> None:
    """Raise one `Error` for all names that two methods have, and all keys that may have two meanings."""
    clashes = defaultdict(list)
    for fault, name in (*_name_clashes(programs), *_key_clashes(programs)):
        clashes[fault].append(repr(name))
    if clashes:
        raise Error("\n".join(f"{fault}: {listed(names, _NAMES_SHOWN)}" for fault, names in clashes.items()))


def _name_clashes(programs: Sequence[ProgramFile]) -> Iterator[tuple[str, str | None]]:
    owners: dict[str | None, ProgramFile] = {}
    for pte in programs:
        for plan in pte.program.execution_plan:
            if (owner := owners.get(plan.name)) is pte:
                yield f"{pte.path} would have two methods of one name", plan.name
            elif owner is not None:
                both = f"{owner.path} and {pte.path}"
                yield f"{both} both have these methods, so drop or rename them", plan.name
            owners[plan.name] = pte


def _key_clashes(programs: Sequence[ProgramFile]) -> Iterator[tuple[str, str | None]]:
    if len(programs) < 2:
        return
    owners: dict[str | None, tuple[ProgramFile, memoryview | None]] = {}
    for pte in programs:
        held = {entry.key: pte.segment(entry.segment_index) for entry in reversed(pte.program.named_data)}
        use = KeyUse(pte)
        hashes = set(filter(HASHED_KEY.fullmatch, use.asked)) - {*external_names(pte.program)}
        for key, data in (held | dict.fromkeys(use.external)).items():
            owner, first = owners.setdefault(key, (pte, data))
            if owner is pte:
                continue
            both = f"{owner.path} and {pte.path}"
            if first is not None and data is not None:
                if not same_bytes(first, data):
                    yield f"{both} have different data under these keys", key
            elif key not in hashes:
                advice = "run `pyschema merge` on each first"
                yield f"{both} both use keys whose data may differ, so {advice}", key
