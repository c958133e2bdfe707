"""Editing the methods of a program, and extracting its parts."""

import shutil
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import pyschema
from pyschema import bundled_program_schema as bundled
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import (
    ProgramBuilder,
    WeightMap,
    diff_files,
    edit,
    extract,
    inspect_file,
    merge,
    open_program,
)
from pyschema.executorch.backends.payload import KEYED
from pyschema.executorch.weights.fingerprint import fingerprint
from tests.support import CORPUS, corpus_files, need_module, run_cli
from tests.support.executorch_runtime import assert_recorded_outputs, load, run
from tests.support.payloads import delegated, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES, data_files, expected, stored

MLP = SAMPLES / "mlp.pte"
VALUES = {"a": 2048, "b": True, "c": 0.5, "d": "né", "e": [2, 7], "f": [1], "g": [], "h": [[1.5], ("x",)]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def renamed(source, output, prefix="other_"):
    """A copy of a program whose methods all have other names, and those names."""
    names = [plan.name for plan in open_program(source).program.execution_plan]
    return edit(source, output, rename={name: prefix + name for name in names}).methods


def stored_sizes(path):
    """The bytes of each kind of data. Padding varies, and must stay small."""
    space = inspect_file(path).space
    assert space.pop("padding and unused") < 16384
    return {part: size for part, size in space.items() if part != "program tables"}


def keyed(path, named, key="w"):
    """A program whose XNNPACK delegate asks for one key."""
    payload = xnn_payload(values=[xnn_tensor(0, [1], 1)], constants=[xnn.ConstantDataOffset(KEYED, 4, key)])
    return delegated(path, "XnnpackBackend", payload, named)


def test_metadata_is_set_and_shown():
    words = ["--set", "get_max_len=9", "--set", "get_ids=[4]", "--set", 'new="a=b"']
    assert run_cli("edit", SAMPLES / "multi_method.pte", "-o", "out.pte", *words).exit_code == 0
    old, new = (inspect_file(path).methods for path in (SAMPLES / "multi_method.pte", "out.pte"))
    assert [method.name for method in new] == [*(method.name for method in old), "new"]
    shown = {method.name: method.metadata for method in new}
    assert (shown["get_max_len"], shown["get_ids"], shown["new"]) == ("9", "[4]", "'a=b'")
    assert new[-1].outputs[0].value == "a=b"
    assert "[4]" in run_cli("inspect", "out.pte").stdout


@pytest.mark.parametrize(
    ("old", "word", "line"),
    [
        (3, "nn=3", "added nn = 3"),
        (3, 'n="2048"', "changed n: 3 -> '2048'"),
        (3, "n=0.5", "changed n: 3 -> 0.5"),
        (0.5, "n=1", "changed n: 0.5 -> 1.0"),
        (0.5, "n=true", "changed n: 0.5 -> True"),
        ([0.5], "n=[1,2]", "changed n: [0.5] -> [1.0, 2.0]"),
        ([0.5, 3], "n=[1,2]", "changed n: [0.5, 3] -> [1.0, 2]"),
        ([], "n=[1]", "changed n: [] -> [1]"),
    ],
)
def test_a_setting_is_reported_and_floats_stay_floats(old, word, line):
    edit(MLP, "a.pte", set={"n": old})
    assert line in run_cli("edit", "a.pte", "--set", word, "-o", "a.pte").output.splitlines()
    assert line.endswith(inspect_file("a.pte").methods[-1].metadata)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "forward=1"], "computes something"),
        (["--set", "a=text"], "not JSON"),
        (["--set", "a=null"], "a: expected a number"),
        (["--set", 'a={"b": 1}'], "a: expected a number"),
        (["--set", f"a={2**63}"], "64 bits"),
        (["--set", "a=" + "[" * 99 + "]" * 99], "nest more than"),
        (["--set", "a=1", "--set", "a=2"], "given twice"),
        (["--rename", "forward"], "expected OLD=NEW"),
        (["--rename", "absent=a"], "has no method 'absent'"),
        (["--rename", "forward=a", "--drop", "forward"], "both dropped and renamed"),
        (["--drop", "forward"], "no method left"),
        (["--add", MLP], "both have these methods, so drop or rename them: 'forward'"),
        (["--set", r'a=["\ud800"]'], "a: '\\ud800' is not valid Unicode"),
        (["--set", "\udcff=1"], "name: '\\udcff' is not valid Unicode"),
        (["--rename", "forward=\udcff"], "name: '\\udcff' is not valid Unicode"),
        (["--add", SAMPLES / "mlp_external.ptd"], "found a data file"),
        ([], "Nothing to change"),
    ],
)
def test_refusals(words, message):
    result = run_cli("edit", MLP, "-o", "out.pte", *words)
    assert (result.exit_code, Path("out.pte").exists()) == (2, False)
    assert message in result.stderr


def test_names_may_be_swapped_but_not_doubled():
    edit(MLP, "a.pte", set={"n": np.int32(1)})
    assert edit("a.pte", "b.pte", rename={"forward": "n", "n": "forward"}).methods == ["n", "forward"]
    with pytest.raises(pyschema.Error, match="two methods of one name: 'n'"):
        edit("a.pte", "b.pte", rename={"forward": "n"})


def test_the_output_may_be_the_source_but_not_an_added_program():
    shutil.copy(MLP, "a.pte")
    assert edit("a.pte", "a.pte", rename={"forward": "f"}, add="a.pte").methods == ["f", "forward"]
    with pytest.raises(pyschema.Error, match="also a program to add"):
        edit(MLP, "a.pte", drop="forward", add="a.pte")


@pytest.mark.parametrize("base", ["mlp", "mutable_state", "xnnpack_inline", "xnnpack_named"])
@pytest.mark.parametrize(
    "other",
    ["mlp_aligned", "mutable_state", "multi_method", "v0_2_xnnpack_inline", "vulkan", "tied_external"],
)
def test_adding_and_dropping_again_changes_nothing(base, other):
    base, other = SAMPLES / f"{base}.pte", SAMPLES / f"{other}.pte"
    names = renamed(other, "other.pte")
    own = edit(base, "plain.pte").methods
    edit(base, "both.pte", add="other.pte")
    edit("both.pte", "back.pte", drop=names)
    edit("both.pte", "rest.pte", drop=own)
    assert diff_files(base, "back.pte").exit_status == 0
    assert not diff_files("other.pte", "rest.pte").differences
    assert stored_sizes("back.pte") == stored_sizes(base)


@pytest.mark.parametrize("name", ["mlp", "mutable_state", "xnnpack_inline", "xnnpack_named"])
def test_equal_data_is_stored_once(name):
    source = SAMPLES / f"{name}.pte"
    edit(source, "twice.pte", rename={"forward": "twin"}, add=source)
    assert stored_sizes("twice.pte") == stored_sizes(source)


def test_keys_that_clash():
    def add(ours, theirs):
        edit(keyed("a.pte", ours), "out.pte", rename={"forward": "a"}, add=keyed("b.pte", theirs))

    add({"w": b"1234"}, {"w": b"1234"})
    assert len(open_program("out.pte").program.named_data) == 1
    with pytest.raises(pyschema.Error, match="different data under these keys: 'w'"):
        add({"w": b"1234"}, {"w": b"4321"})
    for ours, theirs in [({}, {}), ({"w": b"1234"}, {}), ({}, {"w": b"1234"})]:
        with pytest.raises(pyschema.Error, match=r"both use keys .*: 'w'"):
            add(ours, theirs)
    external = SAMPLES / "mlp_external.pte"
    with pytest.raises(pyschema.Error, match=r"both use keys .*'fc1.*'fc2"):
        edit(external, "out.pte", rename={"forward": "a"}, add=external)


@pytest.mark.parametrize("prefix", ["", "scale_"])
def test_a_key_that_is_a_hash_may_be_shared(prefix):
    key = prefix + sha256(b"1234").hexdigest()
    for ours, theirs in [({}, {}), ({key: b"1234"}, {}), ({}, {key: b"1234"})]:
        edit(keyed("a.pte", ours, key), "out.pte", rename={"forward": "a"}, add=keyed("b.pte", theirs, key))
        assert open_program("out.pte").needed_keys() == ([] if ours or theirs else [key])


def test_equal_metadata_is_kept_once():
    for path, table in (("a.pte", [1, 2]), ("b.pte", [1, 2]), ("c.pte", [1, 3])):
        builder = ProgramBuilder()
        method = builder.method("table")
        method.output(method.constant(np.array(table, "f")))
        builder.save(path)
        edit(path, path, set={"n": float("nan"), "size": table[1]})
    assert edit("a.pte", "out.pte", add="b.pte").methods == ["table", "n", "size"]
    assert diff_files("a.pte", "out.pte").exit_status == 0
    with pytest.raises(pyschema.Error, match=r"rename them: 'table'.* 'size'$"):
        edit("a.pte", "out.pte", add="c.pte")
    settled = edit("a.pte", "out.pte", add="c.pte", set={"table": [1], "size": 9})
    assert settled.methods == ["table", "n", "size"]


def test_names_and_keys_that_clash_are_reported_together():
    with pytest.raises(pyschema.Error, match=r"'forward'\n.*'w'"):
        edit(keyed("a.pte", {"w": b"1234"}), "out.pte", add=keyed("b.pte", {"w": b"4321"}))


def test_which_keys_go_with_a_method():
    def keys(source, drop):
        edit(source, "out.pte", drop=drop)
        return list(open_program("out.pte").own_data)

    edit(keyed("a.pte", {"w": b"1234", "vocab": b"abc"}), "a.pte", rename={"forward": "known"}, set={"n": 1})
    assert keys("a.pte", "known") == ["vocab"]
    edit("a.pte", "both.pte", add=delegated("b.pte", "Other", b"?", {"its": b"own"}))
    assert keys("both.pte", "known") == ["w", "vocab", "its"]
    assert keys("both.pte", "forward") == ["w"]


def test_stack_traces_are_stripped():
    source = SAMPLES / "stacktrace.pte"
    edit(source, "out.pte", strip=True)
    assert b"common.py" in source.read_bytes() and b"common.py" not in Path("out.pte").read_bytes()
    assert diff_files(source, "out.pte", ignore=["debug-info"]).exit_status == 0


def test_a_weight_map_survives_only_stripping_and_metadata():
    source = SAMPLES / "stacktrace.pte"
    weight_map = WeightMap(fingerprint(open_program(source), []), {}, {}, {}, [], {})
    edit(source, "out.pte", strip=True, set={"n": 1})
    weight_map.holdings(open_program("out.pte"), [])
    edit(source, "out.pte", rename={"forward": "step"})
    with pytest.raises(pyschema.Error, match="made for another program"):
        weight_map.holdings(open_program("out.pte"), [])


def test_what_belongs_to_a_method_follows_it():
    names = edit(
        SAMPLES / "trainable_external.pte", "a.pte", rename={"forward": "step"}, set={"n": 1}
    ).methods
    assert "__et_training_fqn_step" in names and not any("forward" in name for name in names)
    assert edit("a.pte", "a.pte", drop="step").methods == ["n"]
    bundle = Path("m.bpte")
    suite = bundled.BundledMethodTestSuite("forward", [bundled.BundledMethodTestCase()])
    bundle.write_bytes(bundled.BundledProgram(2, [suite], MLP.read_bytes()).to_bytes())
    edit(bundle, "a.bpte", rename={"forward": "sum"}, add=bundle)
    assert list(open_program("a.bpte").test_cases()) == ["sum", "forward"]
    edit("a.bpte", "a.bpte", drop="sum")
    assert diff_files(bundle, "a.bpte").exit_status == 0


def test_extract():
    source = SAMPLES / "xnnpack_named.pte"
    parts = stored(source)
    assert run_cli("extract", source, "-o", "new/parts").exit_code == 0
    wanted = {"payload.forward.0.XnnpackBackend.bin": parts["payloads"][0]}
    wanted |= {f"blob.{key}.bin": parts[key] for key in open_program(source).own_data}
    assert {path.name: path.read_bytes() for path in Path("new/parts").iterdir()} == wanted


def test_extracted_names_are_only_text():
    keys = ["../up", "/root", "..\\up", "a", "A", "a~4", "a%2Fb", "a/b", "x" * 300, "x" * 301, "", "é\n"]
    named = {key: b"%d" % number for number, key in enumerate(keys)}
    paths = extract(delegated("m.pte", "../Other", b"payload", named), "parts")
    assert sorted(Path("parts").iterdir()) == sorted(paths)
    assert len({path.name.lower() for path in paths}) == len(keys) + 1
    assert [path.read_bytes() for path in paths] == [b"payload", *named.values()]


def test_extract_replaces_no_other_file():
    payload, blob = extract(delegated("m.pte", "Other", b"payload", {"k": b"blob"}), "parts")
    assert extract("m.pte", "parts") == [payload, blob]
    payload.unlink()
    blob.write_bytes(b"mine")
    with pytest.raises(pyschema.Error, match="exists"):
        extract("m.pte", "parts")
    assert (payload.exists(), blob.read_bytes()) == (False, b"mine")


@pytest.mark.posix("symbolic links")
def test_extract_follows_no_link():
    _, blob = extract(delegated("m.pte", "Other", b"payload", {"k": b"blob"}), "parts")
    blob.unlink()
    blob.symlink_to("../outside")
    with pytest.raises(pyschema.Error, match="exists"):
        extract("m.pte", "parts")


def test_an_etrecord_is_named():
    with ZipFile("record.bin", "w") as archive:
        archive.writestr("ETRECORD_V0", "")
    assert "found an ETRecord" in run_cli("inspect", "record.bin").stderr


@pytest.mark.witness
def test_metadata_is_what_the_exporter_writes():
    torch, exir = need_module("torch"), need_module("executorch.exir")
    for path, methods in (("bare.pte", None), ("wanted.pte", VALUES)):
        exported = torch.export.export(torch.nn.ReLU(), (torch.ones(1),))
        Path(path).write_bytes(exir.to_edge(exported, constant_methods=methods).to_executorch().buffer)
    edit("bare.pte", "out.pte", set=VALUES)
    assert diff_files("wanted.pte", "out.pte").exit_status == 0
    module = load("out.pte")
    found = [run(module, method=name) for name in VALUES]
    assert found == [[2048], [True], [0.5], ["né"], [2, 7], [1], [], [1.5, "x"]]


@pytest.mark.witness
def test_each_kind_of_edit_runs():
    x = np.arange(8, dtype="f").reshape(2, 4)
    builder = ProgramBuilder()
    count = builder.method("count")
    total = count.state(np.array([10], "f"))
    summed = count.call("aten::add.out", total, np.array([3], "f"), 1, out=count.tensor((1,)))
    count.call("aten::copy_", total, summed, False)
    count.output(summed)
    builder.save("count.pte")
    sources = {"forward": "xnnpack_named.pte", "inline": "xnnpack_inline.pte", "plain": "stacktrace.pte"}
    wanted = {name: run(load(SAMPLES / source), x)[0].tolist() for name, source in sources.items()}
    edit(SAMPLES / sources["inline"], "inline.pte", rename={"forward": "inline"})
    others = ["inline.pte", "count.pte", SAMPLES / sources["forward"]]
    edit(SAMPLES / sources["plain"], "all.pte", rename={"forward": "plain"}, add=others, strip=True)
    for dropped in wanted:
        edit("all.pte", "out.pte", drop=dropped)
        module = load("out.pte")
        assert {*module.method_names()} == {"count", *wanted} - {dropped}
        for name in wanted.keys() - {dropped}:
            assert run(module, x, method=name)[0].tolist() == wanted[name]
        assert [run(module, method="count")[0].item() for _ in range(2)] == [13, 16]


@pytest.mark.witness
@pytest.mark.corpus
@pytest.mark.parametrize("is_merged", [False, True])
def test_programs_that_share_a_data_file_run(is_merged):
    source, data = (CORPUS / "executorch" / f"xnnpack_external.{suffix}" for suffix in ("pte", "ptd"))
    merge(source, [data], "merged.pte")
    edit(source, "out.pte", rename={"forward": "twin"}, add="merged.pte" if is_merged else source)
    runs = expected(source)["runs"]
    assert_recorded_outputs(load("out.pte", data), runs + [case | {"method": "twin"} for case in runs])


@pytest.mark.witness
@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_an_added_program_gives_its_recorded_outputs(path):
    facts = expected(path)
    merge(path, data_files(path), "added.pte")
    own = renamed(SAMPLES / "mutable_state.pte", "base.pte")
    edit("base.pte", "both.pte", add="added.pte", set={"answer": 42}, strip=True)
    assert_recorded_outputs(load("both.pte"), facts.get("runs") or facts["eager_runs"])
    edit("both.pte", "rest.pte", drop=[*own, "answer"])
    assert diff_files("added.pte", "rest.pte", ignore=["debug-info"]).exit_status == 0
