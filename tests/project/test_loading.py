import copy
import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyschema
from tests.support.mirrors import write_files

FILES = {
    "game.fbs": """
        include "items.fbs";
        namespace MyGame;
        union Held { Left: Items.Sword, Right: Items.Sword }
        table Monster { hp: short = 100; color: Items.Color; held: Held; }
        table Sword {}
        root_type Monster;
    """,
    "inc/items.fbs": "namespace Items; enum Color : byte { Red, Blue } table Sword { damage: int; }",
}


@pytest.fixture
def mirror(tmp_path):
    return pyschema.load(write_files(tmp_path, FILES), include=[tmp_path / "inc"])


def test_types_are_found_by_qualified_or_unique_name(mirror):
    assert mirror.root is mirror["MyGame.Monster"] is mirror["Monster"]
    assert mirror["Left"].__bases__ == (mirror["Items.Sword"],)
    assert list(mirror) == ["Items.Color", "Items.Sword", "MyGame.Held", "MyGame.Monster", "MyGame.Sword"]
    assert "Table" not in mirror


@pytest.mark.parametrize(
    ("name", "message"),
    [("Sword", "could be Items.Sword or MyGame.Sword"), ("monstr", "did you mean `Monster`")],
)
def test_other_names_get_a_message(mirror, name, message):
    with pytest.raises(pyschema.Error, match=message):
        mirror[name]
    assert mirror.get(name) is None


def test_a_schema_without_a_root_says_so(tmp_path):
    with pytest.raises(pyschema.Error, match="has no root_type"):
        _ = pyschema.load(write_files(tmp_path, {"s.fbs": "table T {}"})).root


def test_loading_writes_nothing_and_keeps_the_source_in_reach(mirror, tmp_path):
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["game.fbs", "inc", "items.fbs"]
    assert "hp: Int16 = 100" in inspect.getsource(mirror.root)


def test_a_changed_file_gives_new_classes_and_the_old_ones_still_work(tmp_path):
    path = write_files(tmp_path, {"s.fbs": "table T { a: int = 1; } root_type T;"})
    old = pyschema.load(path).root
    assert pyschema.load(path).root is old
    path.write_text("table T { a: int = 2; } root_type T;")
    assert (old().a, pyschema.load(path).root().a) == (1, 2)
    assert pickle.loads(pickle.dumps(old())) == old()


def test_threads_get_the_same_classes(tmp_path):
    path = write_files(tmp_path, {"s.fbs": "table Raced { a: [int]; } root_type Raced;"})
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: pyschema.load(path).root, range(16)))) == 1


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_values_pickle_and_copy(mirror, protocol):
    value = mirror.root(color=mirror["Color"].Blue, held=mirror["Right"](3))
    assert pickle.loads(pickle.dumps(value, protocol)) == value == copy.deepcopy(value)


def test_a_process_that_never_saw_the_schema_reads_a_pickle(mirror, tmp_path):
    value = mirror.root(color=mirror["Color"].Blue, held=mirror["Right"](3))
    (tmp_path / "game.fbs").unlink()
    script = (
        "import pickle, sys; value = pickle.load(sys.stdin.buffer); value.hp += 1;"
        "pickle.dump((value, value.to_bytes()), sys.stdout.buffer)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(value))
    value.hp += 1
    assert pickle.loads(output) == (value, value.to_bytes())
