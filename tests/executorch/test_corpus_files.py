"""Every program and data file of the corpus against the facts that ExecuTorch recorded for it."""

import hashlib
from collections import Counter

import pytest

import pyschema
from pyschema import schema
from pyschema.executorch import TensorLayout, merge, open_data, open_program, split, upgrade
from pyschema.executorch.program.methods import instructions_of, operator_name, values_of
from pyschema.executorch.program.tensors import Storage, name_of, storage_of, uses_constant_buffer
from pyschema.flatc import run_flatc
from tests.support import ROOT, corpus_files
from tests.support.weights import contents, data_files, expected, stored

pytestmark = pytest.mark.corpus

PROGRAMS = corpus_files("executorch/*.pte")
DATA_FILES = corpus_files("executorch/*.ptd")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def shape_facts(tensor):
    if tensor is None:
        return {"dtype": None, "shape": None, "dim_order": None}
    return {
        "dtype": tensor.scalar_type.name,
        "shape": list(tensor.sizes),
        "dim_order": list(tensor.dim_order),
    }


def method_facts(pte, plan):
    values, calls = values_of(plan), instructions_of(plan)
    operators = [operator_name(each) for each in plan.operators]

    def port(index):
        facts = {"value_index": index, "kind": type(values[index]).__name__}
        if isinstance(tensor := values[index], schema.Tensor):
            facts |= shape_facts(tensor) | {"dynamism": tensor.shape_dynamism.name}
        return facts

    def tensors(*kinds):
        for index, tensor in enumerate(values):
            if isinstance(tensor, schema.Tensor) and storage_of(tensor) in kinds:
                nbytes = TensorLayout.of(tensor).nbytes
                facts = {
                    "value_index": index,
                    "fqn": name_of(tensor),
                    **shape_facts(tensor),
                    "nbytes": nbytes,
                }
                if Storage.EXTERNAL in kinds:
                    yield facts | {"mutable": storage_of(tensor) is Storage.EXTERNAL_STATE}
                else:
                    yield facts | {
                        "data_buffer_idx": tensor.data_buffer_idx,
                        "sha256": sha256(pte.tensor_bytes(tensor)),
                    }

    def delegate(each):
        payload = pte.delegate_payload(each)
        return {
            "id": each.id,
            "location": each.processed.location.name,
            "index": each.processed.index,
            "nbytes": len(payload),
            "sha256": sha256(payload),
            "compile_specs": {spec.key: spec.value.hex() for spec in each.compile_specs},
        }

    constants = list(tensors(Storage.CONSTANT))
    lists = [
        {
            "value_index": index,
            "kind": type(value).__name__,
            "items": value.items,
            "shapes": [getattr(values[item], "sizes", None) if item >= 0 else None for item in value.items],
        }
        for index, value in enumerate(values)
        if isinstance(value, schema.TensorList | schema.OptionalTensorList)
    ]
    doubles = [
        {"value_index": index, "repr": repr(value.double_val)}
        for index, value in enumerate(values)
        if isinstance(value, schema.Double)
    ]
    return {
        "name": plan.name,
        "num_values": len(values),
        "value_kinds": Counter(type(value).__name__ for value in values),
        "num_instructions": len(calls),
        "instruction_kinds": Counter(type(call).__name__ for call in calls),
        "operators": operators,
        "operator_calls": Counter(operators[c.op_index] for c in calls if isinstance(c, schema.KernelCall)),
        "inputs": list(map(port, plan.inputs)),
        "outputs": list(map(port, plan.outputs)),
        "non_const_buffer_sizes": plan.non_const_buffer_sizes,
        "num_stacktrace_entries": sum(len(chain.stacktrace) for chain in plan.chains),
        "delegates": list(map(delegate, plan.delegates)),
        "constants": constants[:64],
        "mutable_initial_state": list(tensors(Storage.STATE)),
        "external_tensors": list(tensors(Storage.EXTERNAL, Storage.EXTERNAL_STATE)),
        "tensor_lists": lists[:64],
        "doubles": doubles[:64],
        "constants_digest": sha256("".join(each["sha256"] for each in constants).encode()),
        "num_constants": len(constants),
        "num_tensor_lists": len(lists),
        "num_doubles": len(doubles),
    }


@pytest.mark.parametrize("path", PROGRAMS)
def test_a_program_has_its_recorded_facts(path):
    with open_program(path, data_files(path)) as pte:
        program = pte.program
        facts = {
            "extended_header": pte.header and pte.header._asdict(),
            "version": program.version,
            "segments": [{"offset": each.offset, "size": each.size} for each in program.segments],
            "num_constant_buffer": len(program.constant_buffer),
            "num_constant_segment_offsets": len(getattr(program.constant_segment, "offsets", [])),
            "mutable_data_segments": [
                {"segment_index": each.segment_index, "offsets": each.offsets}
                for each in program.mutable_data_segments
            ],
            "num_inline_delegate_data": len(program.backend_delegate_data),
            "named_data": [
                {
                    "key": each.key,
                    "segment_index": each.segment_index,
                    "nbytes": len(pte.named_data[each.key]),
                    "sha256": sha256(pte.named_data[each.key]),
                }
                for each in program.named_data
            ],
            "methods": [method_facts(pte, plan) for plan in program.execution_plan],
        }
        assert schema.Program.from_bytes(path.read_bytes()) == program
    wanted = expected(path)
    assert facts == {key: wanted[key] for key in facts}


@pytest.mark.parametrize("path", DATA_FILES)
def test_a_data_file_has_its_recorded_facts(path):
    wanted = expected(path)
    with open_data(path) as data:
        assert data.files[0].header._asdict() == wanted["header"]
        assert data.files[0].legacy == (wanted["layout"] == "0.6")
        assert data.get_num_keys() == len(wanted["entries"])
        for index, entry in enumerate(wanted["entries"]):
            key = data.get_key(index)
            facts = {"key": key, "nbytes": data[key].nbytes, "sha256": sha256(data.get_data(key))}
            facts |= shape_facts(data.get_tensor_layout(key))
            assert facts == {name: entry[name] for name in facts}


@pytest.mark.parametrize("path", PROGRAMS)
def test_flatc_prints_the_same_json_for_a_program_written_again(path, tmp_path):
    (tmp_path / "theirs.pte").write_bytes(path.read_bytes())
    (tmp_path / "ours.pte").write_bytes(
        schema.Program.from_bytes(path.read_bytes()).to_bytes(drop_trailing=True)
    )
    options = ["--json", "--defaults-json", "--strict-json", str(ROOT / "schema" / "program.fbs")]
    run_flatc([*options, "--", "theirs.pte", "ours.pte"], cwd=tmp_path)
    assert sha256((tmp_path / "ours.json").read_bytes()) == sha256((tmp_path / "theirs.json").read_bytes())


@pytest.mark.parametrize("path", PROGRAMS)
def test_every_rewrite_keeps_a_programs_bytes(path, tmp_path):
    data, out = data_files(path), tmp_path / "out.pte"
    if path.name == "v0_6_tied_external.pte":  # Its data file lacks two keys, which only `merge` can restore.
        merge(path, data, path := tmp_path / "merged.pte")
        data = []
    wanted = stored(path, data)
    with open_program(path) as pte:
        old = uses_constant_buffer(pte.program)
        if not old:
            pte.save(out)
            assert stored(out, data) == wanted
    assert upgrade(path, out) == old
    assert stored(out, data) == wanted
    assert old or out.read_bytes() == path.read_bytes()
    split(path, out, tmp_path / "out.ptd")
    assert stored(out, [*data, tmp_path / "out.ptd"]) == wanted
    merge(out, [*data, tmp_path / "out.ptd"], out)
    assert stored(out) == wanted


@pytest.mark.parametrize("path", DATA_FILES)
def test_upgrade_keeps_a_data_files_contents(path, tmp_path):
    changed = upgrade(path, tmp_path / "out.ptd")
    assert changed == (expected(path)["layout"] == "0.6")
    assert contents(tmp_path / "out.ptd") == contents(path)
    assert not open_data(tmp_path / "out.ptd").files[0].legacy


@pytest.mark.parametrize("path", PROGRAMS + DATA_FILES)
def test_every_truncation_is_refused(path, tmp_path):
    """Of a program without a header, only cuts in the padding at its end can go unnoticed."""
    whole, cut = path.read_bytes(), tmp_path / path.name
    opener = open_data if path.suffix == ".ptd" else open_program
    last = len(whole) - (1 if expected(path).get("extended_header", True) else 16)
    cut.write_bytes(whole)
    # A large file is cut at each of its first and last bytes, and at intervals between them.
    sizes = (
        range(last + 1)
        if last < 10_000
        else {*range(300), *range(0, last, 997), *range(last - 300, last + 1)}
    )
    with open(cut, "r+b") as stream:
        for size in sorted(sizes, reverse=True):
            stream.truncate(size)
            with pytest.raises(pyschema.DecodeError):
                opener(cut)
