import shutil

import numpy as np
import pytest

import pyschema
from pyschema import etdump_schema, schema
from pyschema.executorch import diff_files, first_divergence, open_data, open_etdump, save_data
from tests.support.damage import edited, set_field
from tests.support.traces import write_trace
from tests.support.weights import SAMPLES

MLP = SAMPLES / "mlp.pte"


def lines(*paths, **options):
    return list(map(str, diff_files(*paths, **options).differences))


@pytest.mark.parametrize("other", ["mlp_aligned.pte", "mlp_external.pte"])
def test_how_weights_are_stored_is_no_difference(other):
    found = diff_files(MLP, SAMPLES / other)
    assert (found.differences, found.not_compared) == ([], [])


def test_external_weights_are_compared():
    old, new = SAMPLES / "mlp_external.ptd", SAMPLES / "mlp_retrained_external.ptd"
    found = diff_files(MLP, SAMPLES / "mlp_external.pte", data=([], [new]))
    a, b = open_data(old), open_data(new)
    wanted = {key: pytest.approx(np.abs(a[key] - b[key]).max()) for key in a}
    assert {each.subject: each.change.largest for each in found.differences} == wanted


def test_weights_that_are_not_at_hand_are_named(tmp_path):
    alone = shutil.copy(SAMPLES / "mlp_external.pte", tmp_path)
    assert diff_files(MLP, alone).not_compared == ["fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"]


@pytest.mark.parametrize(
    ("field", "value", "line"),
    [
        ("name", "run", "method forward: removed"),
        ("values.4.val.sizes", [1, 4], "forward: input 0: float32[2, 4] -> float32[1, 4]"),
        ("values.5.val.sizes", [8, 4], "forward: value 5: float32[4, 8] -> float32[8, 4]"),
        ("values.6.val", schema.Double(0.5), "forward: value 6: 1 -> 0.5"),
        ("operators.2.name", "aten::tanh", "forward: calls of aten::tanh.out: 0 -> 1"),
        ("values.3.val.data_buffer_idx", 1, "forward: constant 3: float32[3], 3 of 3 elements differ"),
        (
            "chains.0.instructions.1.instr_args.args.1",
            17,
            "forward: instruction 1 (aten::addmm.out), argument 1",
        ),
        (
            "chains.0.instructions.2.instr_args.args.0",
            12,
            "forward: instruction 2 (aten::relu.out), argument 0",
        ),
    ],
)
def test_changes_to_a_program(tmp_path, field, value, line):
    other = edited(
        MLP, tmp_path / "m.pte", lambda program: set_field(program, f"execution_plan.0.{field}", value)
    )
    assert any(found.startswith(line) for found in lines(MLP, other)), lines(MLP, other)


def test_data_files(tmp_path):
    ones = np.ones(2, "f4")
    old = {"same": ones, "gone": ones, "half": ones, "wide": ones, "blob": b"abc", "zero": ones * 0}
    new = {"same": ones, "half": np.array([1, 3], "f2"), "wide": np.ones(3, "f4"), "blob": b"abd"}
    save_data(tmp_path / "a.ptd", old)
    save_data(tmp_path / "b.ptd", new | {"zero": ones * -0.0, "more": b"12"})
    assert lines(tmp_path / "a.ptd", tmp_path / "b.ptd") == [
        "gone: removed (float32[2])",
        "half: float32[2] -> float16[2]",
        "half: float16[2], 1 of 2 elements differ, by at most 2 (mean 2)",
        "wide: float32[2] -> float32[3]",
        "blob: 1 of 3 bytes differ",
        "zero: differs only in the sign of zeros or the bits of NaNs",
        "more: added (a blob of 2 bytes)",
    ]


EMPTY, ODD = np.empty((0, 3), "f4"), np.array([np.nan, np.inf], "f4")
VALUES = [EMPTY, ODD, [EMPTY, ODD], float("nan"), np.ones(2)]


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, "None"),
        ({0: np.empty((0, 4), "f4")}, "run 1, instruction 0: float32[0, 3] -> float32[0, 4]"),
        ({2: [EMPTY, -ODD], 4: np.zeros(2)}, "run 1, instruction 2: member 1, float32[2], 1 of 2 elements"),
        ({3: 1.0}, "run 1, instruction 3: nan -> 1.0"),
        ({4: np.ones(2) + 1e-9}, "None"),
    ],
)
def test_the_first_value_that_diverges(tmp_path, changes, wanted):
    a = open_etdump(*write_trace(tmp_path / "a.etdp", VALUES, VALUES))
    changed = [changes.get(number, value) for number, value in enumerate(VALUES)]
    b = open_etdump(*write_trace(tmp_path / "b.etdp", VALUES, changed))
    assert str(first_divergence(a, b, atol=1e-6)).startswith(wanted)


def test_a_shorter_trace_diverges(tmp_path):
    whole = open_etdump(*write_trace(tmp_path / "a.etdp", VALUES, VALUES))
    fewer_values = open_etdump(*write_trace(tmp_path / "b.etdp", VALUES[:-1]))
    fewer_runs = open_etdump(*write_trace(tmp_path / "c.etdp", VALUES))
    assert str(first_divergence(whole, fewer_values)) == "run 0, instruction 4: is only in the first trace"
    assert str(first_divergence(whole, fewer_runs)) == "runs that log values: 2 -> 1"


def test_traces_of_different_detail_are_compared_by_their_outputs():
    paths = SAMPLES / "mlp_debug.etdp", SAMPLES / "mlp_outputs.etdp"
    found = diff_files(*paths, debug_buffers=tuple(path.with_suffix(".debug.bin") for path in paths))
    assert found.differences == []
    assert "only the method's outputs" in found.notes[0]


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("mlp.pte", "mlp_debug.etdp", "cannot compare"),
        ("mlp_profile.etdp", "mlp_profile.etdp", "logs no values"),
        ("mlp_debug.etdp", "mlp_debug.etdp", "debug buffer, which was not given"),
    ],
)
def test_what_cannot_be_compared_is_an_error(a, b, message):
    with pytest.raises(pyschema.Error, match=message):
        diff_files(SAMPLES / a, SAMPLES / b)


def test_traces_of_two_programs_by_their_outputs_alone(tmp_path):
    def trace(name, *values):
        path, buffer = write_trace(tmp_path / f"{name}.etdp", list(values))
        etdump = open_etdump(path).etdump
        etdump.run_data[0].events[-1].debug_event.debug_entry.output = etdump_schema.Bool(True)
        path.write_bytes(etdump.to_bytes(size_prefixed=True))
        return open_etdump(path, buffer)

    a, b = trace("a", ODD, ODD, np.ones(2)), trace("b", EMPTY, np.array([1, 1.5]))
    assert str(first_divergence(a, b)).startswith("run 0, instruction 0")
    assert str(first_divergence(a, b, outputs_only=True)).startswith(
        "run 0, method output 0: float64[2], 1 of 2"
    )
    assert first_divergence(a, b, outputs_only=True, atol=0.5) is None
    with pytest.raises(pyschema.Error, match="none of the method's outputs"):
        first_divergence(a, open_etdump(*write_trace(tmp_path / "c.etdp", [ODD])), outputs_only=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ignore": ["wieghts"]}, "did you mean `weights`"), ({"outputs_only": True}, "goes with traces")],
)
def test_options_that_do_not_apply_are_errors(options, message):
    with pytest.raises(pyschema.Error, match=message):
        diff_files(MLP, MLP, **options)
