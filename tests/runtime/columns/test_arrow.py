"""Logs and vectors go to Arrow, and come back from what other libraries make of them."""

import dataclasses
import io
import math
import mmap
import random
import re
import socket
import sys

import pytest

import pyschema
from pyschema import DecodeError, TagOnly, from_arrow, model, to_arrow
from tests.support import CORPUS, load_text, need_module, run_cli
from tests.support.invented_schemas import invent_schema
from tests.support.invented_values import invent_texts
from tests.support.zoo import SCHEMA, exactly, random_item, zoo

pa, pq = need_module("pyarrow"), need_module("pyarrow.parquet")

TICKS = """
    enum Side : byte { Buy, Sell }
    enum Mark : ubyte (bit_flags) { Late, Odd }
    struct Px { bid: double; ask: float; }
    table Fill { n: int; venue: string; }
    table Nothing {}
    union Cause { Fill, Nothing, Note: string }
    table Tick {
      id: ulong; side: Side; marks: Mark; px: Px; symbol: string; lot: long = null; rate: float;
      fills: [Fill]; cause: Cause; %s
    }
    table Book { ticks: [Tick]; prices: [Px]; }
    root_type Tick;
"""
ticks = load_text(TICKS % "")
Tick, Px, Fill, Book = (ticks[name] for name in ("Tick", "Px", "Fill", "Book"))
newer = load_text((TICKS % "more: int;").replace("Note: string", "Note: string, Px"))
SOME = [Tick(1), Tick(2, px=Px(1.5, math.inf), symbol="é", fills=[Fill(3, "x"), Fill(4)], cause=Fill(5))]


def log_of(values):
    return b"".join(value.to_bytes(size_prefixed=True) for value in values)


def table_of(values, *columns, **options):
    root = type(values[0])
    table = to_arrow(log_of(values), root, list(columns) or None, **options).read_all()
    table.validate(full=True)
    return table


def by_parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return pq.read_table(file)


def by_duckdb(table):
    return need_module("duckdb").connect().from_arrow(table)


TRIPS = {
    "arrow": lambda table: table,
    "parquet": by_parquet,
    "pandas": lambda table: need_module("pandas") and table.to_pandas(integer_object_nulls=True),
    "polars": lambda table: need_module("polars").from_arrow(table),
    "duckdb": by_duckdb,
}
WAYS = [
    "arrow",
    "parquet",
    *(pytest.param(way, marks=pytest.mark.witness) for way in ("pandas", "polars", "duckdb")),
]


def test_types_and_nulls_come_from_the_schema():
    table = table_of(SOME)
    fill, names = pa.struct({"n": pa.int32(), "venue": pa.string()}), pa.dictionary(pa.int32(), pa.string())
    assert dict(zip(table.column_names, table.schema.types, strict=True)) == {
        **{"id": pa.uint64(), "side": names, "marks": names, "symbol": pa.string(), "lot": pa.int64()},
        **{"px": pa.struct({"bid": pa.float64(), "ask": pa.float32()}), "rate": pa.float32()},
        "fills": pa.list_(fill),
        "cause": pa.struct({"Fill": fill, "Nothing": pa.struct({"_": pa.bool_()}), "Note": pa.string()}),
    }
    first, second = table.to_pylist()
    assert {name: cell for name, cell in first.items() if cell is not None} == {
        **{"id": 1, "side": "Buy", "marks": "0", "rate": 0}
    }
    assert second["px"] == {"bid": 1.5, "ask": math.inf}
    assert second["cause"] == {"Fill": {"n": 5, "venue": None}, "Nothing": None, "Note": None}
    assert to_arrow(b"", Tick).read_all() == table.slice(0, 0)


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_comes_back_exactly(way):
    text = SCHEMA.read_text().replace("children: [Item];", "").replace("next: Item;", "")
    root, rng = load_text(text).root, random.Random(way)
    log = log_of(dataclasses.replace(random_item(rng, 0), children=pyschema.absent()) for _ in range(300))
    back = list(from_arrow(TRIPS[way](to_arrow(log, root).read_all()), root))
    assert exactly(back) == exactly(list(pyschema.read_stream(log, root)))


def test_invented_schemas_come_back_from_parquet():
    compared = 0
    for seed in range(20):
        mirror = load_text(invent_schema(seed, printable=False))
        for name, declaration in mirror.schema.declarations.items():
            if not isinstance(declaration, model.Table):
                continue
            root, texts = mirror[name], invent_texts(dataclasses.replace(mirror.schema, root=name), seed, 5)
            log = log_of(map(root.from_json, texts[:-1]))
            try:
                table = to_arrow(log, root).read_all()
            except TypeError as error:
                assert "contains itself" in str(error)
                continue
            assert log_of(from_arrow(by_parquet(table), root)) == log
            compared += 1
    assert compared > 20


@pytest.mark.parametrize("way", WAYS)
def test_unlisted_numbers_flags_and_nan_come_back(way):
    values = [Tick(2**64 - 1, 7, 3, Px(math.nan, 1), rate=math.nan), Tick(side=-1, marks=9, lot=5)]
    table = table_of(values)
    assert table.select(["side", "marks"]).to_pydict() == {"side": ["7", "-1"], "marks": ["Late Odd", "9"]}
    assert log_of(from_arrow(TRIPS[way](table), Tick)) == log_of(values)


def test_each_source_gives_the_same_rows(tmp_path):
    log, path = log_of(SOME), tmp_path / "ticks.log"
    path.write_bytes(log)
    book = Book(SOME).to_bytes()
    near, far = socket.socketpair()
    with near, far, path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        far.sendall(log)
        far.shutdown(socket.SHUT_WR)
        buffers = (value.to_bytes() for value in SOME)
        for source in (bytearray(log), path, str(path), file, mapped, near, buffers, Book.view(book).ticks):
            assert list(from_arrow(to_arrow(source, Tick), Tick)) == SOME
    assert list(from_arrow(to_arrow([book, Book().to_bytes(), book], Book, rows="ticks"), Tick)) == SOME * 2
    assert len(to_arrow([log_of(SOME[:1])], Tick, size_prefixed=True).read_all()) == 1


def test_a_vector_of_structs_gives_rows():
    view = Book.view(Book(prices=[Px(1, 2), Px(3, 4)]).to_bytes())
    assert to_arrow(view.prices, Px).read_all().to_pydict() == {"bid": [1, 3], "ask": [2, 4]}
    assert to_arrow(Book.view(Book().to_bytes()).prices, Px, ["ask"]).read_all().to_pydict() == {"ask": []}
    with pytest.raises(TypeError, match="expected a vector of Tick"):
        to_arrow(view.prices, Tick)


def test_columns_pick_paths():
    assert table_of(SOME, "px.bid", "fills.n", "cause.Fill.n", "px", "id").to_pydict() == {
        "px.bid": [None, 1.5],
        "fills.n": [None, [3, 4]],
        "cause.Fill.n": [None, 5],
        "px": [None, {"bid": 1.5, "ask": math.inf}],
        "id": [1, 2],
    }
    with pytest.raises(pyschema.Error, match=r"Tick\.px has no field 'bidd'; did you mean `bid`"):
        table_of(SOME, "px.bidd")


def test_a_recursive_table_needs_columns():
    item = zoo().Item
    values = [item(next=item(children=[item(name="a")]))]
    with pytest.raises(TypeError, match=r"Item contains itself at Item\.next.*columns="):
        table_of(values)
    assert table_of(values, "next.children.name").to_pydict() == {"next.children.name": [["a"]]}


def test_a_schema_that_doubles_at_each_level_is_refused():
    text = "".join(f"table T{n} {{ a: T{n + 1}; b: T{n + 1}; }}" for n in range(40))
    with pytest.raises(TypeError, match="too large"):
        to_arrow(b"", load_text(text + "table T40 {} root_type T0;").root)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (newer.root(1, more=2), "Tick: this table has fields that its schema lacks"),
        (newer.root(1, cause=newer["Px"](1, 2)), "Tick.cause: this union has tag 4"),
        (Tick(1, cause=TagOnly(1)), "Tick.cause: this union has the tag of Fill but no value"),
    ],
)
def test_nothing_is_lost_in_silence(value, message):
    log = log_of([Tick(), value])
    with pytest.raises(DecodeError, match=f"^{message}.*drop_unknown=True.*in message 1"):
        to_arrow(log, Tick).read_all()
    assert list(from_arrow(to_arrow(log, Tick, drop_unknown=True), Tick)) == [Tick(), Tick(1)]
    assert to_arrow(log, Tick, ["id"]).read_all()["id"].to_pylist() == [0, 1]


def test_trailing_bytes_are_not_lost_in_silence():
    buffers = [Tick(1).to_bytes() + b"twelve bytes"]
    with pytest.raises(DecodeError, match=r"12 bytes follow the buffer.*drop_trailing=True"):
        to_arrow(buffers, Tick).read_all()
    assert len(to_arrow(buffers, Tick, drop_trailing=True).read_all()) == 1
    with pytest.raises(DecodeError, match="bytes follow the buffer"):
        to_arrow([log_of(SOME)], Tick, ["id"], size_prefixed=True).read_all()


def test_damage_is_named_as_any_read_names_it():
    log = log_of([Book(SOME[:1]), Book(SOME)]).replace(b"x\0", b"x!")
    with pytest.raises(DecodeError) as expected:
        list(pyschema.read_stream(log, Book))
    for source, rows in ((log, None), (log, "ticks"), (io.BytesIO(log), "ticks")):
        with pytest.raises(DecodeError) as found:
            to_arrow(source, Book, rows=rows).read_all()
        assert re.sub("; max_rows=.* before it", "", str(found.value)) == str(expected.value)


def test_the_rows_before_a_cut_are_given_and_the_reader_does_not_seem_to_end():
    log = log_of([Tick()]) * 70_000 + log_of(SOME)[:-1]
    reader = to_arrow(log, Tick)
    assert [len(reader.read_next_batch()) for _ in range(2)] == [65_536, 4_465]
    for _ in range(2):
        with pytest.raises(DecodeError, match=r"cut off.*max_rows=70001 takes the 70,?001 rows"):
            reader.read_next_batch()
    assert len(to_arrow(log, Tick, max_rows=70_001).read_all()) == 70_001


def test_nothing_of_a_damaged_row_gets_among_the_sound_ones():
    text = SCHEMA.read_text().replace("children: [Item];", "").replace("next: Item;", "")
    root, rng, compared = load_text(text).root, random.Random(0), 0
    for _ in range(150):
        items = [dataclasses.replace(random_item(rng, 0), children=pyschema.absent()) for _ in range(3)]
        sound, last = log_of(items[:2]), bytearray(log_of(items[2:]))
        start = rng.randrange(4, len(last) - 8)
        last[start : start + 8] = b"\xff" * 8
        reader = to_arrow(sound + last, root)
        batch = reader.read_next_batch()
        if len(batch) == 2:
            batch.validate(full=True)
            assert log_of(from_arrow(batch, root)) == log_of(pyschema.read_stream(sound, root))
            compared += 1
    assert compared > 30


def test_a_source_may_be_one_plain_buffer(tmp_path):
    data, path = Book(SOME).to_bytes(), tmp_path / "book.bin"
    path.write_bytes(data)
    for source in (data, path, io.BytesIO(data)):
        assert list(from_arrow(to_arrow(source, Book, rows="ticks", size_prefixed=False), Tick)) == SOME
    with pytest.raises(DecodeError, match="with size_prefixed=False"):
        to_arrow(path, Book).read_all()


def test_inputs_of_the_wrong_type_are_named():
    with pytest.raises(pyschema.Error, match="message 0 is a Tick, and not the bytes"):
        to_arrow(SOME, Tick).read_all()
    for table in (pa.chunked_array([[1]]), [{"id": 1}]):
        with pytest.raises(pyschema.Error, match="expected an Arrow table or a data frame"):
            from_arrow(table, Tick)


@pytest.mark.parametrize("way", WAYS)
def test_columns_that_were_picked_by_path_come_back(way):
    table = table_of(SOME, "id", "symbol", "px.bid", "px.ask", "fills.n", "fills.venue", "cause.Fill.n")
    assert list(from_arrow(TRIPS[way](table), Tick)) == SOME


def test_a_required_parent_is_there_though_its_picked_columns_are_null():
    mirror = load_text("table Part { s: string; } table T { a: Part (required); b: Part; } root_type T;")
    part = mirror["Part"]()
    table = table_of([mirror.root(part, part)], "a.s", "b.s")
    assert list(from_arrow(table, mirror.root)) == [mirror.root(part, None)]


@pytest.mark.witness
def test_nan_and_null_stay_apart_in_a_frame_of_arrow_types():
    mirror = load_text("struct P { x: double; } table T { o: double = null; p: P; } root_type T;")
    values = [mirror.root(math.nan, mirror["P"](math.nan)), mirror.root()]
    frame = table_of(values, "o", "p.x").to_pandas(types_mapper=need_module("pandas").ArrowDtype)
    assert log_of(from_arrow(frame, mirror.root)) == log_of(values)


def test_an_index_that_pandas_stored_as_a_range_comes_back():
    note = '{"index_columns": [{"kind": "range", "name": "id", "start": 5, "stop": 9, "step": 2}]}'
    table = pa.table({"symbol": ["a", "b"]}, metadata={"pandas": note})
    assert list(from_arrow(table, Tick)) == [Tick(5, symbol="a"), Tick(7, symbol="b")]
    with pytest.raises(pyschema.Error, match="'id' as an index of 2 rows, but this table has 1"):
        from_arrow(table.slice(1), Tick)


def test_messages_may_lie_across_the_pieces_that_are_read():
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(rng.choice([1, 3, 50, 200]))

    rng, log, done = random.Random(0), log_of(SOME * 100), []
    assert list(from_arrow(to_arrow(Trickle(log), Tick, progress=done.append), Tick)) == SOME * 100
    assert done[-1] == len(log)


def test_strings_that_are_not_utf8_come_back_from_binary_columns():
    log = log_of([Tick(symbol="ab")]).replace(b"ab", b"a\xff")
    with pytest.raises(DecodeError, match="allow_non_utf8"):
        to_arrow(log, Tick).read_all()
    assert log_of(from_arrow(to_arrow(log, Tick, allow_non_utf8=True), Tick)) == log


def test_batches_are_bounded_in_rows_and_in_bytes():
    assert [len(batch) for batch in to_arrow(log_of([Tick()]) * 70_000, Tick)] == [65_536, 4_464]
    large = Tick(symbol="x" * 2**20)
    for source in ([large.to_bytes()] * 50, Book.view(Book([large] * 50).to_bytes()).ticks):
        sizes = [batch.nbytes for batch in to_arrow(source, Tick)]
        assert max(sizes) < 34 * 2**20 < 50 * 2**20 < sum(sizes)


def test_other_types_are_taken_where_they_are_exact():
    table = pa.table(
        {
            "side": pa.array(["Sell", "Buy"], pa.string_view()),
            "marks": [2, 0],
            "lot": [3.0, math.nan],
            "rate": pa.array([None, 1], pa.float64()),
            "fills": pa.array([[{"n": 1}], []], pa.large_list(pa.struct({"n": pa.int64()}))),
            "__index_level_0__": [5, 9],
        }
    )
    expected = [Tick(side=1, marks=2, lot=3, rate=math.nan, fills=[Fill(1)]), Tick(rate=1, fills=[])]
    assert log_of(from_arrow(table, Tick)) == log_of(expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"symbl": []}, "Tick has no field 'symbl'; did you mean `symbol`"),
        ({"px": [], "px.bid": []}, "Tick: several columns hold 'px'"),
        ({"fills.n": [[1]], "fills.venue": [[]]}, "Tick.fills: .* different lengths"),
        ({"fills": [[{"m": 1}]]}, r"Tick.fills\[0\]: the schema has no place for 'm'"),
        ({"id": [1, -1]}, "Tick.id: -1 is out of range .*, in row 1"),
        ({"id": [1, None]}, "Tick.id: this cannot be null"),
        ({"lot": [1.5]}, "Tick.lot: expected an integer"),
        ({"lot": [2.0**53]}, "Tick.lot: .* may be a rounded integer"),
        ({"side": ["Sel"]}, "Tick.side: .*Sel.*did you mean `Sell`"),
        ({"symbol": [1]}, "Tick.symbol: expected a string"),
        ({"px": [{"bid": 1}]}, "Tick.px.ask: this required field is missing"),
        ({"cause": [{"Fill": {"n": 1}, "Note": ""}]}, "Tick.cause: .* Fill and Note are both set"),
    ],
)
def test_what_does_not_fit_is_refused(columns, message):
    with pytest.raises(DecodeError, match=f"^{message}"):
        list(from_arrow(pa.table(columns), Tick))


@pytest.mark.witness
def test_a_frame_comes_back_with_the_floats_and_index_that_pandas_gave_it():
    pandas = need_module("pandas")
    values = [*SOME, Tick(3, lot=7)]
    frame = table_of(values).to_pandas()
    ranged = pa.Table.from_pandas(frame.drop(columns="id").set_axis(pandas.RangeIndex(1, 4, name="id")))
    for table in (frame, frame.set_index("id"), pa.Table.from_pandas(frame, preserve_index=True), ranged):
        assert log_of(from_arrow(table, Tick)) == log_of(values)
    with pytest.raises(DecodeError, match="may be a rounded integer"):
        list(from_arrow(table_of([Tick(), Tick(lot=2**53 + 1)]).to_pandas(), Tick))


@pytest.mark.witness
def test_a_cell_that_contains_itself_is_refused():
    node = load_text("table Node { next: Node; } root_type Node;").root
    cell = {}
    cell["next"] = cell
    with pytest.raises(DecodeError, match="nested more than 128 deep, in row 0"):
        list(from_arrow(need_module("pandas").DataFrame({"next": [cell]}), node))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for job in (to_arrow, from_arrow):
        with pytest.raises(ImportError, match=r"pyschema-fbs\[arrow\]"):
            job(b"", Tick)


# From the shell.


@pytest.fixture
def decode(tmp_path):
    (tmp_path / "ticks.fbs").write_text(TICKS % "")

    def run(data, output, *options):
        (tmp_path / "in.bin").write_bytes(data)
        return run_cli(
            "decode", tmp_path / "ticks.fbs", tmp_path / "in.bin", "-o", tmp_path / output, *options
        )

    return run


def test_decode_writes_a_row_for_each_buffer_or_element(decode, tmp_path):
    book = ("--root-type", "Book", "--rows", "ticks")
    for data, options in ((log_of(SOME), ["--size-prefixed"]), (Book(SOME).to_bytes(), book)):
        assert decode(data, "out.PARQUET", *options).exit_code == 0
        assert list(from_arrow(pq.read_table(tmp_path / "out.PARQUET"), Tick)) == SOME
    assert decode(SOME[1].to_bytes(), "out.arrow", "--column", "px.bid").exit_code == 0
    assert pa.ipc.open_file((tmp_path / "out.arrow").read_bytes()).read_all().to_pydict() == {"px.bid": [1.5]}
    assert "need -o FILE.parquet" in decode(Book(SOME).to_bytes(), "out.json", *book).stderr


def test_the_name_of_the_output_picks_its_format(decode, tmp_path):
    log, flat = log_of(SOME), ("--size-prefixed", "--column", "side", "--column", "px.bid")
    for name, start in {
        "out.pq": b"PAR1",
        "out.feather": b"ARROW1",
        "out.ipc": b"ARROW1",
        "out.csv": b'"side","px.bid"\n"Buy",\n"Buy",1.5\n',
        "out.tsv": b'"side"\t"px.bid"\n',
    }.items():
        assert decode(log, name, *flat).exit_code == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    assert decode(log, "out.jsonl", "--size-prefixed").exit_code == 0
    assert len((tmp_path / "out.jsonl").read_bytes().splitlines()) == 2
    for name, reason in {
        "no.csv": "`px` is neither",
        "no.xlsx": "cannot be",
        "no.csv.gz": "cannot be",
    }.items():
        result = decode(log, name, "--size-prefixed")
        assert (result.exit_code, reason in result.stderr, (tmp_path / name).exists()) == (2, True, False)


def test_decode_says_how_to_save_the_sound_rows_of_a_cut_log(decode, tmp_path):
    log = log_of(SOME * 2)[:-3]
    assert "--max-rows 3 takes the 3 rows" in decode(log, "out.pq", "--size-prefixed").stderr
    assert decode(log, "out.pq", "--size-prefixed", "--max-rows", "3").exit_code == 0
    assert pq.read_metadata(tmp_path / "out.pq").num_rows == 3


def test_an_arrow_file_has_one_dictionary_for_all_batches(decode, tmp_path):
    log = log_of([Book([Tick(side=5)] * 1000)]) * 66 + log_of([Book([Tick(side=9)])])
    for options, last in (
        (["--rows", "ticks", "--column", "side"], "9"),
        (["--column", "ticks.side"], ["9"]),
    ):
        padding = log_of([Book()]) * 70_000 if isinstance(last, list) else b""
        assert (
            decode(padding + log, "out.arrow", "--size-prefixed", "--root-type", "Book", *options).exit_code
            == 0
        )
        reader = pa.ipc.open_file((tmp_path / "out.arrow").read_bytes())
        assert reader.read_all()[0][-1].as_py() == last
        assert (reader.num_record_batches, reader.stats.num_dictionary_batches) == (2, 1)


@pytest.mark.parametrize("output", ["out.parquet", "out.arrow"])
def test_a_failure_leaves_the_old_output(decode, tmp_path, output):
    (tmp_path / output).write_text("old")
    result = decode(log_of([Tick()]) * 70_000 + log_of([newer.root(more=1)]), output, "--size-prefixed")
    assert result.exit_code == 2
    assert "--drop-unknown to leave that out, in message 70000" in result.stderr
    assert (tmp_path / output).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.corpus
@pytest.mark.witness
def test_a_foxglove_log_is_queried_as_parquet_and_comes_back_equal(tmp_path):
    duckdb, polars = need_module("duckdb"), need_module("polars")
    schema = CORPUS / "schemas" / "foxglove" / "SceneUpdate.fbs"
    mirror = pyschema.load(schema)
    texts = [text for seed in range(40) for text in invent_texts(mirror.schema, seed, 6)[:-1]]
    log = log_of(map(mirror.root.from_json, texts))
    values = list(pyschema.read_stream(log, mirror.root))
    (tmp_path / "scene.log").write_bytes(log)
    parquet, arrow = str(tmp_path / "scene.parquet"), str(tmp_path / "scene.arrow")
    for output in (parquet, arrow):
        assert (
            run_cli("decode", schema, tmp_path / "scene.log", "--size-prefixed", "-o", output).exit_code == 0
        )

    query = "select count(*), sum(len(e.cubes)) from (select unnest(entities) as e from read_parquet(?))"
    entities = [entity for value in values for entity in value.entities]
    cubes = sum(len(entity.cubes) for entity in entities)
    assert cubes and duckdb.execute(query, [parquet]).fetchall() == [(len(entities), cubes)]
    for table in (duckdb.read_parquet(parquet), polars.read_parquet(parquet), polars.read_ipc(arrow)):
        assert exactly(list(from_arrow(table, mirror.root))) == exactly(values)


@pytest.mark.parametrize("options", [{"columns": ["n"]}, {"rows": "parts"}, {"drop_trailing": True}], ids=str)
def test_a_length_that_covers_the_next_message_is_noticed(options):
    mirror = load_text("table Part { n: int; } table T { n: int; parts: [Part]; } root_type T;")
    messages = [mirror.root(n, [mirror["Part"](n)]).to_bytes(size_prefixed=True) for n in (1, 2, 3)]
    frame = messages[1][4:] + messages[2]
    log = messages[0] + len(frame).to_bytes(4, "little") + frame
    with pytest.raises(pyschema.DecodeError, match="covers the next message, in message 1"):
        pyschema.to_arrow(log, mirror.root, **options).read_all()
