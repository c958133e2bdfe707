import numpy as np
import pytest

import pyschema
from pyschema import schema
from pyschema.executorch import ProgramFile, open_data, program_problems, save_data, verify_file
from tests.support import CORPUS, corpus_files
from tests.support.damage import damaged_copies, runtime_outcomes, set_field
from tests.support.weights import SAMPLES, data_files, expected

PLAN = "execution_plan.0."
ABSENT = pyschema.absent()


def problems_after(sample, field, value):
    program = ProgramFile(SAMPLES / sample).program
    set_field(program, field, value)
    return program_problems(program)


def messages(verdict):
    return [str(problem) for problems in verdict.problems.values() for problem in problems]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("constant_segment", None),
        ("execution_plan", ABSENT),
        (PLAN + "name", None),
        *((PLAN + name, ABSENT) for name in ("values", "inputs", "outputs", "chains", "operators")),
        *((PLAN + name, ABSENT) for name in ("delegates", "non_const_buffer_sizes", "chains.0.instructions")),
        *((PLAN + "values.0.val." + name, ABSENT) for name in ("sizes", "dim_order")),
        (PLAN + "values.8.val.items", ABSENT),
        (PLAN + "values.6.val", None),
        (PLAN + "operators.0.name", None),
        (PLAN + "chains.0.instructions.0.instr_args.args", ABSENT),
    ],
)
def test_each_needed_field_is_reported_once_by_its_path(field, value):
    (problem,) = problems_after("mlp.pte", field, value)
    assert problem.path.replace("[", ".").replace("]", "") == field
    assert "absent" in problem.message


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *((name, ABSENT) for name in ("constant_buffer", "backend_delegate_data")),
        *((PLAN + name, ABSENT) for name in ("chains.0.inputs", "chains.0.outputs")),
        (PLAN + "container_meta_type", None),
    ],
)
def test_fields_that_the_runtime_does_without(field, value):
    assert problems_after("mlp.pte", field, value) == []


@pytest.mark.parametrize(
    ("sample", "field", "value", "message"),
    [
        ("mlp.pte", PLAN + "inputs.0", -1, "inputs[0]: index -1 is out of range"),
        ("mlp.pte", PLAN + "chains", [], "at least one chain"),
        ("mlp.pte", PLAN + "chains.0.instructions.1.instr_args.op_index", 3, "`operators` has length 3"),
        ("mlp.pte", PLAN + "values.0.val.sizes", [80, 4], "bytes 0 to 1280 do not fit in segments[0]"),
        ("mlp.pte", PLAN + "values.0.val.data_buffer_idx", 0, "neither `data_buffer_idx` nor"),
        ("mlp.pte", PLAN + "values.0.val.dim_order", [0, 0], "is not an order"),
        ("mlp.pte", PLAN + "values.0.val.scalar_type", 77, "77 is not a dtype"),
        ("mlp.pte", PLAN + "values.0.val.storage_offset", 4, "takes only 0"),
        ("mlp.pte", PLAN + "values.4.val.allocation_info.memory_offset_high", 1, "planned buffer 1"),
        ("mlp.pte", PLAN + "values.4.val.allocation_info.memory_offset_low", 2, "not aligned"),
        ("mlp.pte", PLAN + "values.4.val.allocation_info.memory_id", 0, "no planned buffer 0"),
        ("mlp.pte", PLAN + "values.8.val.items.0", 0, "expected Int at values[0], found Tensor"),
        ("mlp.pte", PLAN + "values.6.val", pyschema.UnknownMember(40), "of kind 40"),
        ("mlp.pte", "constant_segment.offsets.1", 2, "not aligned for 4-byte elements"),
        ("mlp.pte", "constant_buffer", [schema.Buffer()], "must be empty"),
        ("tensor_lists.pte", PLAN + "values.5.val.items.0", 7, "must come before the list"),
        ("cond.pte", PLAN + "chains.0.instructions.2.instr_args.destination_instruction", 12, "out of range"),
        ("mutable_state.pte", "mutable_data_segments", [], "names an initial state"),
        ("xnnpack_named.pte", PLAN + "delegates.0.processed.index", 50, "`segments` has length"),
        ("xnnpack_named.pte", PLAN + "delegates.0.compile_specs", [schema.CompileSpec()], "key: is absent"),
        ("xnnpack_inline.pte", "backend_delegate_data", [], "`backend_delegate_data` has length 0"),
    ],
)
def test_wrong_values(sample, field, value, message):
    assert message in "\n".join(map(str, problems_after(sample, field, value)))


def test_external_tensors_need_the_same_name_and_layout(tmp_path):
    weights = dict(open_data(SAMPLES / "mlp_external.ptd"))
    del weights["fc2.bias"]
    save_data(tmp_path / "w.ptd", weights | {"fc1.bias": np.zeros(8, "f2"), "fc2.weight": b"bytes"})
    found = messages(verify_file(SAMPLES / "mlp_external.pte", [tmp_path / "w.ptd"]))
    assert len(found) == 3
    assert "values[1].val: 'fc1.bias' is float32[8] here, but float16[8]" in found[0]
    assert "but a blob" in found[1]
    assert "'fc2.bias' is not in" in found[2]


def test_the_blobs_of_a_delegate_are_external_names_too(tmp_path):
    pte, ptd = SAMPLES / "xnnpack_mixed_external.pte", SAMPLES / "xnnpack_mixed_external.ptd"
    assert set(verify_file(pte).unchecked_keys) == set(open_data(ptd))
    assert verify_file(pte, [ptd]).ok
    save_data(tmp_path / "w.ptd", {"emb.weight": open_data(ptd)["emb.weight"]})
    assert sum("delegates[0]" in line for line in messages(verify_file(pte, [tmp_path / "w.ptd"]))) == 4


@pytest.mark.parametrize("sample", ["v0_2_mlp_constant_buffer.pte", "v0_6_dev_tensors_and_blobs.ptd"])
def test_old_layouts_are_sent_to_upgrade(sample):
    (message,) = messages(verify_file(SAMPLES / sample))
    assert "pyschema upgrade" in message


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_passes_exactly_the_programs_that_todays_runtime_takes(path):
    refused = "error: 0x" in expected(path).get("runtime_error", "")
    verdict = verify_file(path, data_files(path))
    assert (verdict.ok, verdict.unchecked_keys) == (not refused, [])


# What a kernel or the caller objects to, and not the runtime: these would be right in another program.
DEPENDS_ON_USE = (
    *(
        "execution_plan = []",
        ".inputs = []",
        ".items = []",
        ".args = []",
        ".overload = absent",
        ".int_val = ",
    ),
    *("values.31.val.items.1 = -1", "non_const_buffer_sizes.1 = 2147483647", "named_data = "),
    "values.1.val.allocation_info = absent",
)
# Wrong although this run survives: the jump is not taken, a tensor is overwritten while in use, a
# location falls back to the default, and only later runtimes read the version.
UNNOTICED = ("destination_instruction", "memory_offset_low", "extra_tensor_info.location", "version")


@pytest.mark.corpus
@pytest.mark.witness
def test_agrees_with_the_real_runtime_on_every_kind_of_single_fault(tmp_path):
    seen, faults, jobs = set(), [], []
    for name in ("mlp", "cond", "tensor_lists", "mutable_state", "xnnpack_named", "mlp_external"):
        source = CORPUS / "executorch" / f"{name}.pte"
        data = data_files(source)
        for fault, path in [("none", source), *damaged_copies(source, tmp_path, seen)]:
            faults.append((name, fault, verify_file(path, data).ok))
            jobs.append((path, data[0] if data else None, expected(source)["runs"][0]))
    outcomes = runtime_outcomes(jobs)
    assert {"ran", "refused", "crashed"} == set(outcomes)
    disagreements = [
        (name, fault, outcome)
        for (name, fault, ok), outcome in zip(faults, outcomes, strict=True)
        if ok != (outcome == "ran")
        and not any(part in fault for part in (DEPENDS_ON_USE if ok else UNNOTICED))
    ]
    assert not disagreements, "\n".join(map(str, disagreements))
