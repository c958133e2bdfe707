"""`verify`, `diff` and `inspect` with `--schema`."""

import dataclasses
import json
import random
import struct
import tempfile
from pathlib import Path

import pytest
from flatbuffers import flexbuffers

import pyschema
from tests.support import ROOT, corpus_files, run_cli
from tests.support.verifier import Verifier
from tests.support.zoo import SCHEMA, exactly, random_item, zoo

Z = zoo()
Item = Z.Item


@pytest.fixture
def run(tmp_path):
    """Run a command on files with the given contents, by the zoo's schema or by one given as text."""

    def run(command, *arguments, schema=None):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))  # Windows refuses to write to a mapped file.
        path, words = SCHEMA, []
        if schema:
            (path := tmp_path / "my schema.fbs").write_text(schema)
        for number, argument in enumerate(arguments):
            if isinstance(argument, pyschema.Table | bytes):
                content = argument if isinstance(argument, bytes) else argument.to_bytes()
                (argument := folder / f"{number}.bin").write_bytes(content)
            words.append(argument)
        return run_cli(command, *words, "--schema", path)

    return run


@pytest.fixture
def encode(tmp_path):
    def encode(schema, **fields):
        (path := tmp_path / "writer.fbs").write_text(schema)
        return pyschema.load(path).root.from_dict(fields).to_bytes()

    return encode


OLDER = "table A { x: int; } union U { A } table T { a: A; u: U; } root_type T;"
NEWER = "table A { x: int; s: string; } table B {} union U { A, B } table T { a: A; u: U; } root_type T;"
CHAIN = "table T { next: T; x: int; } root_type T;"


def test_verify_gives_the_path_of_the_first_fault(run):
    data = Item(children=[Item(), Item(name="tea")]).to_bytes()
    assert run("verify", data).stdout.endswith("0.bin: ok\n")
    done = run("verify", data.replace(b"tea\0", b"teas"))
    assert done.exit_code == 1
    assert "Item.children[1].name: a string does not end with a NUL byte (at byte" in done.stdout


@pytest.mark.parametrize(
    ("change", "option"),
    [((b"ZOOS", b"\0\0\0\0"), "--raw-binary"), ((b"tea", b"t\xffa"), "--allow-non-utf8")],
)
def test_a_fault_names_the_option_that_accepts_it(run, change, option):
    data = Item(name="tea").to_bytes().replace(*change)
    assert option in run("verify", data).stdout
    assert option in run("inspect", data).stderr
    assert run("verify", data, option).exit_code == run("inspect", data, option).exit_code == 0
    assert run("diff", data, Item(name="t"), option).exit_code == 1


def test_verify_says_what_it_did_not_check(run, encode):
    done = run("verify", encode(NEWER, a={"s": "new"}, u_type="B", u={}), schema=OLDER)
    assert done.exit_code == 0 and "not checked: fields of A that this schema lacks, in T.a (" in done.stdout
    assert "not checked: member 2 of U that this schema lacks, in T.u (" in done.stdout
    assert "not checked: 40 bytes after the buffer" in run("verify", Item().to_bytes() + b"x" * 40).stdout


def test_verify_finds_newer_fields_in_vectors_and_nested_buffers(run, encode):
    schema = """table A { %s } table I { all: [A]; }
        table T { i: [ubyte] (nested_flatbuffer: "I"); } root_type T;"""
    data = encode(schema % "kg: int;", i={"all": [{}, {"kg": 4}, {"kg": 5}]})
    line = run("verify", data, schema=schema % "").stdout.splitlines()[1]
    assert "fields of A that this schema lacks, in T.i.all[1] (" in line and "and 1 other place" in line


def test_bytes_in_doubt_are_not_said_to_follow_the_buffer(run, encode):
    schema = "table T { a: int; %s } root_type T;"
    data, older = encode(schema % "v: [int];", a=1, v=[7] * 16), schema % ""
    assert "the last 68 bytes, which may or may not" in run("verify", data, schema=older).stdout
    space = json.loads(run("inspect", data, "--json", schema=older).stdout)["space"]
    assert space["trailing"] == 0 and space["unknown"] >= 68
    done = run("diff", data, data[:-1] + b"x", "--json", schema=older)
    assert done.exit_code == 2 and json.loads(done.stdout)["differences"] == []


def chain(depth, link="next"):
    return {link: chain(depth - 1, link)} if depth > 1 else {}


STOCK = """
    table T { next: T; old: T (deprecated); inner: [ubyte] (nested_flatbuffer: "T"); all: [T]; wide: long; }
    root_type T;
"""


def shared_tables(count):
    """A small buffer of `STOCK` in which a verifier visits this many tables."""
    rows, rest = divmod(count - 1, 1000)
    data = bytearray(struct.pack("<I8H2H", 24, 14, 8, 0, 0, 0, 4, 0, 0, 4, 4))
    row = len(data) + 12 + 4 * (rows + rest)
    leaf = row + 12 + 4 * 999
    for targets in ([row] * rows + [leaf] * rest, [leaf] * 999):
        data += struct.pack("<iII", len(data) - 4, 4, len(targets))
        for target in targets:
            data += struct.pack("<I", target - len(data))
    return bytes(data + struct.pack("<i", len(data) - 20))


@pytest.fixture
def at_stock_limits(encode):
    """Buffers of `STOCK`, each with what stock verifiers have against it."""
    wide = encode(STOCK, wide=1)
    return [
        (encode(STOCK, **chain(64)), ""),
        (encode(STOCK, **chain(65)), "tables nest 65 deep, and they stop at 64"),
        (encode(STOCK, **chain(65, "old")), ""),
        (encode(STOCK, inner=chain(64)), ""),
        (encode(STOCK, inner=chain(65)), "tables nest 65 deep"),
        (wide, ""),
        (struct.pack("<II", int.from_bytes(wide[:4], "little") + 4, 0) + wide[4:], "8 is needed for T.wide"),
    ]


def assert_objections(run, cases):
    for data, objection in cases:
        done = run("verify", data, schema=STOCK)
        assert done.exit_code == 0 and objection in done.stdout
        assert ("stock verifiers refuse" in done.stdout) == bool(objection)


def test_verify_says_when_stock_verifiers_would_refuse(run, at_stock_limits, monkeypatch):
    monkeypatch.setattr("pyschema.inspection.verdict.STOCK_TABLES", 2500)
    counted = [(shared_tables(2500), ""), (shared_tables(2501), "2,501 tables, and they stop at 2,500")]
    assert_objections(run, at_stock_limits + counted)


@pytest.mark.witness
def test_flatcs_verifier_has_those_limits(run, at_stock_limits, tmp_path):
    counted = [(shared_tables(1_000_000), ""), (shared_tables(1_000_001), "they stop at 1,000,000")]
    assert_objections(run, counted)
    (tmp_path / "stock.fbs").write_text(STOCK)
    verifier = Verifier(tmp_path, [pyschema.load(tmp_path / "stock.fbs").schema], stock_limits=True)
    buffers, objections = zip(*at_stock_limits, *counted, strict=True)
    assert verifier.accepts(0, buffers) == [not objection for objection in objections]


def test_first_reads_one_buffer_and_takes_the_rest_for_data(run):
    data, first = Item(count=3).to_bytes(size_prefixed=True), ("--size-prefixed", "--first")
    whole = data + bytes(24) + b"x" * 16
    assert "is read with --first" in run("verify", whole, "--size-prefixed").stdout
    assert run("verify", whole, *first).stdout.endswith("ok\nnot checked: 40 bytes after the buffer\n")
    report = json.loads(run("inspect", whole, *first, "--json").stdout)
    assert_adds_up(report, len(whole))
    assert (report["buffers"], report["space"]["trailing"]) == (1, 40)
    assert "1 of 40 bytes differ" in run("diff", whole, whole[:-1] + b"y", *first).stdout
    assert "count: 3 -> 4" in run("diff", whole, Item(count=4).to_bytes(size_prefixed=True), *first).stdout
    assert "--first needs --size-prefixed" in run("verify", whole, "--first").stderr

    decoded = run_cli("decode", SCHEMA, "-", *first, input=whole)
    assert json.loads(decoded.stdout)["count"] == 3 and "40 bytes follow" in decoded.stderr
    assert "--drop-trailing" in run_cli("encode", SCHEMA, "-", "--size-prefixed", input=decoded.stdout).stderr


def test_a_limit_is_no_fault_and_can_be_raised(run, tmp_path):
    (tmp_path / "chain.fbs").write_text(CHAIN)
    table, files = pyschema.load(tmp_path / "chain.fbs").root, []
    for x in (1, 2):
        value = table(x=x)
        for _ in range(450):
            value = table(next=value)
        files.append(value.to_bytes(limits=pyschema.Limits(depth=500)))
    done = run("verify", files[0], schema=CHAIN)
    assert done.exit_code == 2 and "--max-depth" in done.stderr
    assert run("inspect", files[0], "--max-depth=500", schema=CHAIN).exit_code == 0
    assert run("diff", *files, "--max-depth=500", schema=CHAIN).stdout.endswith(
        "next.x: 1 -> 2\n1 difference\n"
    )


def test_options_that_would_be_ignored_are_refused(run):
    assert "--root-type needs --schema" in run_cli("verify", "a.pte", "--root-type", "T").stderr
    assert "--instructions does not go with --schema" in run("inspect", Item(), "--instructions").stderr
    assert "Only one" in run("diff", "-", "-").stderr


def test_every_buffer_of_a_stream_is_looked_at(run):
    def stream(*counts):
        return b"".join(Item(count=count).to_bytes(size_prefixed=True) for count in counts)

    assert "ok, 3 buffers" in run("verify", stream(1, 2, 3), "--size-prefixed").stdout
    assert "message 2 is cut off" in run("verify", stream(1, 2, 3)[:-1], "--size-prefixed").stdout
    lines = run("diff", stream(1, 2), stream(1, 5, 6), "--size-prefixed").stdout.splitlines()
    assert lines == ["number of buffers: 2 -> 3", "[1].count: 2 -> 5", "2 differences"]
    report = json.loads(run("inspect", stream(1, 2, 3), "--size-prefixed", "--json").stdout)
    assert (report["buffers"], report["space"]["header"], report["types"][0]["count"]) == (3, 36, 3)


def words(*pairs):
    return Item(words=pyschema.keep_order(Z.Word(*pair) for pair in pairs))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (Item(), Item(tint=Z.Tint.Warm), "tint: Cool -> Warm"),
        (Item(), Item(ratio=0.1), "ratio: 0.5 -> 0.1"),
        (Item(), Item(exact=-0.0), "exact: 0.0 -> -0.0"),
        (Item(), Item(maybe=0), "maybe: absent -> 0"),
        (Item(), Item(ints=[]), "ints: absent -> []"),
        (Item(name="a"), Item(name="\x1b[2J"), r"name: 'a' -> '\x1b[2J'"),
        (Item(raw=b"ab"), Item(raw=b"a"), "raw: [97, 98] -> [97]"),
        (Item(part=Z.Leaf(1)), Item(part=Z.Twin(1)), "part: Leaf(n=1) -> Twin(n=1)"),
        (Item(parts=[Z.Note("a")]), Item(parts=[Z.Note("b")]), "parts[0]: 'a' -> 'b'"),
        (Item(letter=Z.Leaf(1)), Item(letter=Z.Leaf(2)), "letter.n: 1 -> 2"),
        (
            Item(pairs=[Z.Pair(1, 2)] * 2),
            Item(pairs=[Z.Pair(1, 2), Z.Pair(1, 3)]),
            "pairs[1].wide: 2.0 -> 3.0",
        ),
        (Item(names=["a"]), Item(names=["a", "b"]), "names[1]: added 'b'"),
        (words(("b", 1)), words(("a", 0), ("b", 1)), "words[text='a']: added Word(text='a')"),
        (words(("a", 1), ("a", 2)), words(("a", 1), ("a", 3)), "words[text='a' #2].page: 2 -> 3"),
        (words(("a", 1), ("b", 2)), words(("b", 2), ("a", 1)), "words: the elements are in another order"),
        (
            Item(ranks=[Z.Rank(1), Z.Rank(2)]),
            Item(ranks=[Z.Rank(2)]),
            "ranks[place=1]: removed Rank(place=1)",
        ),
        (Item(ints=[1] * 20), Item(ints=[1] * 21), "ints: 20 -> 21 elements"),
        (
            Item(longs=[2**62] * 70_001),
            Item(longs=[2**62] * 70_000 + [2**62 + 1]),
            f"longs: 1 of 70,001 elements differ, by at most 1 (mean 1); "
            f"first at [70000]: {2**62} -> {2**62 + 1}",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_diff_gives_the_path_and_both_values(run, old, new, expected):
    done = run("diff", old, new)
    assert (done.exit_code, done.stdout) == (1, f"{expected}\n1 difference\n")


def test_diff_sees_exactly_the_fields_that_changed(run):
    rng = random.Random(5)
    for _ in range(60):
        old, other = (Item.from_bytes(random_item(rng, density=0.8).to_bytes()) for _ in "ab")
        name = rng.choice([each.name for each in dataclasses.fields(Item) if each.name != "locale"])
        new = dataclasses.replace(old, **{name: getattr(other, name)})
        stored_otherwise = new.to_bytes(force_align=256)
        found = json.loads(run("diff", old, stored_otherwise, "--json").stdout)["differences"]
        assert bool(found) == (exactly(old) != exactly(new))
        assert all(each["subject"].startswith(name) for each in found)


def test_tolerances_apply_to_floats_alone(run):
    def item(x, **more):
        return Item(ratio=x, pair=Z.Pair(1, x), floats=[x] * 40, next=Item(floats=[x, float("nan")]), **more)

    assert "4 differences" in run("diff", item(100), item(100.5), "--atol=0.4").stdout
    assert run("diff", item(100), item(100.5), "--atol=0.5").exit_code == 0
    assert run("diff", item(100), item(100.5), "--rtol=0.01").exit_code == 0
    done = run("diff", item(1, count=1, ints=[1] * 40), item(1, count=2, ints=[2] * 40), "--atol=9")
    assert "2 differences" in done.stdout


def test_diff_looks_into_flexbuffers(run, tmp_path):
    schema = "table T { f: [ubyte] (flexbuffer); } root_type T;"
    (tmp_path / "flex.fbs").write_text(schema)
    table = pyschema.load(tmp_path / "flex.fbs").root
    old, new = (table(bytes(flexbuffers.Dumps(each))) for each in ({"a": [1, 2]}, {"a": [1, 3], "b": None}))
    lines = run("diff", old, new, schema=schema).stdout.splitlines()
    assert lines == ["f['a'][1]: 2 -> 3", "f['b']: absent -> null", "2 differences"]


def test_diff_compares_the_bytes_after_the_buffer(run):
    data = Item().to_bytes()
    assert "bytes after the buffer: 0 -> 40 bytes" in run("diff", data, data + b"x" * 40).stdout
    done = run("diff", data + b"x" * 40, data + b"x" * 39 + b"y")
    assert done.exit_code == 1 and "bytes after the buffer: 1 of 40 bytes differ" in done.stdout


def test_what_a_newer_schema_added_is_not_called_equal(run, encode):
    old, new = (encode(NEWER, a={"s": text}, u_type="B", u={}) for text in "ab")
    done = run("diff", old, new, "--json", schema=OLDER)
    assert done.exit_code == 2 and json.loads(done.stdout)["not_compared"] == ["a", "u"]
    assert run("diff", old, old, schema=OLDER).exit_code == 0


def assert_adds_up(report, size):
    space = report["space"]
    assert sum(space.values()) == report["size"] == size and min(space.values()) >= 0
    content = sum(space[part] for part in ("tables", "vectors", "strings", "shared"))
    assert sum(each["bytes"] for each in report["types"]) == content
    for table in report["types"]:
        assert table["bytes"] == 4 * table["count"] + sum(each["bytes"] for each in table["fields"])


def test_inspect_counts_each_field(run):
    data = Item(
        names=["tea", "coffee"], longs=[1, 2], part=Z.Pair(1, 2), letter=Z.Leaf(1), locale=None
    ).to_bytes()
    report = json.loads(run("inspect", data + b"x" * 40, "--json").stdout)
    assert_adds_up(report, len(data) + 40)
    sizes = {each["name"]: each["bytes"] for table in report["types"] for each in table["fields"]}
    assert sizes == {"names": 4 + 12 + 8 + 11, "longs": 4 + 20, "part": 1 + 4 + 16, "letter": 4 + 4, "n": 8}
    assert report["space"]["unknown"] == 0 and report["space"]["trailing"] >= 40


def test_inspect_explains_all_that_we_write(run):
    rng = random.Random(6)
    for _ in range(30):
        data = random_item(rng, depth=2).to_bytes()
        report = json.loads(run("inspect", data, "--json").stdout)
        assert_adds_up(report, len(data))
        assert report["space"]["unknown"] == report["space"]["trailing"] == 0


def test_inspect_counts_shared_bytes_once(run):
    data = bytearray(Item(names=["a" * 99, "b"]).to_bytes())
    first = data.index(b"a" * 99) - 4
    place = next(at for at in range(0, first, 4) if at + int.from_bytes(data[at : at + 4], "little") == first)
    data[place + 4 : place + 8] = (first - place - 4).to_bytes(4, "little")
    report = json.loads(run("inspect", bytes(data), "--json").stdout)
    assert_adds_up(report, len(data))
    assert report["space"]["shared"] == report["types"][0]["fields"][0]["shared"] == 104


def test_inspect_shows_what_a_newer_schema_added(run, encode):
    data = encode(NEWER, a={"s": "x" * 500})
    report = json.loads(run("inspect", data, "--json", schema=OLDER).stdout)
    assert_adds_up(report, len(data))
    assert report["unknown_fields"] == 1 and report["space"]["unknown"] > 500


def test_damaged_files_give_no_traceback(run):
    rng = random.Random(7)
    for _ in range(60):
        sound = random_item(rng).to_bytes()
        data = bytearray(sound)
        data[rng.randrange(len(data))] = rng.choice([0, 4, 8, 12, 255])
        is_sound = run("verify", bytes(data)).exit_code == 0
        done = run("inspect", bytes(data), "--json")
        assert done.exit_code == (0 if is_sound else 2)
        assert not is_sound or sum(json.loads(done.stdout)["space"].values()) == len(data)
        assert bool(run("diff", sound, bytes(data)).stderr) != is_sound


def test_the_page_and_the_text_show_the_fields(run, tmp_path):
    assert "Item.name" in run("inspect", Item(name="tea")).stdout
    assert run("inspect", Item(name="tea"), "--html", tmp_path / "page.html").exit_code == 0
    assert "Item.name" in (tmp_path / "page.html").read_text()


def test_the_page_does_not_replace_the_schema(run, encode, tmp_path):
    done = run("inspect", encode(CHAIN), "--html", tmp_path / "my schema.fbs", schema=CHAIN)
    assert done.exit_code == 2 and (tmp_path / "my schema.fbs").read_text() == CHAIN


def corpus_samples():
    for (manifest,), _, _ in corpus_files("schemas/manifest.json"):
        for entry in json.loads(manifest.read_bytes()):
            options = ["--schema", manifest.parent / entry["schema"]]
            options += [f"-I{manifest.parent / folder}" for folder in entry["include"]]
            for sample in entry.get("samples", ()):
                more = ["--size-prefixed"] * sample["size_prefixed"]
                more += [f"--root-type={sample['root_type']}"] if "root_type" in sample else []
                yield pytest.param(manifest.parent / sample["file"], options + more, id=sample["file"])
    for (path,), _, name in corpus_files("executorch/**/*.pte"):
        yield pytest.param(path, ["--schema", ROOT / "schema" / "program.fbs"], id=name)


@pytest.mark.corpus
@pytest.mark.parametrize(("path", "options"), list(corpus_samples()))
def test_the_parts_of_every_corpus_sample_add_up(path, options):
    done = run_cli("inspect", path, *options, "--json")
    assert done.exit_code == 0, done.stderr
    report = json.loads(done.stdout)
    assert_adds_up(report, path.stat().st_size)
    # A program's own header, which no schema describes, lies inside its buffer.
    assert report["unknown_fields"] or report["space"]["unknown"] <= (128 if path.suffix == ".pte" else 0)
