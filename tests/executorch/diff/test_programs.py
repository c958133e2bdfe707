import shutil

import numpy as np
import pytest

from pyschema import schema
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import (
    ProgramBuilder,
    ProgramFile,
    diff_files,
    merge,
    open_data,
    save_data,
    split,
    upgrade,
)
from pyschema.executorch.backends.payload import KEYED
from pyschema.inspection.diff.differences import comparison_lines
from tests.support import ROOT, corpus_files, load_text
from tests.support.damage import edited, set_field, write_unchecked
from tests.support.payloads import delegated, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES, data_files

MLP = SAMPLES / "mlp.pte"


def lines(*paths, **options):
    return list(map(str, diff_files(*paths, **options).differences))


def layers(path, seeds, external=False):
    """A chain of matrix products, each with the weight that its seed gives."""
    builder = ProgramBuilder()
    forward = builder.method("forward")
    x = forward.input((1, 2))
    for seed in seeds:
        weight = np.random.default_rng(seed).random((2, 2), "f4")
        weight = forward.external(f"w{seed}", weight) if external else weight
        x = forward.call("aten::mm.out", x, weight, out=forward.tensor((1, 2)))
    forward.output(x)
    builder.save(path, **({"data": path.with_suffix(".ptd")} if external else {}))
    return path


def test_swapped_list_members(tmp_path):
    for step in (1, -1):
        builder = ProgramBuilder()
        forward = builder.method("forward")
        inputs = [forward.input((1, 2)), forward.input((1, 2))]
        forward.output(forward.call("aten::cat.out", inputs[::step], 0, out=forward.tensor((2, 2))))
        builder.save(tmp_path / f"{step}.pte")
    assert lines(tmp_path / "1.pte", tmp_path / "-1.pte") == [
        "forward: instruction 0 (aten::cat.out), argument 0, member 0: input 0 -> input 1",
        "forward: instruction 0 (aten::cat.out), argument 0, member 1: input 1 -> input 0",
    ]


@pytest.mark.parametrize("external", [False, True])
def test_swapped_weights(tmp_path, external):
    a, b = layers(tmp_path / "a.pte", [1, 2], external), layers(tmp_path / "b.pte", [2, 1], external)
    assert sum("4 of 4 elements differ" in line for line in lines(a, b)) == 2
    assert bool(lines(a, b, ignore=["weights"])) == external


def test_an_inserted_layer_shows_as_itself(tmp_path):
    seeds = list(range(30))
    a, b = layers(tmp_path / "a.pte", seeds), layers(tmp_path / "b.pte", [*seeds[:10], 99, *seeds[10:]])
    found = lines(a, b, ignore=["memory-plan"])
    assert [line.split(": ")[1] for line in found[:3]] == [
        "calls of aten::mm.out",
        "new instruction 10",
        "instruction 10 (aten::mm.out), argument 0",
    ]
    assert len(found) == 4 and found[3].endswith("added (float32[2, 2])")


def test_a_long_list_is_cut_short_but_counted(tmp_path):
    found = diff_files(layers(tmp_path / "a.pte", [0]), layers(tmp_path / "b.pte", range(51)))
    assert "forward: instructions: 30 more, which --all lists" in comparison_lines(found)
    assert len(comparison_lines(found, everything=True)) == len(found.differences) + 1


def test_overlapping_memory(tmp_path):
    def overlap(program):
        for value in program.execution_plan[0].values:
            if isinstance(value.val, schema.Tensor) and value.val.allocation_info:
                value.val.allocation_info.memory_offset_low = 0

    other = edited(MLP, tmp_path / "m.pte", overlap)
    assert lines(MLP, other)[0].startswith("forward: memory plan: values[4].val.allocation_info")
    assert lines(MLP, other)[1].startswith(
        "forward: value 4: overlaps value 5 while it is still needed, only in"
    )


def test_the_order_of_methods_counts(tmp_path):
    source = SAMPLES / "multi_method.pte"
    other = edited(source, tmp_path / "m.pte", lambda program: program.execution_plan.reverse())
    assert [line.split(":")[0] for line in lines(source, other)] == ["order of methods"]


def test_a_weight_that_methods_share_is_reported_once(tmp_path):
    source = SAMPLES / "multi_method.pte"
    data = bytearray(source.read_bytes())
    pte = ProgramFile(source)
    data[pte.segment_base] ^= 1
    (tmp_path / "m.pte").write_bytes(data)
    assert len(lines(source, tmp_path / "m.pte")) == 1


def test_changed_scales_under_the_same_keys(tmp_path):
    program, stored = SAMPLES / "q8_xnnpack.pte", open_data(SAMPLES / "q8_xnnpack.ptd")
    doubled = {
        key: (np.frombuffer(blob, "f4") * 2).tobytes() if key.startswith("scale_") else blob
        for key, blob in stored.items()
    }
    save_data(tmp_path / "w.ptd", doubled)
    (line,) = lines(program, program, data=([], [tmp_path / "w.ptd"]), atol=0.5)
    assert line.startswith(
        "forward: delegate 0 (XnnpackBackend): scales of filter of operator 1 (FullyConnected)"
    )
    assert diff_files(program, program, data=([], [SAMPLES / "q8_xnnpack_other_scales.ptd"])).exit_status == 2


def test_four_bit_weights_are_compared_by_element(tmp_path):
    def program(name, packed):
        params = xnn.PerChannelQuant([1.0], 0)
        weight = xnn_tensor(1, [1, 4], 1, xnn.XNNDatatype.xnn_datatype_qcint4, params)
        payload = xnn_payload([], [weight], [xnn.ConstantDataOffset(0, 2)], packed)
        return delegated(tmp_path / name, "XnnpackBackend", payload)

    (difference,) = diff_files(program("a.pte", b"\x11\x11"), program("b.pte", b"\x31\x11")).differences
    assert (difference.change.changed, difference.change.elements, difference.change.largest) == (1, 4, 2)


def test_other_keys_differ_even_without_their_data(tmp_path):
    paths = []
    for key in "ab":
        payload = xnn_payload([], [xnn_tensor(1, [1], 1)], [xnn.ConstantDataOffset(KEYED, 4, key)])
        paths.append(delegated(tmp_path / f"{key}.pte", "XnnpackBackend", payload))
    (line,) = lines(*paths, ignore=["missing-weights"])
    assert line.endswith("key a -> b")


def test_another_backends_payload_and_blobs(tmp_path):
    a = delegated(tmp_path / "a.pte", "Other", b"graph", {"blob": b"12"})
    b = delegated(tmp_path / "b.pte", "Other", b"grape", {"blob": b"13", "more": b"4"})
    assert lines(a, b) == [
        "forward: delegate 0 (Other): payload: 1 of 5 bytes differ (unknown backend)",
        "blob: 1 of 2 bytes differ",
        "more: added (a blob of 1 bytes)",
    ]
    lean, other = (delegated(tmp_path / name, "Other", b"graph") for name in ("lean.pte", "other.pte"))
    assert diff_files(a, lean).not_compared == ["blob"]
    save_data(tmp_path / "lean.ptd", {"blob": b"12"})
    assert diff_files(a, lean).exit_status == 0
    assert diff_files(lean, other).exit_status == 2
    save_data(tmp_path / "other.ptd", {"blob": b"22"})
    assert lines(lean, other) == ["blob: 1 of 2 bytes differ"]


@pytest.mark.parametrize("table", ["Tensor", "DataSegment", "Program", "BackendDelegate", "NamedData"])
def test_fields_of_a_newer_schema_are_not_taken_as_equal(tmp_path, table):
    text = (ROOT / "schema" / "program.fbs").read_text("utf-8")
    end = text.index("\n}", text.index(f"table {table} {{"))
    newer = load_text(f"{text[:end]}\nlater: int;{text[end:]}", include=[ROOT / "schema"])
    pte = ProgramFile(SAMPLES / "xnnpack_named.pte")
    program = newer.root.from_bytes(pte.program.to_bytes())
    plan = program.execution_plan[0]
    tables = [program, plan.values[0].val, plan.delegates[0], program.segments[1], program.named_data[0]]
    (place,) = (each for each in tables if type(each).__name__ == table)
    for number in (1, 2):
        place.later = number
        write_unchecked(pte, program, tmp_path / f"{number}.pte")
    a, b = tmp_path / "1.pte", tmp_path / "2.pte"
    assert (diff_files(a, b).exit_status, diff_files(a, b).differences) == (2, [])
    assert diff_files(a, b, ignore=["unknown-fields"]).exit_status == 0
    assert diff_files(a, shutil.copy(a, tmp_path / "copy.pte")).exit_status == 0


def test_a_weight_of_an_unknown_dtype_is_not_compared(tmp_path):
    other = edited(
        MLP, tmp_path / "m.pte", lambda root: set_field(root, "execution_plan.0.values.0.val.scalar_type", 77)
    )
    assert diff_files(other, other).not_compared == ["forward: constant 0"]


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_moving_the_bytes_is_no_difference(path, tmp_path):
    data = data_files(path)
    whole, lean, weights = tmp_path / "whole.pte", tmp_path / "lean.pte", tmp_path / "lean.ptd"
    stays_outside = data if path.name.startswith("trainable") else []
    if data and not stays_outside:
        merge(path, data, whole)
    else:
        upgrade(path, whole)
    found = diff_files(path, whole, data=(data, stays_outside))
    left_out_by_exporter = ["b.weight", "b.bias"] if path.name == "v0_6_tied_external.pte" else []
    assert (found.differences, found.not_compared) == ([], left_out_by_exporter)
    if not data:
        split(whole, lean, weights)
        assert diff_files(path, lean).exit_status == 0
