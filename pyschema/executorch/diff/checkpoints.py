"""Whether a program holds the weights of a checkpoint.

Most of a program's weights have no names, and a backend may lay them out in its own way. So a checkpoint's
tensor that the program does not name is looked for by its values.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress

from pyschema.errors import DecodeError
from pyschema.executorch.diff.delegate_graphs import DelegateGraph
from pyschema.executorch.diff.method_graph import method_graphs
from pyschema.executorch.diff.mixed_layers import mixed_layers
from pyschema.executorch.diff.scope import MISSING_WEIGHTS, DiffScope
from pyschema.executorch.diff.value_search import ValueSearch, element_count
from pyschema.executorch.diff.weights import (
    StoredWeight,
    compare_types,
    compare_weights,
    value_difference,
    weight_by_key,
)
from pyschema.executorch.memory_trace import state_values
from pyschema.executorch.methods import supplied_state
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.report.delegates import readable_description
from pyschema.executorch.weights.derivation import TRAINING_COUNTER, Derivations
from pyschema.executorch.weights.places import TensorPlace, places_of
from pyschema.executorch.weights.rounding import was_float16
from pyschema.inspection.tolerance import Tolerance
from pyschema.schema import Tensor
from pyschema.wording import counted

_PACKINGS = (1, 2, 4, 8)
"""How many quantised elements one stored integer may hold."""
_OPAQUE = "it may be in a delegate that cannot be read; compare a portable export"
_FUSED = "the exporter may have fused it with a batch norm; compare a portable export"
_CONTRADICTED = "the program's fused or quantised layer does not follow from this tensor and those beside it"


def compare_with_checkpoint(
    pte: ProgramFile, checkpoint: Mapping[str, StoredWeight], scope: DiffScope, *, is_program_first: bool
) -> None:
    _Matcher(pte, checkpoint, scope, is_program_first).run()


def _weights_of(pte: ProgramFile) -> tuple[list[StoredWeight], dict[int, list[TensorPlace]]]:
    """The weights of all methods and delegates, each once, and by the id of each the places that use it."""
    known: dict[Hashable, TensorPlace] = {}
    with suppress(DecodeError):  # With a damaged payload, the weights are compared without their layers.
        known = {
            (id(place.delegate or place.tensor), place.weight and place.weight.id): place
            for place in places_of(pte)
        }
    uses: list[tuple[StoredWeight, TensorPlace | None]] = []
    for name, method in method_graphs(pte).items():
        for index, parts in method.weights.items():
            uses.append((parts["elements"], known.get((id(method.plan.values[index].val), None))))
        for number, delegate in enumerate(method.plan.delegates):
            if readable_description(pte, delegate).unchecked is None:
                graph = DelegateGraph(f"{name}: delegate {number} ({delegate.id})", pte, delegate)
                for position, parts in graph.weights.items():
                    place = known.get((id(delegate), graph.outline.tensors[position].id))
                    uses += ((each, None if each.is_scale else place) for each in parts.values())
    weights: dict[Hashable, StoredWeight] = {}
    places: dict[int, list[TensorPlace]] = defaultdict(list)
    for weight, place in uses:
        first = weights.setdefault((weight.place or weight.label, weight.layout), weight)
        if place:
            places[id(first)].append(place)
    return list(weights.values()), places


def _blank_state(pte: ProgramFile) -> set[Hashable]:
    """The dtype and shape of each tensor of state for which the program stores no first value."""
    forms: set[Hashable] = set()
    for plan in pte.program.execution_plan:
        for index in state_values(plan) | supplied_state(plan).keys():
            tensor = plan.values[index].val
            if isinstance(tensor, Tensor) and storage_of(tensor) in (Storage.PLANNED, Storage.RUNTIME):
                forms.add((tensor.scalar_type, tuple(tensor.sizes)))
    return forms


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
        stored, self.places = _weights_of(pte)
        self.weights = [each for each in stored if not each.is_scale]
        self.packed: dict[Hashable, list[StoredWeight]] = defaultdict(list)
        """What a blob may be: the program's weights and scales by their keys, and by their bytes' count."""
        for each in stored:
            self.packed[each.key].append(each)
            if each.name is None and each.data is not None:
                self.packed[len(each.data)].append(each)
        self.is_opaque = any(readable_description(pte, each).unchecked for _, each in pte.delegates())
        self.spare = {id(each): each for each in self.weights if each.name not in checkpoint}
        """The program's weights that have no counterpart yet."""
        self.search = ValueSearch(self.spare.values(), scope.tolerance, self.step)
        self.keys_at: dict[TensorPlace, list[str]] = defaultdict(list)
        """The checkpoint's tensors whose values each place has."""
        self.named = {each.name for each in self.weights if each.name and each.name in checkpoint}
        self.left_out: set[str] = set()

    def run(self) -> None:
        self._compare_named()
        named, by_value, missing = set(self.named), set(), []
        for key, tensor in self.checkpoint.items():
            if key.endswith(TRAINING_COUNTER):
                self._claim_equals(tensor)
            elif tensor.layout is None and key not in named:
                if self._compare_blob(tensor):
                    named.add(key)
            # A named tensor too may have a copy inside a delegate.
            elif self._claim_equals(tensor):
                by_value.add(key)
            elif key not in named:
                missing.append(tensor)
        for key, other in mixed_layers(self.keys_at, self.checkpoint):
            self.found.add(key, f"the program has its values in another role or layer, beside {other}")
        missing = self._without_caches(missing)
        derived = self._derivations(named | by_value)
        by_value |= self._claim_fused(derived)
        self._explain([each for each in missing if each.label not in by_value], derived)
        if by_value := by_value - named - self.left_out:
            tensors = counted(len(by_value), "tensor")
            self.found.note(f"{tensors} found by value, not by name, which does not show what uses each")
        compared = [key for key in named - self.left_out if not key.endswith(TRAINING_COUNTER)]
        self.scope.state_extent(len(compared), len(by_value), len(self.left_out))

    def _compare_named(self) -> None:
        for weight in self.weights:
            if weight.name is not None and weight.name in self.checkpoint:
                sides = (weight._replace(label=weight.name), self.checkpoint[weight.name])[:: self.step]
                compare_types(sides[0], sides[1], self.scope, with_order=False)
                compare_weights(sides[0], sides[1], self.scope)
                if weight.data is None:
                    self.left_out.add(weight.name)

    def _compare_blob(self, blob: StoredWeight) -> bool:
        """Compare a data file's blob with what the program has under its key, or else with its equals."""
        assert blob.data is not None
        key = blob.label
        if key in self.pte.named_data:
            old, new = (weight_by_key(self.pte.named_data, key), blob)[:: self.step]
            compare_weights(old, new, self.scope)
            equals = self.packed[key]
        elif equals := self.packed[key]:
            self._gap(blob, self._not_at_hand())
        else:
            equals = [each for each in self.packed[len(blob.data)] if self._has_bytes(each, blob)]
            if not equals and self.is_opaque:
                self._gap(blob, _OPAQUE)
            elif not equals:
                self.found.add(key, f"no weight of the program has these values ({blob})")
        for weight in equals:
            self.spare.pop(id(weight), None)
        return bool(equals) or key in self.pte.named_data

    def _has_bytes(self, weight: StoredWeight, blob: StoredWeight) -> bool:
        if not any(self.scope.tolerance) and weight.sample() != weight._replace(data=blob.data).sample():
            return False
        old, new = (weight, weight._replace(data=blob.data))[:: self.step]
        return value_difference(old, new, self.scope.tolerance) is None

    def _claim_equals(self, tensor: StoredWeight) -> bool:
        equals = list(self.search.equals(tensor))
        for weight, _ in equals:
            self.spare.pop(id(weight), None)
            for place in self.places[id(weight)]:
                self.keys_at[place].append(tensor.label)
        if not equals:
            return False
        if not any(weight.array().dtype == tensor.array().dtype for weight, _ in equals):
            old, new = (equals[0][0], tensor)[:: self.step]
            self.found.add(tensor.label, f"{old} -> {new}")
        if tensor.array().ndim == 2 and not any(order.is_plain for _, order in equals):
            self._report_transposed(tensor, [weight for weight, _ in equals])
        return True

    def _report_transposed(self, tensor: StoredWeight, weights: list[StoredWeight]) -> None:
        """A matrix is stored transposed only if the exporter folded that step into a constant."""
        if any(each.name == tensor.label for each in self.weights):
            return
        places = [place for weight in weights for place in self.places[id(weight)]]
        if any(place.tensor and place.tensor.requires_grad for place in places):
            self.found.add(tensor.label, f"the program has it transposed, as {weights[0].label}")
        elif not any(place.is_factor for place in places):
            reason = "the program has it only transposed; if the exporter did that, compare a portable export"
            self._gap(tensor, reason)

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

    def _derivations(self, found: set[str]) -> Derivations:
        return Derivations(
            [place for places in self.places.values() for place in places],
            [place for number in self.spare for place in self.places[number]],
            {key: each.array() for key, each in self.checkpoint.items() if each.is_numeric},
            found,
        )

    def _claim_fused(self, derived: Derivations) -> set[str]:
        """The keys from which fusing gives the program's floats. Narrower types would prove too little."""
        exact = {
            key: places
            for key, places in derived.recomputed.confirmed.items()
            if self.checkpoint[key].array().itemsize >= 4
            and all(place.layout and place.layout.dtype.name == "float32" for place in places)
            and not any(map(was_float16, places))
            and derived.recomputed.unfused.keys().isdisjoint(places)
        }
        claimed = {place for places in exact.values() for place in places}
        self.spare = {at: each for at, each in self.spare.items() if claimed.isdisjoint(self.places[at])}
        return set(exact)

    def _explain(self, missing: list[StoredWeight], derived: Derivations) -> None:
        """Report the checkpoint's tensors that were not found, and the program's that are left over."""
        spare: dict[int, list[StoredWeight]] = defaultdict(list)
        for weight in self.spare.values():
            spare[element_count(weight)].append(weight)
        sizes = Counter(element_count(each) for each in missing if each.label not in derived.fused_keys)
        absent = {size for size in spare if any(each.data is None for each in spare[size])}
        integers = {size for size in spare if any(map(_is_integer, spare[size]))}
        fused = {number for number in self.spare if not derived.fused.isdisjoint(self.places[number])}
        rivals = {size: [each for each in spare[size] if id(each) not in fused] for size in spare}
        accounted = set()
        for tensor in missing:
            size = element_count(tensor)
            packed = [size // count for count in _PACKINGS if size % count == 0]
            accounted.add(size)
            if size in absent:
                self._gap(tensor, self._not_at_hand())
            elif tensor.label in derived.recomputed.contradicted and not any(self.scope.tolerance):
                accounted.update(packed)
                self.found.add(tensor.label, _CONTRADICTED)
            elif _is_float(tensor) and integers.intersection(packed):
                accounted.update(packed)
                self._gap(tensor, "the program may have it quantised; compare an unquantised export")
            elif tensor.label in derived.fused_keys:
                self._gap(tensor, _FUSED)
            elif self.is_opaque:
                self._gap(tensor, _OPAQUE)
            elif rivals.get(size) or not self._is_tied(tensor):
                self._report_missing(tensor, rivals.get(size, []), is_alone=sizes[size] == 1)
        self._report_spare([each for size in spare if size not in accounted for each in spare[size]], derived)

    def _report_spare(self, weights: list[StoredWeight], derived: Derivations) -> None:
        # A data file has a delegate's weights as blobs, and its program may keep any of the others.
        is_a_part = any(each.layout is None for each in self.checkpoint.values())
        constants = []
        for weight in weights:
            places = self.places[id(weight)]
            if keys := [derived.quantized[place] for place in places if place in derived.quantized]:
                self._gap(weight, f"it seems to be {keys[0]}, quantised; compare an unquantised export")
            elif not derived.fused.isdisjoint(places):
                self._gap(weight, _FUSED)
            elif not weight.is_parameter:
                constants.append(weight)
            elif is_a_part:
                self._gap(
                    weight, "the data file lacks it, but its own program may have it; compare with that"
                )
            else:
                self.found.add(weight.label, f"only in the program ({weight})")
        if constants:
            first, count = constants[0], counted(len(constants), "constant")
            self.found.note(f"left out: {count} not marked as trained, such as {first.label} ({first})")

    def _is_tied(self, tensor: StoredWeight) -> bool:
        """Whether a tensor equals one that the program names. Of tied keys, an exporter keeps only one."""
        return any(
            value_difference(twin, tensor, Tolerance(0, 0)) is None
            for name in self.named
            if (twin := self.checkpoint[name]).layout == tensor.layout
        )

    def _not_at_hand(self) -> str:
        option = "--data-a" if self.step == 1 else "--data-b"
        if self.pte.data.files:
            return f"the program may have it under a key that its data files lack; add the file with {option}"
        return f"the program may have it in a data file; give that with {option}"

    def _gap(self, tensor: StoredWeight, reason: str) -> None:
        self.left_out.add(tensor.label)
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
