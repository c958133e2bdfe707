"""Each field of a program, of its payloads and of its bundle is changed in turn, and diff must notice.

The fields come from the mirrors' classes, so one that is added to a schema is tried without a change here.
"""

import copy
import dataclasses
import enum
import random
import re
import types
import typing

import numpy as np
import pytest

import pyschema
from pyschema import bundled_program_schema, schema, vulkan_schema, xnnpack_schema
from pyschema.executorch import ProgramFile, diff_files
from pyschema.executorch.backends.payload import join_payload
from pyschema.executorch.backends.vulkan import VULKAN
from pyschema.executorch.backends.xnnpack import XNNPACK
from pyschema.executorch.diff.scope import STORAGE_FIELDS
from tests.support import ROOT
from tests.support.damage import write_unchecked
from tests.support.payloads import delegated
from tests.support.weights import SAMPLES

# Tables that only storage fields lead to.
ALL_STORAGE_FIELDS = STORAGE_FIELDS.union(XNNPACK.fields.storage, VULKAN.fields.storage)
STORAGE_TABLES = {"Buffer", "BackendDelegateInlineData", "DataSegment", "SubsegmentOffsets"}
STORAGE_TABLES |= {"BackendDelegateDataReference", "ConstantDataOffset"}
TRIES_PER_FIELD = 2


def choices(hint):
    """The types that a field may hold, without None and without annotations."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return [choice for each in typing.get_args(hint) for choice in choices(each)]
    return [] if hint is type(None) else [hint]


def fields_of(table):
    """Each field of a table's class that is not a detail of storage, with its full name and its types."""
    hints = typing.get_type_hints(table)
    for field in dataclasses.fields(table):
        if (name := f"{table.__name__}.{field.name}") not in ALL_STORAGE_FIELDS:
            yield field.name, name, choices(hints[field.name])


def made(hint):
    """A value of a type, with something in each of its fields."""
    if dataclasses.is_dataclass(hint):
        return hint(**{field: made(kinds[0]) for field, _, kinds in fields_of(hint)})
    if typing.get_origin(hint) is list:
        return [made(choices(typing.get_args(hint)[0])[0])]
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return next(iter(hint))
    return {str: "text", bytes: b"data", bool: False, int: 0, float: 0.0}[hint]


def members(union):
    return list(map(made, typing.get_args(union)))


def places(table):
    """Each field at any depth, as the table that has it, its name, its full name and its types."""
    for field, name, kinds in fields_of(type(table)):
        yield table, field, name, kinds
        value = getattr(table, field)
        for child in value if isinstance(value, list) else [value]:
            if dataclasses.is_dataclass(child):
                yield from places(child)


def other_values(value, kinds, rng):
    if isinstance(value, list) and value:
        yield value[:-1]
        if not dataclasses.is_dataclass(value[0]):
            at = rng.randrange(len(value))
            yield [*value[:at], next(other_values(value[at], [], rng)), *value[at + 1 :]]
            if value != value[::-1]:
                yield value[::-1]
    elif value is None or isinstance(value, list):
        yield made(kinds[0])
    elif dataclasses.is_dataclass(value):
        yield None
        if others := [kind for kind in kinds if kind is not type(value)]:
            yield made(rng.choice(others))
    elif isinstance(value, enum.Enum):
        yield rng.choice([each for each in type(value) if each != value])
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value ^ 1
    elif isinstance(value, float):
        yield -value
    else:
        yield value[:-1] + (b"~" if isinstance(value, bytes) else "~")


def try_every_field(roots, write, mirror, folder, apart=()):
    """Change the fields of some roots one at a time. `write(number, path)` saves a root as it stands."""
    rng, tried, unnoticed, counts = random.Random(13), set(), [], {"reported": 0, "refused": 0}
    for number, root in enumerate(roots):
        original = write(number, folder / "original")
        assert diff_files(original, original).exit_status == 0
        by_name = {}
        for place in places(root):
            by_name.setdefault(place[2], []).append(place)
        for name in sorted(by_name.keys() - set(apart)):
            for table, field, _, kinds in rng.sample(by_name[name], min(TRIES_PER_FIELD, len(by_name[name]))):
                value = getattr(table, field)
                for other in other_values(value, kinds, rng):
                    setattr(table, field, other)
                    changed = write(number, folder / "changed")
                    try:
                        found = diff_files(*rng.sample([original, changed], 2))
                        counts["reported"] += 1
                        if not found.differences and (name != "NamedData.key" or not found.not_compared):
                            unnoticed.append(f"{name}: {value!r:.60} -> {other!r:.60}")
                    except pyschema.DecodeError:  # The change has left the file unreadable.
                        counts["refused"] += 1
                    tried.add(name)
                setattr(table, field, value)
    assert unnoticed == []
    tables = [
        each for each in vars(mirror).values() if dataclasses.is_dataclass(each) and isinstance(each, type)
    ]
    listed = [each for each in tables if each.__name__ not in STORAGE_TABLES and each.__name__[0] != "_"]
    assert {name for table in listed for _, name, _ in fields_of(table)} - set(apart) <= tried
    assert counts["refused"] < counts["reported"] / 2
    print(mirror.__name__, len(tried), "fields", counts)


def test_fields_of_a_program(tmp_path):
    files = [ProgramFile(SAMPLES / name) for name in ("cond.pte", "mutable_state.pte", "xnnpack_named.pte")]
    plan = files[0].method()
    plan.values += map(schema.EValue, members(schema.KernelTypes))
    plan.chains[0].instructions += map(schema.Instruction, members(schema.InstructionArguments))
    plan.chains[0].stacktrace = [made(schema.FrameList) for _ in plan.chains[0].instructions]
    plan.non_const_buffer_device = [made(schema.NonConstBufferDevice)]
    files[2].method().delegates[0].compile_specs = [made(schema.CompileSpec)]
    for pte in files:  # A name that only one file gives to a stored tensor is a detail of storage.
        for number, value in enumerate(pte.method().values):
            if isinstance(value.val, schema.Tensor):
                value.val.extra_tensor_info = schema.ExtraTensorInfo(0, f"tensor {number}", device_index=1)

    def write(number, path):
        return write_unchecked(files[number], files[number].program, path)

    # Without its last entry of named data, a program is one whose data file is missing.
    try_every_field([pte.program for pte in files], write, schema, tmp_path, ["Program.named_data"])


def payload_writer(backend, samples):
    """The graphs of some programs' delegates, and a function that saves one of them in a program."""
    files = [ProgramFile(SAMPLES / name, [SAMPLES / each for each in data]) for name, *data in samples]
    read = [backend.read(pte.delegate_payload(pte.method().delegates[0])) for pte in files]

    def write(number, path):
        (graph, payload), named = read[number], files[number].named_data
        flatbuffer = graph.to_bytes()
        data = join_payload(backend.magic, flatbuffer, payload.constants)
        return delegated(path, backend.name, data, {key: bytes(named.get_data(key)) for key in named})

    return [graph for graph, _ in read], write


def test_fields_of_an_xnnpack_payload(tmp_path):
    xnn = xnnpack_schema
    graphs, write = payload_writer(XNNPACK, [["xnnpack_named.pte"], ["q8_xnnpack.pte", "q8_xnnpack.ptd"]])
    graphs[0].xnodes += map(xnn.XNode, members(xnn.XNodeUnion))
    grouped = xnn.PerChannelGroupQuant(np.ones(2, "f4"), 0, 2)
    for number, params in enumerate([grouped, xnn.PerTensorQuant(0.5, 1), xnn.PerTokenDynamicQuant(1)], 100):
        tensor = xnn.XNNTensorValue(xnn.XNNDatatype.xnn_datatype_qint8, 2, [2, 2], id_out=number)
        graphs[1].xvalues.append(xnn.XValue(xnn.XNNQuantizedTensorValue(tensor, params)))
    try_every_field(graphs, write, xnn, tmp_path)


def test_fields_of_a_vulkan_payload(tmp_path):
    graphs, write = payload_writer(VULKAN, [["vulkan.pte"]])
    graphs[0].values += map(vulkan_schema.VkValue, members(vulkan_schema.GraphTypes))
    graphs[0].shaders = [made(vulkan_schema.VkBytes)]
    try_every_field(graphs, write, vulkan_schema, tmp_path)


def test_fields_of_a_bundle(tmp_path):
    bundled = bundled_program_schema
    values = list(map(bundled.Value, members(bundled.ValueUnion)))
    values[0].val.sizes, values[0].val.dim_order = [2, 2], [0, 1]
    suite = bundled.BundledMethodTestSuite(
        "forward", [bundled.BundledMethodTestCase(values, copy.deepcopy(values))]
    )
    bundle = bundled.BundledProgram(2, [suite], (SAMPLES / "mutable_state.pte").read_bytes())

    def write(_, path):
        path.write_bytes(bundle.to_bytes())
        return path

    try_every_field([bundle], write, bundled, tmp_path, ["BundledProgram.program"])


@pytest.mark.parametrize("sample", ["mutable_state.pte", "xnnpack_named.pte", "v0_2_xnnpack_inline.pte"])
def test_each_stored_byte_is_compared(tmp_path, sample):
    """What the storage fields lead to is compared in their place."""
    data, pte = (SAMPLES / sample).read_bytes(), ProgramFile(SAMPLES / sample)
    plan, rng = pte.method(), random.Random(13)
    stored = [pte.tensor_bytes(value.val) for value in plan.values if isinstance(value.val, schema.Tensor)]
    stored += [
        pte.delegate_bytes(each.data) for one in plan.delegates for each in pte.describe_delegate(one).weights
    ]
    contents = [bytes(each) for each in stored if each and data.count(each) == 1]
    assert len(contents) >= 2
    for content in contents:
        changed = bytearray(data)
        changed[data.index(content) + rng.randrange(len(content))] ^= 1
        (tmp_path / sample).write_bytes(changed)
        (difference,) = diff_files(SAMPLES / sample, tmp_path / sample).differences
        assert difference.change.changed == 1


def test_the_manual_states_the_list():
    manual = (ROOT / "docs" / "diff.md").read_text("utf-8")
    section = manual.partition("## What is not compared")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([A-Z]\w+\.\w+)`", section)) == ALL_STORAGE_FIELDS
