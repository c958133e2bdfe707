"""Rules that no single absent field or wrong index shows."""

import struct

import numpy as np
import pytest

import pyschema
from pyschema import schema as s
from pyschema.executorch import (
    ProgramBuilder,
    ProgramFile,
    open_program,
    program_problems,
    split,
    verify_file,
)
from pyschema.inspection.verdict import STOCK_TABLES, walk_through
from tests.support import run_cli
from tests.support.damage import edited, set_field, write_unchecked
from tests.support.executorch_runtime import load, run
from tests.support.mutants import outcomes
from tests.support.payloads import delegated
from tests.support.weights import SAMPLES

PLAN = "execution_plan.0."
STEPS = PLAN + "chains.0.instructions."
SCRATCH = s.DelegateScratch(s.AllocationDetails(1, 0), 4)
NULL_WITHOUT_TABLE = pyschema.TagOnly(s.KernelTypesTag.Null)


def messages(path):
    return "\n".join(str(problem) for found in verify_file(path).problems.values() for problem in found)


@pytest.mark.parametrize(
    ("sample", "field", "value", "message"),
    [
        ("mlp.pte", PLAN + "inputs.0", 0, "inputs[0]: values[0] is a constant"),
        ("mlp_external.pte", PLAN + "inputs.0", 0, "inputs[0]: values[0] is a constant"),
        ("mlp.pte", PLAN + "inputs.0", 8, "inputs[0]: values[8] is a list"),
        ("mlp.pte", PLAN + "operators.0.overload", "é" * 41, "has 101 bytes with its overload"),
        ("mlp.pte", PLAN + "operators.0.name", "a" * 96, "has 100 bytes with its overload"),
        ("mlp.pte", PLAN + "operators.0.name", "", "name: is empty"),
        ("mlp.pte", PLAN + "name", "for\0ward", "has a NUL"),
        (
            "mlp_external.pte",
            PLAN + "values.0.val.extra_tensor_info.fully_qualified_name",
            "a\0b",
            "has a NUL",
        ),
        ("xnnpack_named.pte", "named_data.0.key", "a\0b", "has a NUL"),
        ("xnnpack_named.pte", PLAN + "delegates.0.id", "Xnn\0", "has a NUL"),
        ("multi_method.pte", "execution_plan.1.name", "encode", "finds only that one"),
        ("mlp.pte", PLAN + "non_const_buffer_sizes.1", 2**62, "not a size that memory can have"),
        ("mlp.pte", PLAN + "non_const_buffer_device", [s.NonConstBufferDevice(1, 7)], "7 is not a device"),
        ("mlp.pte", PLAN + "values.6.val", NULL_WITHOUT_TABLE, "expected Int at values[6], found Null"),
        ("cond.pte", STEPS + "2.instr_args.cond_value_index", 1, "is float32, and the runtime jumps only on"),
        ("cond.pte", STEPS + "2.instr_args.destination_instruction", 2, "never ends"),
        ("cond.pte", STEPS + "6.instr_args.destination_instruction", 3, "never ends"),
        ("cond.pte", STEPS + "5.instr_args.move_from", 16, "found IntList"),
        ("mlp.pte", STEPS + "2.instr_args", s.FreeCall(4), "would be left without memory"),
        (
            "xnnpack_named.pte",
            STEPS + "0.instr_args.scratch",
            [s.DelegateScratch(None, 4)],
            "allocation: is absent",
        ),
    ],
)
def test_verify_and_save_refuse(tmp_path, sample, field, value, message):
    assert message in messages(
        edited(SAMPLES / sample, tmp_path / "m.pte", lambda p: set_field(p, field, value))
    )
    pte = open_program(SAMPLES / sample)
    set_field(pte.program, field, value)
    with pytest.raises(pyschema.EncodeError) as caught:
        pte.save(tmp_path / "saved.pte")
    assert message in str(caught.value) and not (tmp_path / "saved.pte").exists()


def test_an_operator_name_may_have_99_bytes():
    program = ProgramFile(SAMPLES / "mlp.pte").program
    program.execution_plan[0].operators[0].name = "a" * 95
    assert program_problems(program) == []


def test_a_null_must_come_before_its_list(tmp_path):
    builder = ProgramBuilder()
    method = builder.method()
    method.add(s.OptionalTensorList([1]))
    method.add(None)
    with pytest.raises(pyschema.EncodeError, match="must come before the list"):
        builder.save(tmp_path / "m.pte")


def test_a_delegate_with_scratch_is_called_once(tmp_path):
    builder = ProgramBuilder()
    method = builder.method()
    method.tensor((1,))
    method.delegate("Backend", b"graph", method.input((2,)), method.tensor((2,)))
    steps = method.plan.chains[0].instructions
    steps[0].instr_args.scratch = [SCRATCH]
    builder.save(tmp_path / "m.pte")
    steps.append(steps[0])
    with pytest.raises(pyschema.EncodeError, match="only one instruction may call it, but 2 do"):
        builder.save(tmp_path / "m.pte")


@pytest.mark.parametrize("operator", ["aten::relu_", "my::clip"])
def test_no_kernel_works_in_place_on_a_constant(tmp_path, operator):
    builder = ProgramBuilder()
    builder.method().call(operator, np.ones(2, "f"), 1)
    with pytest.raises(pyschema.EncodeError, match="writes to this constant"):
        builder.save(tmp_path / "m.pte")


def only_empty(path, kind):
    builder = ProgramBuilder()
    method = builder.method()
    method.output(getattr(method, kind)(np.zeros((0, 2), "f")))
    builder.save(path)
    return path


def test_a_lone_empty_constant_needs_a_segment_with_a_byte(tmp_path):
    path = only_empty(tmp_path / "m.pte", "constant")
    assert verify_file(path).ok
    edited(path, tmp_path / "bad.pte", lambda program: set_field(program, "segments.0.size", 0))
    assert "a constant segment of 0 bytes" in messages(tmp_path / "bad.pte")


def test_an_empty_state_needs_a_buffer_with_a_byte(tmp_path):
    path = only_empty(tmp_path / "m.pte", "state")
    edited(
        path, tmp_path / "bad.pte", lambda program: set_field(program, PLAN + "non_const_buffer_sizes.1", 0)
    )
    assert "a planned buffer of 0 bytes" in messages(tmp_path / "bad.pte")


@pytest.mark.witness
@pytest.mark.parametrize("kind", ["constant", "state"])
def test_the_builders_empty_tensors_load(tmp_path, kind):
    assert run(load(only_empty(tmp_path / "m.pte", kind)))[0].shape == (0, 2)


def test_a_delegate_in_an_empty_segment_keeps_the_header(tmp_path):
    path = delegated(tmp_path / "m.pte", "Backend", b"", named={"key": b"bytes"})
    split(path, tmp_path / "lean.pte", tmp_path / "lean.ptd")
    for each in (tmp_path / "lean.pte", delegated(tmp_path / "bare.pte", "Backend", b"")):
        assert open_program(each).header.segment_base_offset and verify_file(each).ok
    pte = open_program(tmp_path / "bare.pte")
    (tmp_path / "headless.pte").write_bytes(pte.program.to_bytes())
    assert "header: gives no segment base" in messages(tmp_path / "headless.pte")
    pte.program.segments[-1].offset = 4096
    assert "4096 lies past the segment data" in messages(
        write_unchecked(pte, pte.program, tmp_path / "far.pte")
    )


def test_the_limit_on_tables(tmp_path):
    pte = ProgramFile(SAMPLES / "mlp.pte")
    frames = s.FrameList([])
    pte.program.execution_plan[0].chains[0].stacktrace = [frames]
    others = walk_through(s.Program, memoryview(pte.program.to_bytes())).most_tables
    frames.items += [s.Frame()] * (STOCK_TABLES - others)
    pte.save(tmp_path / "full.pte")
    frames.items.append(s.Frame())
    with pytest.raises(pyschema.EncodeError, match="1000001 tables"):
        pte.save(tmp_path / "over.pte")


def shifted_by_four(path):
    """A sound program whose header is four bytes too long, which moves all that follows it."""
    builder = ProgramBuilder()
    builder.method().output(7, 0.5)
    builder.save(path)
    flat = open_program(path).program.to_bytes()
    header = struct.pack("<4sIQQQ4x", b"eh00", 32, len(flat) + 36, 0, 0)
    path.write_bytes(
        struct.pack("<I", int.from_bytes(flat[:4], "little") + 36) + flat[4:8] + header + flat[8:]
    )
    return path


def test_numbers_of_eight_bytes_must_be_aligned_and_saving_mends_that(tmp_path):
    path = shifted_by_four(tmp_path / "m.pte")
    assert [problem.path for problem in verify_file(path).problems[str(path)]] == [
        "Int.int_val",
        "Double.double_val",
    ]
    open_program(path).save(path)
    assert verify_file(path).ok


@pytest.mark.witness
def test_the_runtime_refuses_those_numbers_too(tmp_path):
    (outcome,) = outcomes([(shifted_by_four(tmp_path / "m.pte"), None)])
    assert outcome == "refused while loading"


def test_what_the_application_must_do_is_said(tmp_path):
    builder = ProgramBuilder()
    method = builder.method()
    cache = method.tensor((2,))
    cache.table.allocation_info, cache.table.extra_tensor_info = None, s.ExtraTensorInfo(0, "k_cache")
    method.output([method.call("aten::relu.out", cache, out=method.tensor((2,)))])
    builder.save(tmp_path / "m.pte")
    result = run_cli("verify", tmp_path / "m.pte")
    assert (result.exit_code, verify_file(tmp_path / "m.pte").supplied_state) == (0, ["k_cache"])
    assert "the application must supply memory for 1 state tensor before it runs the program" in result.stdout
    assert "'forward' returns a list" in result.stdout
