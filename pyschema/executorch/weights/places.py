"""Every place where a program or a data file stores a tensor, whether a kernel or a delegate reads it."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyschema.errors import Error
from pyschema.executorch.backends.description import DelegateOperator, DelegateTensor
from pyschema.executorch.contents import Content, Entry, size_of
from pyschema.executorch.dtypes import ITEM_SIZES, Array
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.methods import instructions_of, item_at, planned_offset
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.tensor_names import EmbeddedTensor, embedded_weights
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of
from pyschema.files import StrPath
from pyschema.schema import BackendDelegate, DelegateCall, ExecutionPlan, KernelCall, Tensor

# The positions of a layer's parameters among the arguments of its ATen operator.
_LAYERS = {
    "linear": {1: "weight", 2: "bias"},
    "addmm": {0: "bias", 2: "weight"},
    "convolution": {1: "weight", 2: "bias"},
    "conv_with_clamp": {1: "weight", 2: "bias"},
    "embedding": {0: "weight"},
    "native_layer_norm": {2: "weight", 3: "bias"},
    "native_group_norm": {1: "weight", 2: "bias"},
    "_native_batch_norm_legit_no_training": {1: "weight", 2: "bias", 3: "running_mean", 4: "running_var"},
}
_XNNPACK_ROLES = {"filter": "weight", "bias": "bias"}
_COPIES = ("permute_copy", "t_copy", "transpose_copy", "expand_copy", "view_copy", "executorch_prim::et_view")
# How XNNPACK and Vulkan name a weight or its scales. A data file alone has no other sign of them.
HASHED_KEY = re.compile("(scale_)?[0-9a-f]{64}")
# What `split` and the exporter call a constant that has no name in the model.
_MADE_UP = re.compile(r".*\.value_\d+(\.\d+)?|_(prop_|lifted_)?tensor_constant\d+|_frozen_param\d+")
_LITERAL = re.compile(r"_(lifted_)?tensor_constant\d+")


@dataclass(eq=False, slots=True)
class TensorPlace:
    """One tensor of one method or delegate, or a key that the program is not known to use."""

    label: str
    """How messages refer to this place."""
    key: str | None
    """The key under which it is stored, or would be after `split`. None for bytes inside a payload."""
    layout: TensorLayout | None
    """None if only its bytes are known."""
    data: Content | None
    """None if it is in a data file that was not given."""
    name: str | None = None
    """The name that the program gives it, which for most is none."""
    method: int | None = None
    tensor: Tensor | None = None
    delegate: BackendDelegate | None = None
    weight: DelegateTensor | None = None
    scales: Array | None = None
    """The scale of each channel or group, if a delegate has them and they are at hand."""
    is_factor: bool = False
    """Whether a kernel multiplies by it as it is. A linear layer's weight is transposed first."""
    layers: list[tuple[str, dict[str, TensorPlace]]] = field(default_factory=list, repr=False)
    """For each layer that it is a parameter of, its role there and all of the layer's parameters by role."""
    feeds: list[TensorPlace] = field(default_factory=list, repr=False)
    """The weights of the linear layers whose input is the output of this weight's layer."""

    @property
    def is_readable(self) -> bool:
        """Whether its layout is known and all of its bytes are at hand."""
        return self.layout is not None and self.data is not None and size_of(self.data) >= self.layout.nbytes

    @property
    def is_packed(self) -> bool:
        """Whether it belongs to a delegate, or may do so."""
        return self.delegate is not None or self.layout is None

    def array(self) -> Array | None:
        if self.layout is None or self.data is None:
            return None
        return Entry(self.layout, self.data).array()

    def beside(self, own_role: str, role: str) -> list[TensorPlace]:
        """The parameter with `role` of each layer in which this one has `own_role`."""
        return [layer[role] for own, layer in self.layers if own == own_role and role in layer]


def is_made_up(name: str | None) -> bool:
    return name is None or _MADE_UP.fullmatch(name) is not None


def is_literal(name: str | None) -> bool:
    """Whether the exporter gives this name to a tensor in the model's code, which no checkpoint has."""
    return _LITERAL.fullmatch(name or "") is not None


def places_of(pte: ProgramFile, weights: Sequence[EmbeddedTensor] | None = None) -> list[TensorPlace]:
    """The places of a program and of its data files. `weights` are its `embedded_weights`, if at hand."""
    weights = embedded_weights(pte) if weights is None else weights
    embedded = {id(tensor): weight for weight in weights for tensor in weight.tensors}
    places: list[TensorPlace] = []
    used: set[str] = set()
    for method, plan in enumerate(pte.program.execution_plan):
        by_value = dict(_kernel_places(pte, method, embedded))
        _find_kernel_layers(plan, by_value)
        places += by_value.values()
        for number, delegate in enumerate(plan.delegates):
            places += _delegate_places(pte, method, number)
            used.update(pte.describe_delegate(delegate).keys)
    used.update(place.key for place in places if place.key)
    rest = {key: pte.named_data.get_entry(key) for key in pte.named_data if key not in used}
    return places + places_in(rest)


def places_in(entries: Mapping[str, Entry]) -> list[TensorPlace]:
    """A place for each key of a data file."""
    return [
        TensorPlace(repr(key), key, layout, content, layout and key)
        for key, (layout, content, _) in entries.items()
        if layout is None or layout.scalar_type in ITEM_SIZES
    ]


def neighbours_of(data: StrPath, keys: Container[str]) -> list[TensorPlace]:
    """The unnamed tensors that lie outside a data file, of the programs in its folder that use its `keys`."""
    found: list[TensorPlace] = []
    for path in sorted(filter(Path.is_file, Path(data).parent.glob("*.[pP][tT][eE]"))):
        with suppress(Error, OSError):  # A file that cannot be read is no user of the data.
            pte = open_to_rewrite(path)
            if any(key in keys for key in pte.needed_keys()):
                found += (
                    replace(place, label=f"{place.label} of {path}")
                    for place in places_of(pte)
                    if is_made_up(place.name) and (place.data is not None or (place.key or "") not in keys)
                )
    return found


def _kernel_places(
    pte: ProgramFile, method: int, embedded: Mapping[int, EmbeddedTensor]
) -> Iterator[tuple[int, TensorPlace]]:
    """The stored tensors among a method's values, after their numbers."""
    for index, value in enumerate(pte.program.execution_plan[method].values):
        if not isinstance(tensor := value.val, Tensor):
            continue
        name = name_of(tensor)
        if weight := embedded.get(id(tensor)):
            yield (
                index,
                TensorPlace(repr(weight.name), weight.name, weight.layout, weight.data, name, method, tensor),
            )
        elif name and storage_of(tensor) in EXTERNAL and tensor.scalar_type in ITEM_SIZES:
            data = pte.tensor_bytes(tensor) if name in pte.data else None
            yield index, TensorPlace(repr(name), name, TensorLayout.of(tensor), data, name, method, tensor)


def _find_kernel_layers(plan: ExecutionPlan, by_value: Mapping[int, TensorPlace]) -> None:
    """Follow each weight to its layer. A linear one is transposed first, and its bias may be added later."""
    # A view is another value in the same memory, so planned tensors are followed by their addresses.
    addresses = {
        index: (info.memory_id, planned_offset(info))
        for index, value in enumerate(plan.values)
        if isinstance(value.val, Tensor) and (info := value.val.allocation_info) and index not in by_value
    }
    copies: dict[object, TensorPlace] = {}
    products: dict[object, TensorPlace] = {}

    def parameter(index: int) -> TensorPlace | None:
        return by_value.get(index) or copies.get(addresses.get(index, index))

    for call in instructions_of(plan):
        if not isinstance(call, KernelCall | DelegateCall) or len(call.args) < 2:
            continue
        operator = item_at(plan.operators, call.op_index) if isinstance(call, KernelCall) else None
        name = ((operator and operator.name) or "").removeprefix("aten::")
        first, second, result = call.args[0], call.args[1], call.args[-1]
        copied, product, written = None, None, [result]
        for index in call.args[1:3] if name in ("mm", "addmm") else ():
            if index in by_value:
                by_value[index].is_factor = True
        if name in _COPIES:
            copied, product = parameter(first), products.get(addresses.get(first, first))
        elif name in ("mm", "bmm"):
            product = parameter(second)
            if product and (before := products.get(addresses.get(first, first))):
                before.feeds.append(product)
        elif name == "add" and (weight := products.get(addresses.get(first, first))):
            _add_layer({"weight": weight, "bias": by_value.get(second)})
        elif name in _LAYERS:
            _add_layer(
                {role: parameter(call.args[at]) for at, role in _LAYERS[name].items() if at < len(call.args)}
            )
        else:
            written = call.args
        for held, place in ((copies, copied), (products, product)):
            for index in written:
                held.pop(addresses.get(index, index), None)
            if place is not None:
                held[addresses.get(result, result)] = place


def _delegate_places(pte: ProgramFile, method: int, number: int) -> list[TensorPlace]:
    plan = pte.program.execution_plan[method]
    delegate = plan.delegates[number]
    description = pte.describe_delegate(delegate)
    by_constant: dict[int | None, TensorPlace] = {}
    by_id: dict[int, TensorPlace] = {}
    for weight in description.weights:
        assert weight.data is not None
        if weight.data.number not in by_constant:
            label = f"{weight} in delegate {number} of {plan.name}"
            data, scales = pte.delegate_bytes(weight.data), _scales(pte, weight)
            by_constant[weight.data.number] = TensorPlace(
                label, weight.data.key, weight.layout, data, None, method, None, delegate, weight, scales
            )
        by_id[weight.id] = by_constant[weight.data.number]
    for operator in description.operators:
        # Vulkan names its operators like "aten.linear.default".
        positions = _LAYERS.get(operator.name.partition(".")[2].partition(".")[0], {})
        roles = {f"args[{at}]": role for at, role in positions.items()} or _XNNPACK_ROLES
        _add_layer({role: by_id.get(operator.tensors.get(operand, -1)) for operand, role in roles.items()})
    _find_chains(description.operators, by_id)
    return list(by_constant.values())


def _find_chains(operators: Sequence[DelegateOperator], by_id: Mapping[int, TensorPlace]) -> None:
    """Note which of XNNPACK's layers takes the output of which."""
    products: dict[int | None, TensorPlace] = {}
    for operator in operators:
        ids = operator.tensors
        if "output" in ids and (weight := by_id.get(ids.get("filter", -1))):
            if before := products.get(ids.get("input1")):
                before.feeds.append(weight)
            products[ids["output"]] = weight


def _scales(pte: ProgramFile, weight: DelegateTensor) -> Array | None:
    if not (weight.quantization and weight.quantization.scales):
        return None
    data, layout = pte.delegate_bytes(weight.quantization.scales), weight.quantization.scales_layout
    return layout.array(data) if data and layout and 0 < layout.nbytes <= len(data) else None


def _add_layer(operands: Mapping[str, TensorPlace | None]) -> None:
    layer = {role: place for role, place in operands.items() if place is not None}
    for role, place in layer.items():
        place.layers.append((role, layer))
