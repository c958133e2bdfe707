"""Whether a program holds the weights of a checkpoint.

Most of a program's weights have no names, and a backend may lay them out in its own way. So a checkpoint's
tensor that the program does not name is looked for by its values.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from math import prod

import numpy as np

from pyschema.executorch.diff.delegate_graphs import delegate_graph
from pyschema.executorch.diff.method_graph import method_graphs
from pyschema.executorch.diff.scope import MISSING_WEIGHTS, DiffScope
from pyschema.executorch.diff.step_graph import Graph
from pyschema.executorch.diff.weights import StoredWeight, compare_types, compare_weights, value_difference
from pyschema.executorch.dtypes import Array
from pyschema.executorch.memory_trace import state_values
from pyschema.executorch.methods import supplied_state
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.report.delegates import readable_description
from pyschema.executorch.weights.arrangements import arrangements, squeezed
from pyschema.inspection.arrays import change_between
from pyschema.schema import Tensor
from pyschema.wording import counted

_TRAINING_COUNTER = "num_batches_tracked"
"""A batch norm's count of training steps, which the exporter may drop since nothing reads it."""
_SAMPLES = 16
_PACKINGS = (1, 2, 4, 8)
"""How many quantised elements one stored integer may hold."""


def compare_with_checkpoint(
    pte: ProgramFile, checkpoint: Mapping[str, StoredWeight], scope: DiffScope, *, is_program_first: bool
) -> None:
    _Matcher(pte, checkpoint, scope, is_program_first).run()


def _weights_of(pte: ProgramFile) -> list[StoredWeight]:
    """The weights of all methods and delegates, each once."""
    graphs: list[Graph] = []
    for name, method in method_graphs(pte).items():
        graphs.append(method)
        for number, delegate in enumerate(method.plan.delegates):
            if readable_description(pte, delegate).unchecked is None:
                graphs.append(delegate_graph(f"{name}: delegate {number} ({delegate.id})", pte, delegate))
    weights: dict[Hashable, StoredWeight] = {}
    for graph in graphs:
        for parts in graph.weights.values():
            if weight := parts.get("elements"):
                weights.setdefault((weight.place or weight.label, weight.layout), weight)
    return list(weights.values())


def _blank_state(pte: ProgramFile) -> set[Hashable]:
    """The dtype and shape of each tensor of state for which the program stores no first value."""
    forms: set[Hashable] = set()
    for plan in pte.program.execution_plan:
        for index in state_values(plan) | supplied_state(plan).keys():
            tensor = plan.values[index].val
            if isinstance(tensor, Tensor) and storage_of(tensor) in (Storage.PLANNED, Storage.RUNTIME):
                forms.add((tensor.scalar_type, tuple(tensor.sizes)))
    return forms


def _size(weight: StoredWeight) -> int:
    return prod(weight.layout.sizes) if weight.layout else 0


def _sample(array: Array) -> Array:
    positions = np.arange(_SAMPLES) * (array.size - 1) // (_SAMPLES - 1)
    with np.errstate(all="ignore"):
        return np.nan_to_num(array.flat[positions].astype(np.complex128)) + 0  # Adding 0 turns -0.0 into 0.0.


class _ByValue:
    """Weights of one size, found by a few of their elements so that not every pair has to be read."""

    def __init__(self, weights: list[StoredWeight]) -> None:
        self.weights = weights
        self.shapes = {weight.array().shape for weight in weights}
        self.samples = np.array([_sample(weight.array()) for weight in weights])
        self.exact: dict[bytes, list[StoredWeight]] = defaultdict(list)
        for weight, sample in zip(weights, self.samples, strict=True):
            self.exact[sample.tobytes()].append(weight)

    def like(self, array: Array, scope: DiffScope) -> list[StoredWeight]:
        sample = _sample(array)
        if not any(scope.tolerance):
            return self.exact.get(sample.tobytes(), [])
        absolute, relative = scope.tolerance
        with np.errstate(all="ignore"):
            limit = absolute + relative * np.maximum(np.abs(self.samples), np.abs(sample))
            is_near = (np.abs(self.samples - sample) <= limit).all(axis=1)
        return [self.weights[at] for at in np.flatnonzero(is_near)]


class _Matcher:
    def __init__(
        self,
        pte: ProgramFile,
        checkpoint: Mapping[str, StoredWeight],
        scope: DiffScope,
        is_program_first: bool,
    ) -> None:
        self.pte = pte
        self.checkpoint = checkpoint
        self.scope = scope
        self.found = scope.found
        self.step = 1 if is_program_first else -1
        """Puts a pair of the program's and the checkpoint's into the order of the command line."""
        self.weights = _weights_of(pte)
        self.is_opaque = any(readable_description(pte, each).unchecked for _, each in pte.delegates())
        self.spare = {id(each): each for each in self.weights if each.name not in checkpoint}
        """The program's weights that have no counterpart yet."""
        by_size = defaultdict(list)
        for weight in self.spare.values():
            if weight.is_numeric and weight.data is not None and _size(weight) and not weight.is_int4:
                by_size[_size(weight)].append(weight)
        self.by_size = {size: _ByValue(weights) for size, weights in by_size.items()}

    def run(self) -> None:
        named = set()
        for weight in self.weights:
            if weight.name is not None and weight.name in self.checkpoint:
                named.add(weight.name)
                sides = (weight._replace(label=weight.name), self.checkpoint[weight.name])[:: self.step]
                compare_types(sides[0], sides[1], self.scope, with_order=False)
                compare_weights(sides[0], sides[1], self.scope)
        found_by_value, missing = 0, []
        for key, tensor in self.checkpoint.items():
            is_found = self._claim_equals(tensor)  # A named tensor too may have a copy inside a delegate.
            if key not in named and (is_found or not key.endswith(_TRAINING_COUNTER)):
                found_by_value += is_found
                missing += [] if is_found else [tensor]
        self._explain(self._without_caches(missing))
        if found_by_value:
            tensors = counted(found_by_value, "tensor")
            self.found.note(f"{tensors} found by value, not by name, which does not show what uses each")

    def _claim_equals(self, tensor: StoredWeight) -> bool:
        equals = list(self._equals(tensor))
        for weight in equals:
            self.spare.pop(id(weight), None)
        if equals and not any(weight.array().dtype == tensor.array().dtype for weight in equals):
            old, new = (equals[0], tensor)[:: self.step]
            self.found.add(tensor.label, f"{old} -> {new}")
        return bool(equals)

    def _equals(self, tensor: StoredWeight) -> Iterator[StoredWeight]:
        if not tensor.is_numeric:
            return
        if not _size(tensor):
            yield from (
                each for each in self.weights if each.layout == tensor.layout and each.data is not None
            )
        if (candidates := self.by_size.get(_size(tensor))) is None:
            return
        array = tensor.array()
        for arrangement in arrangements(array.shape, candidates.shapes):
            arranged = arrangement.apply(array)
            for weight in candidates.like(arranged, self.scope):
                stored = weight.array()
                if arrangement.is_plain or squeezed(stored.shape) == squeezed(arrangement.result):
                    old, new = (stored.reshape(arranged.shape), arranged)[:: self.step]
                    if change_between(old, new, self.scope.tolerance) is None:
                        yield weight

    def _without_caches(self, missing: list[StoredWeight]) -> list[StoredWeight]:
        """Leave out a KV cache that the checkpoint holds as zeros, since the program does not store it."""
        blank = _blank_state(self.pte) if missing else set()
        caches = {
            tensor.label
            for tensor in missing
            if tensor.is_numeric and tensor.layout and tensor.layout[:2] in blank and not tensor.array().any()
        }
        if caches:
            count = counted(len(caches), "tensor")
            self.found.note(
                f"left out: {count} of zeros that the program has as state, such as {min(caches)}"
            )
        return [tensor for tensor in missing if tensor.label not in caches]

    def _explain(self, missing: list[StoredWeight]) -> None:
        """Report the checkpoint's tensors that were not found, and the program's that are left over."""
        spare: dict[int, list[StoredWeight]] = defaultdict(list)
        for weight in self.spare.values():
            spare[_size(weight)].append(weight)
        sizes = Counter(map(_size, missing))
        # Where the program has too few weights left for a batch norm's, it was folded into the layer before.
        variances = [_size(tensor) for tensor in missing if tensor.label.endswith("running_var")]
        fused = {size for size in variances if len(spare[size]) < sizes[size]}
        accounted = set()
        for tensor in missing:
            size = _size(tensor)
            packed = [size // count for count in _PACKINGS if size % count == 0]
            accounted.add(size)
            if any(weight.data is None for weight in spare[size]):
                option = "--data-a" if self.step == 1 else "--data-b"
                self._gap(tensor, f"the program may have it in a data file; give that with {option}")
            elif _is_float(tensor) and any(_is_integer(each) for length in packed for each in spare[length]):
                accounted.update(packed)
                self._gap(tensor, "the program may have it quantised; compare an unquantised export")
            elif tensor.layout and tensor.layout.sizes and tensor.layout.sizes[0] in fused:
                self._gap(
                    tensor, "the exporter may have fused it with a batch norm; compare a portable export"
                )
            elif self.is_opaque:
                self._gap(tensor, "it may be in a delegate that cannot be read; compare a portable export")
            else:
                self._report_missing(tensor, spare[size], is_alone=sizes[size] == 1)
        others = [weight for size, weights in spare.items() if size not in accounted for weight in weights]
        for weight in others:
            if weight.is_parameter:
                self.found.add(weight.label, f"only in the program ({weight})")
        if constants := [weight for weight in others if not weight.is_parameter]:
            first, count = constants[0], counted(len(constants), "constant")
            self.found.note(f"left out: {count} not marked as trained, such as {first.label} ({first})")

    def _gap(self, tensor: StoredWeight, reason: str) -> None:
        self.scope.cannot_compare(MISSING_WEIGHTS, tensor.label, reason)

    def _report_missing(self, tensor: StoredWeight, rivals: list[StoredWeight], is_alone: bool) -> None:
        if not rivals:
            self.found.add(tensor.label, f"only in the checkpoint ({tensor})")
            return
        detail = f"no weight of the program has these values ({tensor})"
        old, new = (rivals[0], tensor)[:: self.step]
        if is_alone and len(rivals) == 1 and (outcome := value_difference(old, new, self.scope.tolerance)):
            detail = f"{outcome[0]}, against the one weight of its size that is left, {rivals[0].label}"
            self.found.add(tensor.label, detail, outcome[1])
        else:
            self.found.add(tensor.label, detail)


def _is_integer(weight: StoredWeight) -> bool:
    return weight.is_quantized or (weight.is_numeric and weight.data is not None and not _is_float(weight))


def _is_float(weight: StoredWeight) -> bool:
    return weight.is_numeric and weight.array().dtype.kind not in "biu"
