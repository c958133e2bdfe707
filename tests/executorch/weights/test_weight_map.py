"""`map_weights`, with a made-up exporter, and what `replace`, `split` and `diff` make of its map."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pyschema
from pyschema.executorch import (
    ProgramBuilder,
    WeightMap,
    diff_files,
    map_weights,
    open_data,
    open_program,
    replace_weights,
    save_data,
    split,
)
from tests.support import run_cli
from tests.support.layers import program, random, refused

ZEROS = np.zeros(4, "f")
OLD = {
    "a.weight": random(4, 4),
    "a.bias": ZEROS,
    "b.weight": random(4, 4),
    "b.bias": ZEROS.copy(),
    "aux": random(3),
}
NEW = {key: random(*array.shape, seed=seed) for seed, (key, array) in enumerate(OLD.items(), 1)}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def twins(w, path="second.pte"):
    """Two layers that start out equal, and a literal that equals their biases."""
    layer, constants = [w["a.weight"], w["a.bias"]], [w["b.weight"], w["b.bias"], ZEROS.copy()]
    return Path(program(layer, constants=constants, path=path)).read_bytes()


def computing(function):
    """An exporter that stores `w` as it is, and beside it what `function` makes of the weights."""

    def export(w, path="second.pte"):
        return Path(program(constants=[w["w"], np.array(function(w), order="C")], path=path)).read_bytes()

    return export


def mapped(export=twins, old=OLD, **options):
    export(old, "m.pte")
    map_weights("m.pte", export, old, **options).save("m.json")
    return "m.json"


def assert_fresh(export, new, path="out.pte", data=()):
    export(new, "fresh.pte")
    assert diff_files(path, "fresh.pte", data=(data, ())).exit_status == 0


def test_twins_zeros_and_literals_are_told_apart():
    result = replace_weights("m.pte", NEW, "out.pte", map=mapped())
    assert (sorted(result.replaced), result.ignored) == (sorted(NEW.keys() - {"aux"}), ["aux"])
    assert_fresh(twins, NEW)
    replace_weights("out.pte", {"a.bias": ZEROS}, "out.pte", map=WeightMap.load("m.json"))
    assert_fresh(twins, NEW | {"a.bias": ZEROS})


ARRANGED = {
    "permuted": lambda w: w["w"].transpose(2, 0, 1),
    "a third": lambda w: w["w"][2:4].reshape(8, 2),
    "broadcast": lambda w: np.broadcast_to(w["w"][:1], (3, 4, 2)),
    "cast": lambda w: w["w"].astype("e"),
    "cast twice": lambda w: w["w"].astype("e").astype("f"),
    "mask": lambda w: np.tri(3),
}


@pytest.mark.parametrize("dtype", ["f", "e", ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ARRANGED)
def test_arrangements(name, dtype):
    export, new = computing(ARRANGED[name]), {"w": random(6, 4, 2).astype(dtype)}
    replace_weights("m.pte", new, "out.pte", map=mapped(export, {"w": np.ones((6, 4, 2), dtype)}))
    assert_fresh(export, new)


@pytest.mark.parametrize(
    "function", [np.abs, np.tanh, np.round, lambda v: np.minimum(v, 10_000), lambda v: v[::2]]
)
def test_a_key_that_goes_into_something_computed_is_refused_even_if_that_leaves_its_real_value(function):
    export, old = computing(lambda w: function(w["v"])), {"w": random(3), "v": np.zeros(8, "f")}
    with pytest.raises(pyschema.Error, match=r"(?s)go into forward: constant 1 \(float32.*narrowed.*'v'"):
        mapped(export, old)
    new = old | {"w": -old["w"]}
    replace_weights("m.pte", new, "out.pte", map=mapped(export, old, keys="w"))
    assert_fresh(export, new)
    refused(
        "'v' has changed, but is not among the `keys`",
        "m.pte",
        new | {"v": random(8)},
        map="m.json",
        keep_copies=True,
        ignore_extra=True,
    )


@pytest.mark.parametrize("dtype", ["f", "e", ml_dtypes.bfloat16])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[1:2], np.s_[:, 3:]])
@pytest.mark.parametrize("bounds", [(None, 10_000), (-10_000, None)])
def test_a_clamp_shows_in_any_slice(dtype, part, bounds):
    export = computing(lambda w: np.clip(w["w"][part].astype("f"), *bounds).astype(dtype))
    with pytest.raises(pyschema.Error, match=r"(?s)go into.*computes with those keys\. Or .* each time"):
        mapped(export, {"w": random(4, 4).astype(dtype)})


def test_values_beyond_those_that_were_tried_are_refused():
    export, old = computing(lambda w: np.minimum(w["w"], 50_000)), {"w": np.array([-1e6, 0, 1], "f")}
    within, beyond = {"w": np.array([-9e5, 1e4, 0], "f")}, {"w": np.array([0, 6e4, 0], "f")}
    replace_weights("m.pte", within, "out.pte", map=mapped(export, old))
    assert_fresh(export, within)
    refused("'w' has values beyond -1e.06 to", "m.pte", beyond, map="m.json")
    assert replace_weights("m.pte", beyond, "out.pte", map="m.json", keep_copies=True).replaced == ["w"]
    save_data("beyond.ptd", beyond)
    assert diff_files("m.pte", "beyond.ptd", map="m.json").not_compared == ["w"]


@pytest.mark.parametrize(("old", "bounds"), [(14.3, (None, 100)), (0, (-1, None)), (-2, (-50, None))])
def test_a_clamp_of_a_single_number_shows_on_either_side(old, bounds):
    with pytest.raises(pyschema.Error, match="go into"):
        mapped(computing(lambda w: np.clip(w["w"], *bounds)), {"w": np.array(old, "f")})


@pytest.mark.parametrize("new", [150, -150])
def test_a_single_number_may_grow_or_change_its_sign(new):
    export, weights = computing(lambda w: w["v"]), {"w": np.array(14.3, "f"), "v": random(3)}
    replace_weights("m.pte", {"w": np.array(new, "f")}, "out.pte", map=mapped(export, weights))
    assert_fresh(export, weights | {"w": np.array(new, "f")})


def test_a_single_number_is_not_vouched_for_on_the_side_where_it_never_changed():
    weight_map = mapped(computing(lambda w: np.maximum(w["w"], 0)), {"w": np.array(0, "f")})
    refused("'w' has values beyond 0 to", "m.pte", {"w": np.array(-1.5, "f")}, map=weight_map)


def test_a_clamp_of_a_single_integer_shows():
    with pytest.raises(pyschema.Error, match="go into"):
        mapped(computing(lambda w: np.minimum(w["w"], 1000)), {"w": np.array(5)})


def test_methods_of_metadata_may_be_added_before_or_after_mapping():
    def add_metadata(name):
        with open_program("m.pte") as pte:
            method = ProgramBuilder().method(name)
            method.output(3)
            pte.program.execution_plan.append(method.plan)
            pte.save("m.pte")

    twins(OLD, "m.pte")
    add_metadata("get_before")
    weight_map = map_weights("m.pte", twins, OLD)
    add_metadata("get_after")
    replace_weights("m.pte", NEW, "out.pte", map=weight_map)
    twins(NEW, "fresh.pte")
    subjects = [difference.subject for difference in diff_files("out.pte", "fresh.pte").differences]
    assert subjects == ["method get_before", "method get_after"]


def test_a_number_or_a_payload_that_depends_on_a_key_is_refused():
    def calibrated(w, path="second.pte"):
        builder = ProgramBuilder()
        builder.method().output(w["aux"], float(w["aux"].max()))
        builder.save(path)
        return Path(path).read_bytes()

    def opaque(w, path="second.pte"):
        return Path(program(other_backend=w["aux"].tobytes(), path=path)).read_bytes()

    for export, message in (
        (calibrated, "the program changes in forward"),
        (opaque, "payload of SomeBackend"),
    ):
        with pytest.raises(pyschema.Error, match=message):
            mapped(export)


def test_small_keys_of_a_narrow_type_get_different_values():
    def export(w, path="second.pte"):
        return Path(program(constants=w.values(), path=path)).read_bytes()

    old = {f"gate{number}": np.zeros((), ml_dtypes.bfloat16) for number in range(60)}
    old |= {f"count{number}": np.array(0) for number in range(5)} | {"on": np.array(True)}
    new = {key: np.array(number % 50, array.dtype) for number, (key, array) in enumerate(old.items(), 35)}
    replace_weights("m.pte", new, "out.pte", map=mapped(export, old))
    assert_fresh(export, new)


def test_a_number_that_is_broadcast():
    export, new = computing(lambda w: np.full((2, 3), w["w"])), {"w": random(1)}
    replace_weights("m.pte", new, "out.pte", map=mapped(export, {"w": np.ones(1, "f")}))
    assert_fresh(export, new)


def test_tied_keys():
    export, table = computing(lambda w: w["w"].T), random(4, 3)
    replace_weights(
        "m.pte", {"tied": -table}, "out.pte", map=mapped(export, {"tied": table, "w": table}, keys="tied")
    )
    assert_fresh(export, {"w": -table})
    refused("must all get one new value$", "m.pte", {"tied": -table, "w": table}, map="m.json")

    copies = {"tied": table.copy(), "w": table}
    refused("must all get one new value", "m.pte", {"tied": -table}, map=mapped(export, copies))
    replace_weights("m.pte", dict.fromkeys(copies, -table), "out.pte", map="m.json")
    assert_fresh(export, {"w": -table})


def test_a_state_dict_that_export_overwrites_is_restored():
    model = {key: array.copy() for key, array in OLD.items()}

    def export(w, path="second.pte"):
        for key, array in w.items():
            model[key][...] = array
        return twins(model, path)

    def failing(w):
        export(w)
        raise ValueError("no range")

    replace_weights("m.pte", NEW, "out.pte", map=mapped(export, model))
    assert_fresh(twins, NEW)
    with pytest.raises(pyschema.Error, match=r"export failed with random values.*no range"):
        map_weights("m.pte", failing, model)
    np.testing.assert_equal(model, OLD)


@pytest.mark.parametrize(
    ("export", "state_dict", "message"),
    [
        (lambda w: twins(OLD), OLD, "does not change with the chosen keys"),
        (lambda w: twins(w, "m.pte"), OLD, "must not overwrite"),
        (
            lambda w: twins(w | {"a.weight": OLD["a.weight"]}),
            OLD,
            "has the value of 'a.weight', but did not change",
        ),
        (lambda w: computing(len)({"w": w["aux"]}), OLD, "did not make the program"),
        (lambda w: "second.pte", OLD, "must return the program's bytes"),
        (twins, NEW, "was not exported with this state dict"),
        (twins, "old.safetensors", "expected a state dict"),
    ],
)
def test_a_wrong_export_or_state_dict_is_refused(export, state_dict, message):
    twins(OLD, "m.pte")
    with pytest.raises(pyschema.Error, match=message):
        map_weights("m.pte", export, state_dict)


def test_a_map_fits_no_other_program():
    mapped(keys="a.*")
    new = {"a.bias": NEW["a.bias"]}
    twins(OLD | {"b.bias": ZEROS + 1}, "other values.pte")
    program([OLD["a.weight"], ZEROS], constants=[OLD["b.weight"], ZEROS], path="other graph.pte")
    for other in ("other values.pte", "other graph.pte"):
        refused("m.json was made for another program", other, new, map="m.json")
    refused("--map or --names, not both", "m.pte", new, map="m.json", names=OLD)
    refused(
        r"is float32\[4\], but the new value is float32\[2, 2\]",
        "m.pte",
        {"a.bias": random(2, 2)},
        map="m.json",
    )
    with pytest.raises(pyschema.Error, match="also the weight map"):
        replace_weights("m.pte", new, "m.json", map="m.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-9], "not the JSON of a weight map"),
        (lambda text: "[" * 100_000, "not the JSON of a weight map"),
        (lambda text: "[]", "not a weight map"),
        (lambda text: text.replace('"key": "a.bias"', '"key": "b.bias"'), "damaged or was edited"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2; upgrade"),
    ],
)
def test_a_damaged_map(damage, message):
    Path("m.json").write_text(damage(Path(mapped()).read_text()))
    refused(f"m.json: .*{message}", "m.pte", NEW, map="m.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_map_that_was_saved_again_by_an_editor(encoding):
    content = json.loads(Path(mapped()).read_text())
    assert content["places"]["forward: delegate 0: weight 1"] == [{"key": "a.bias"}]
    Path("again.json").write_text(json.dumps(content, indent=1, sort_keys=True), encoding, newline="\r\n")
    assert WeightMap.load("again.json") == WeightMap.load("m.json")


def test_the_commands_take_a_map():
    options = "--map", mapped()
    save_data("new.ptd", NEW)
    assert (
        run_cli(
            "split", "m.pte", "-o", "m.pte", "--data", "m.ptd", "--send", "a.*", "a.ptd", *options
        ).exit_code
        == 0
    )
    assert (list(open_data("m.ptd"))[:2], len(open_data("a.ptd"))) == (["b.weight", "b.bias"], 2)
    files = "--data", "m.ptd", "--data", "a.ptd", "--data-output", "m.ptd", "--data-output", "a.ptd"
    assert run_cli("replace", "m.pte", "--with", "new.ptd", "-o", "m.pte", *files, *options).exit_code == 0
    assert_fresh(twins, NEW, "m.pte", ["m.ptd", "a.ptd"])
    result = run_cli("diff", "m.pte", "new.ptd", "--data-a", "m.ptd", "--data-a", "a.ptd", *options)
    assert (result.exit_code, result.output) == (0, "no differences\n")


def test_a_program_with_data_files_is_mapped():
    def export(w, path="second.pte"):
        twins(w, path)
        split(path, path, data := Path(path).with_suffix(".ptd"))
        return open_program(path, data)

    weight_map = mapped(export, data="m.ptd")
    replace_weights("m.pte", NEW, "out.pte", map=weight_map, data="m.ptd", data_output="out.ptd")
    assert_fresh(twins, NEW, data=["out.ptd"])
    with pytest.raises(pyschema.Error, match="second export has external weights"):
        map_weights("m.pte", lambda w: export(w).buffer, OLD, data="m.ptd")


def test_a_constant_that_two_methods_share_in_a_data_file_is_not_changed_for_one():
    def export(w, path="second.pte"):
        builder = ProgramBuilder()
        for name in "ab":
            builder.method(name).output(w[f"{name}.bias"])
        builder.save(path)
        return Path(path).read_bytes()

    weight_map = mapped(export, {key: OLD[key] for key in ("a.bias", "b.bias")})
    split("m.pte", "lean.pte", "w.ptd", map=weight_map)
    options = {"map": weight_map, "data": "w.ptd", "data_output": "out.ptd"}
    refused("is stored once for a: constant 0", "lean.pte", {"a.bias": ZEROS + 1}, **options)


def test_diff_by_a_map_knows_which_layer_has_which_key():
    def differing(checkpoint, **options):
        save_data("w.ptd", checkpoint)
        found = diff_files("m.pte", "w.ptd", map="m.json", **options)
        assert found.not_compared == []
        return sorted(difference.subject for difference in found.differences)

    mapped(old=NEW, keys=["*.weight", "a.bias"])
    assert differing(NEW) == differing(NEW | {"a.bias": NEW["a.bias"] + 0.1}, atol=0.2) == []
    assert differing(NEW | {"a.weight": NEW["b.weight"], "b.weight": NEW["a.weight"]}) == [
        "a.weight",
        "b.weight",
    ]
    assert differing(NEW | {"b.bias": ZEROS, "a.bias": random(5), "more": ZEROS}) == [
        "a.bias",
        "b.bias",
        "more",
    ]
    assert differing({key: NEW[key] for key in NEW if key != "a.bias"}) == ["a.bias"]


def test_diff_by_a_map_passes_over_counters_and_names_the_other_keys_that_are_absent():
    mapped(old=OLD | {"bn.num_batches_tracked": np.array(0)}, keys="a.*")
    save_data("all.ptd", OLD | {"bn.num_batches_tracked": np.array(9)})
    assert diff_files("m.pte", "all.ptd", map="m.json").exit_status == 0
    save_data("some.ptd", {key: OLD[key] for key in ("a.weight", "a.bias")})
    found = diff_files("m.pte", "some.ptd", map="m.json")
    assert (found.differences, found.not_compared) == ([], ["b.weight", "b.bias", "aux"])
    assert diff_files("m.pte", "some.ptd", map="m.json", ignore=["missing-weights"]).exit_status == 0
