import random
import shutil

import numpy as np
import pytest

import pyschema
from pyschema import schema
from pyschema.executorch import FormatError, merge, open_data, open_program, save_data, split, upgrade
from pyschema.executorch.format.writing import save_images
from pyschema.executorch.weights.embedding import constant_alignment
from tests.support import ROOT
from tests.support.weights import SAMPLES, stored

MLP = SAMPLES / "mlp.pte"


def test_embedded_external_and_inline_constants_read_alike():
    wanted = [array.tolist() for array in open_data(SAMPLES / "mlp_external.ptd").values()]
    for name in ("mlp.pte", "mlp_external.pte", "v0_2_mlp_constant_buffer.pte"):
        with open_program(SAMPLES / name, data=SAMPLES / "mlp_external.ptd") as pte:
            constants = pte.constants()
        assert [array.tolist() for array in constants.values()] == wanted


def test_state_values_and_methods():
    with open_program(SAMPLES / "mutable_state.pte") as pte:
        assert {index: array.shape for index, array in pte.mutable_state().items()} == {1: (3,), 2: (1,)}
        assert pte.value(pte.method().inputs[0]) is None
    with open_program(SAMPLES / "multi_method.pte") as pte:
        assert pte.method().name == "forward"
        assert [pte.value(0, name) for name in ("get_name", "get_max_len", "use_cache")] == [
            "tiny",
            128,
            True,
        ]
        with pytest.raises(pyschema.Error, match="no method 'nothing'"):
            pte.method("nothing")


def test_named_data_covers_the_data_files_and_the_program():
    with open_program(SAMPLES / "xnnpack_named.pte", data=[SAMPLES / "mlp_external.ptd"]) as pte:
        assert (len(pte.data), len(pte.own_data)) == (4, 4)
        assert list(pte.named_data) == [*pte.data, *pte.own_data]
        blob = pte.named_data[pte.own_data.get_key(0)]
    assert blob == open_data(SAMPLES / "mlp_external.ptd").get_data("fc1.weight")


def test_an_external_tensor_needs_its_key_and_layout(tmp_path):
    with pytest.raises(pyschema.Error, match=r"'fc1\.weight' needs a data file"):
        open_program(SAMPLES / "mlp_external.pte").constants()
    save_data(tmp_path / "w.ptd", {"fc1.weight": np.zeros((4, 8), "f4")})
    with pytest.raises(FormatError, match=r"float32\[8, 4\] in the program, but float32\[4, 8\]"):
        open_program(SAMPLES / "mlp_external.pte", [tmp_path / "w.ptd"])


def test_an_edit_is_saved_over_the_open_file(tmp_path):
    path = shutil.copy(SAMPLES / "mutable_state.pte", tmp_path)
    with open_program(path) as pte:
        before = pte.constants()[0].tolist()
        for name in ("x" * 5000, "step"):
            pte.method().name = name
            pte.save(path)
            assert open_program(path).method().name == name
            assert stored(path) == stored(SAMPLES / "mutable_state.pte")
        assert pte.constants()[0].tolist() == before


def test_segments_follow_edits_of_their_table(tmp_path):
    with open_program(SAMPLES / "mutable_state.pte") as pte:
        pte.program.segments.reverse()
        pte.program.constant_segment.segment_index, pte.program.mutable_data_segments[0].segment_index = 1, 0
        pte.save(tmp_path / "out.pte")
    assert stored(tmp_path / "out.pte") == stored(pte.path)


def test_alignment_survives_every_rewrite(tmp_path):
    out, data = tmp_path / "out.pte", tmp_path / "out.ptd"
    with open_program(SAMPLES / "mlp_aligned.pte") as pte:
        pte.method().name = "x" * 3000
        pte.save(out)
    assert (open_program(out).segment_base, constant_alignment(open_program(out))) == (8192, 64)
    split(out, out, data)
    merge(out, [data], out)
    assert open_program(out).segment_base % 4096 == 0
    assert constant_alignment(open_program(out)) >= 64


def test_inline_payloads_keep_a_raised_alignment(tmp_path):
    draft = open_program(SAMPLES / "xnnpack_inline.pte").draft()
    draft.force_align["BackendDelegateInlineData.data"] = 1024
    save_images([(path := tmp_path / "out.pte", draft.image())])
    for name in ("a", "b" * 100):
        with open_program(path) as pte:
            pte.method().name = name
            pte.save(path)
        [position] = open_program(path).inline_positions()["BackendDelegateInlineData.data"]
        assert position % 1024 == 0


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        (lambda program, plan: setattr(program, "constant_segment", None), "constant_segment"),
        (lambda program, plan: setattr(plan, "values", pyschema.absent()), r"execution_plan\[0\].values"),
        (lambda program, plan: plan.outputs.append(999), r"outputs\[1\]"),
        (lambda program, plan: setattr(plan.values[0].val, "sizes", [800, 4]), r"values\[0\]"),
        (lambda program, plan: setattr(plan.values[0].val, "sizes", ["8", 4]), r"sizes\[0\]"),
        (lambda program, plan: program.segments.clear(), "segment_index"),
        (lambda program, plan: program.segments.append(schema.DataSegment(0, 9999)), r"segments\[1\]"),
    ],
    ids=range(7),
)
def test_save_refuses_what_would_not_run(edit, field, tmp_path):
    with open_program(MLP) as pte:
        edit(pte.program, pte.method())
        with pytest.raises(pyschema.Error, match=field):
            pte.save(tmp_path / "out.pte")
    assert not list(tmp_path.iterdir())


def test_a_program_from_an_early_release_is_upgraded_but_not_saved(tmp_path):
    old = SAMPLES / "v0_2_mlp_constant_buffer.pte"
    with pytest.raises(pyschema.EncodeError, match="pyschema upgrade"):
        open_program(old).save(tmp_path / "out.pte")
    assert upgrade(old, tmp_path / "out.pte")
    assert stored(tmp_path / "out.pte") == stored(old)
    assert open_program(tmp_path / "out.pte").program.constant_buffer == []


def test_fields_from_a_later_schema_are_dropped_only_on_request(tmp_path):
    text = (ROOT / "schema" / "program.fbs").read_text(encoding="utf-8")
    (tmp_path / "later.fbs").write_text(
        text.replace("overload: string;", "overload: string; extra: int;"), "utf-8"
    )
    later = pyschema.load(tmp_path / "later.fbs", include=[ROOT / "schema"]).root
    program = later.from_bytes((SAMPLES / "mlp_external.pte").read_bytes())
    program.execution_plan[0].operators[0].extra = 1
    (path := tmp_path / "later.pte").write_bytes(program.to_bytes())
    with pytest.raises(pyschema.EncodeError, match=r"operators\[0\]"):
        open_program(path).save(path)
    open_program(path).save(path, drop_unknown=True)
    assert open_program(path).program == open_program(SAMPLES / "mlp_external.pte").program


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda program: setattr(program, "version", 1), "version: 1 is newer"),
        (lambda program: setattr(program.segments[0], "size", 8), r"segments\[0\]: .*past the end"),
        (lambda program: program.named_data.append(schema.NamedData("k", 5)), r"named_data\[0\]"),
        (
            lambda program: setattr(program.execution_plan[0].values[5].val, "sizes", [9]),
            r"values\[5\].*takes 36 bytes",
        ),
    ],
    ids=range(4),
)
def test_an_inconsistent_program_is_refused_on_opening(edit, message, tmp_path):
    program = open_program(SAMPLES / "mlp_external.pte").program
    program.constant_segment.offsets.append(0)
    program.execution_plan[0].values[5].val = schema.Tensor(6, 0, [0], [0], data_buffer_idx=1)
    edit(program)
    (tmp_path / "bad.pte").write_bytes(program.to_bytes())
    with pytest.raises(FormatError, match=f"bad.pte: .*{message}"):
        open_program(tmp_path / "bad.pte")


@pytest.mark.parametrize("name", ["mutable_state.pte", "xnnpack_named.pte", "v0_2_mlp_constant_buffer.pte"])
def test_changed_bytes_give_a_result_or_our_error(name, tmp_path):
    whole, chance, outcomes = (SAMPLES / name).read_bytes(), random.Random(0), set()
    for number in range(150):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        (path := tmp_path / f"{number}.pte").write_bytes(changed)
        try:
            stored(path)
            split(path, path, tmp_path / "x.ptd")
            outcomes.add("split")
        except pyschema.Error:
            outcomes.add("refused")
    assert outcomes == {"split", "refused"}
