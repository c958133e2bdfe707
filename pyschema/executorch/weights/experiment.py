"""`map_weights` finds where a program holds its weights by exporting it once more, with random values."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyschema.errors import EncodeError, Error
from pyschema.executorch.diff.programs import compare_programs
from pyschema.executorch.diff.scope import DEBUG_INFO, MEMORY_PLAN, TEST_CASES, WEIGHTS, DiffScope
from pyschema.executorch.format.contents import Entry, same_contents
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.place import Place
from pyschema.executorch.weights.arrangements import Source, extremes, is_float
from pyschema.executorch.weights.fingerprint import fingerprint, is_inert
from pyschema.executorch.weights.holdings import Form
from pyschema.executorch.weights.inventory import arrays_at, places_of, require_data
from pyschema.executorch.weights.key_lists import matching_keys, some_of
from pyschema.executorch.weights.matching import find_sources, holds, is_telling
from pyschema.executorch.weights.random_weights import lent, random_like
from pyschema.executorch.weights.replace import replace_weights
from pyschema.executorch.weights.weight_map import WeightMap, value_digest
from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.support.files import StrPath
from pyschema.support.wording import listed_lines


def map_weights(
    source: StrPath,
    export: Callable[[dict[str, Any]], bytes | ProgramFile],
    state_dict: Mapping[str, Any],
    *,
    keys: str | Iterable[str] = "*",
    data: StrPath | Iterable[StrPath] = (),
) -> WeightMap:
    """Find where a program holds some keys, and prove that nothing else in it depends on them.

    Raises `Error` if one of them goes into something that the exporter computes. It calls `export` once, and
    a second time if the program holds a key that is a single float.

    Args:
        source: The program.
        export: Exports the model as `source` was exported, but with the state dict that it is given. It
            returns the program's bytes, or a `ProgramFile` that was opened with its data files.
        state_dict: The torch tensors or numpy arrays that `source` was exported with.
        keys: Patterns, such as `head.*`, of the keys that are to get new values.
        data: The program's data files.
    """
    real = _tensors_of(state_dict)
    chosen = set(matching_keys(real, keys, "the state dict"))
    groups = [group for group in _by_memory(real) if chosen.intersection(group)]
    drawn = random_like({group[0]: real[group[0]] for group in groups})
    random = {key: drawn[group[0]] for group in groups if group[0] in drawn for key in group}
    with open_to_rewrite(source, data) as pte:  # Any fault in it is found before the long wait.
        require_data(pte)
        data = [file.path for file in pte.data.files]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        _exported(export, state_dict, random) as second,
        open_to_rewrite(source, data) as pte,
    ):
        places = places_of(pte)
        found, tried = _locate(pte, places, second, real, random)
        if not found:
            raise Error(
                f"{pte.path} does not change with the chosen keys; export must load the weights that it is "
                "given, and must not overwrite that file"
            )
        weight_map = WeightMap(
            fingerprint(pte, (place for place in places if place not in found)),
            {key: Form.of(real[key]) for key in random},
            {place.label: sources for place, sources in found.items()},
            tried,
            [group for group in groups if len(group) > 1],
            {key: value_digest(array) for key, array in real.items() if key not in random},
        )
        _prove(weight_map, pte, second, {key: real[key] for key in random}, Path(folder))
    if mirrored := _mirrored_lone_numbers(found, random):
        with _exported(export, state_dict, mirrored) as third, open_to_rewrite(source, data) as pte:
            for label, ends in _locate(pte, places_of(pte), third, real, mirrored)[1].items():
                weight_map.tried[label] = list(extremes(np.array(ends + weight_map.tried[label])))
    return weight_map


def _tensors_of(state_dict: Mapping[str, Any]) -> dict[str, Array]:
    """Return the values that a program could hold. A state dict may have any other object too."""
    if not isinstance(state_dict, Mapping):
        raise Error(f"expected a state dict of tensors by key, got {type(state_dict).__name__}")
    tensors = {}
    for key, value in state_dict.items():
        with suppress(EncodeError):
            if (entry := Entry.of(value)).layout:
                tensors[key] = entry.array()
    return tensors


def _by_memory(arrays: Mapping[str, Array]) -> list[list[str]]:
    """Return the keys of the tensors that have elements, with those that are tied in one group."""
    groups: dict[Hashable, list[str]] = {}
    for key, array in arrays.items():
        if array.size:
            groups.setdefault((array.ctypes.data, Form.of(array), array.strides), []).append(key)
    return list(groups.values())


@contextmanager
def _exported(
    export: Callable[[dict[str, Any]], object], state_dict: Mapping[str, Any], values: Mapping[str, Array]
) -> Iterator[ProgramFile]:
    """Export the model with other values for some keys, and open the result."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with lent(state_dict, values) as weights:
            try:
                exported = export(weights)
            except Exception as error:
                reason = f"export failed with random values, so narrow `keys`; it raised {error!r}"
                raise Error(reason) from error
        with _opened(exported, Path(folder, "second.pte")) as program:
            del exported, weights
            yield program


def _opened(exported: object, path: Path) -> ProgramFile:
    if isinstance(exported, ProgramFile):
        return open_to_rewrite(exported.path, [file.path for file in exported.data.files])
    if not isinstance(exported, bytes | bytearray | memoryview):
        raise Error(f"export must return the program's bytes or a ProgramFile, not {type(exported).__name__}")
    path.write_bytes(exported)
    return open_to_rewrite(path)


def _mirrored_lone_numbers(
    found: Mapping[Place, Sequence[Source]], random: Mapping[str, Array]
) -> dict[str, Array]:
    """Negate the stored keys that are a single float. One value can show a clamp on only one side."""
    stored = {source.key for sources in found.values() for source in sources}
    lone = (key for key in stored if key in random and random[key].size == 1 and is_float(random[key].dtype))
    return {key: np.asarray(-random[key]) for key in lone}


def _locate(
    pte: ProgramFile,
    places: Sequence[Place],
    second: ProgramFile,
    real: Mapping[str, Array],
    random: Mapping[str, Array],
) -> tuple[dict[Place, tuple[Source, ...]], dict[str, list[float]]]:
    """Find the sources and the range of each place that differs between the two exports, or raise `Error`."""
    if not second.data.keys() >= set(second.needed_keys()):
        raise Error("the second export has external weights; return open_program(pte, ptd) from export")
    others = {other.label: other for other in places_of(second)}
    changed = {
        place: other
        for place in places
        if (other := others.get(place.label))
        and other.layout == place.layout
        and not same_contents(place.content, other.content)
    }
    candidates = find_sources(arrays_at(changed.values()), random)
    faults = [f"they seem to go into {place}" for place, other in changed.items() if other not in candidates]
    faults += (f"the program changes in {text}" for text in _differences(pte, second, WEIGHTS))
    if faults:
        stored = {source.key for sources in candidates.values() for source in sources}
        lost = [key for key in random if key not in stored]
        advice = f", for a start by those that are not stored as they are: {some_of(lost)}" if lost else ""
        advice = f", and `keys` can be narrowed{advice}" if len(random) > 1 else ""
        raise Error(
            f"cannot map {pte.path}, since a second export differs in more than the chosen keys:\n"
            f"{listed_lines(faults)}\nEither the exporter computes with those keys{advice}. "
            "Or this export did not make the program, or it gives another result each time"
        )
    found, tried = {}, {}
    for place, other in changed.items():
        values = place.array()
        by_key = {
            source.key: source for source in candidates[other] if holds(values, source, real[source.key])
        }
        if not by_key:
            key = candidates[other][0].key
            raise Error(f"{pte.path} was not exported with this state dict: it has other values for {key!r}")
        found[place] = tuple(by_key.values())
        tried[place.label] = list(extremes(np.array([*extremes(other.array()), *extremes(values)])))
    if found:
        _add_twins(found, places, {key: real[key] for key in random})
    return found, tried


def _add_twins(
    found: dict[Place, tuple[Source, ...]], places: Sequence[Place], real: Mapping[str, Array]
) -> None:
    """Add the keys that seem unused to the places that have their real values.

    Loading a tied key overwrites its twin, and a state dict of copies does not show the tie.
    """
    held = {source.key for sources in found.values() for source in sources}
    unused = {key: array for key, array in real.items() if key not in held and is_telling(array, copies=2)}
    for place, sources in find_sources(arrays_at(places) if unused else {}, unused).items():
        if place not in found:
            raise Error(
                f"{place} has the value of {sources[0].key!r}, but did not change with it; export must load "
                "all the weights that it is given, and `keys` must have all keys that are tied to it"
            )
        found[place] += tuple(sources)


def _prove(
    weight_map: WeightMap, pte: ProgramFile, second: ProgramFile, real: Mapping[str, Array], folder: Path
) -> None:
    """Raise `Error` unless the map turns the second export into the real one."""
    data = [file.path for file in second.data.files]
    output, outputs = folder / "proof.pte", [folder / f"{number}.ptd" for number in range(len(data))]
    replace_weights(second.path, real, output, map=weight_map, data=data, data_output=outputs)
    with open_to_rewrite(output, outputs) as proof:
        if differences := _differences(pte, proof):
            raise Error(
                f"the map of {pte.path} does not give that program back:\n{listed_lines(differences)}"
            )


def _differences(pte: ProgramFile, other: ProgramFile, *ignored: str) -> list[str]:
    scope = DiffScope(Tolerance(), (DEBUG_INFO, MEMORY_PLAN, TEST_CASES, *ignored))
    compare_programs(pte, other, scope)
    unknown = (f"{subject}, which cannot be compared" for subject in scope.found.not_compared)
    # A method of metadata that no export has was added to the program afterwards.
    added = {f"method {plan.name}: removed" for plan in pte.program.execution_plan if is_inert(plan)}
    return [text for text in (*map(str, scope.found.differences), *unknown) if text not in added]
