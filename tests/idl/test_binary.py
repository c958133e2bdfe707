"""Binary schemas, read and written, with flatc as the witness."""

import random

import pytest

import pyschema
from pyschema import model
from pyschema.checks.compare import differences
from pyschema.flatc import run_flatc
from pyschema.idl import parse_schema
from pyschema.idl.binary import tables
from pyschema.idl.binary.stated import read_tables, stated_schema
from pyschema.idl.binary.writer import write_binary
from tests.support import CORPUS, ROOT, corpus_files, load_text, need_module, run_cli

ZOO = ROOT / "tests/support/zoo.fbs"
SHOP = """
namespace shop;
enum Mark : ubyte (bit_flags) { New, Used }
struct Spot (force_align: 16) { x: float; }
/// What is for sale.
table Item { name: string = "thing"; cents: ulong = 18446744073709551615; mark: Mark; spot: Spot; }
rpc_service Till { Buy(Item): Item (streaming: "server"); }
root_type Item;
file_identifier "SHOP";
"""


def ours(path, include=()):
    return write_binary(parse_schema(path, include))


def flatcs(path, folder, *flags):
    run_flatc(["-b", "--schema", "--no-warnings", *flags, "-o", folder / "flatc", path])
    return (folder / "flatc" / f"{path.stem}.bfbs").read_bytes()


def read(data):
    return parse_schema("s.bfbs", read=lambda _: data)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.fbs").write_text(SHOP)
    return tmp_path / "shop.fbs"


def agree(path, folder, include=()):
    schema, written = parse_schema(path, include), ours(path, include)
    flags = [word for each in include for word in ("-I", each)]
    assert differences(schema, read(written)) == []
    assert differences(schema, read(flatcs(path, folder, "--bfbs-builtins", *flags)), reflected=True) == []
    assert read(flatcs(path, folder, *flags)).declarations.keys() == schema.declarations.keys()
    found = differences(schema, stated_schema(read_tables(written)), reflected=True)
    assert [each for each in found if tables.STRING_DEFAULT not in str(each)] == []


@pytest.mark.parametrize("path", [ZOO, ROOT / "schema/program.fbs"], ids=lambda path: path.name)
def test_text_and_binary_give_one_model(path, tmp_path):
    agree(path, tmp_path)


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("schemas/**/*.fbs"))
def test_text_and_binary_give_one_model_in_the_corpus(path, tmp_path):
    include = [CORPUS / "schemas/flatbuffers/tests/include_test"]
    try:
        parse_schema(path, include)
    except pyschema.SchemaError:
        pytest.skip("it is not valid alone")
    agree(path, tmp_path, include)


def test_flatc_makes_code_from_a_binary_schema(tmp_path):
    (tmp_path / "zoo.bfbs").write_bytes(ours(ZOO))
    assert run_cli("generate", tmp_path / "zoo.bfbs", "-o", tmp_path, "--lang", "cpp").exit_code == 0
    assert "letter_nested_root" in (tmp_path / "zoo_generated.h").read_text()


def test_flatc_decodes_with_ours(shop, tmp_path):
    assert run_cli("generate", shop, "-o", "out", "--lang", "bfbs").exit_code == 0
    (tmp_path / "item.bin").write_bytes(pyschema.load(shop).root(name="fig", cents=7).to_bytes())
    run_flatc(["--json", "--strict-json", "out/shop.bfbs", "--", "item.bin"], cwd=tmp_path)
    item = pyschema.load("out/shop.bfbs").root.from_json((tmp_path / "item.json").read_text())
    assert (item.name, item.cents) == ("fig", 7)


@pytest.mark.parametrize("flags", [(), ("--size-prefixed",)])
def test_what_flatc_leaves_out_by_default_is_worked_out(shop, tmp_path, flags):
    declarations = pyschema.load(flatcs(shop, tmp_path, *flags)).schema.declarations
    assert declarations["shop.Mark"].bit_flags
    assert declarations["shop.Spot"].force_align == 16


def test_every_command_takes_one_without_flatc(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("FLATC", "no-such-program")
    (tmp_path / "in.json").write_text('{"cents": 5}')
    for command in (
        "generate shop.fbs -o . --lang bfbs",
        "generate shop.bfbs -o wire",
        "check shop.bfbs --mirror wire/shop.py",
        "encode shop.bfbs in.json -o item.bin",
        "breaking shop.fbs shop.bfbs",
        "breaking shop.bfbs shop.fbs",
    ):
        result = run_cli(*command.split())
        assert result.exit_code == 0, result.output
    assert '"cents": 5' in run_cli("decode", "shop.bfbs", "item.bin").output
    assert "What is for sale." in (tmp_path / "wire/shop.py").read_text()
    shop.write_text(SHOP.replace("Buy", "Sell"))
    assert "shop.Till.Buy is gone" in run_cli("breaking", "shop.bfbs", "shop.fbs").output


def test_damage_is_a_schema_error_or_harmless(shop):
    whole, rng, refused = ours(shop), random.Random(1), 0
    for _ in range(400):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 15, 16, 17, 255, rng.randrange(256)])
        try:
            pyschema.load(data)
        except pyschema.SchemaError as error:
            assert str(error).startswith("schema.bfbs: not a usable binary schema: ")
            refused += 1
    assert refused > 100
    for data in (b"", whole[:100], SHOP.encode()):
        with pytest.raises(pyschema.SchemaError, match="not a usable binary schema"):
            pyschema.load(data)


def test_a_stated_layout_is_kept_for_the_drift_check_and_checked_for_use(shop):
    stored = tables.Schema.from_bytes(ours(shop))
    spot = next(record for record in stored.objects if record.name == "shop.Spot")
    spot.fields[0].offset += 1
    offsets = {field.name: field.offset for field in stated_schema(stored).declarations["shop.Spot"].fields}
    assert offsets[spot.fields[0].name] == spot.fields[0].offset
    with pytest.raises(pyschema.SchemaError, match="the layout that it states"):
        pyschema.load(stored.to_bytes())


def test_names_and_comments_stay_text(shop, tmp_path):
    stored = tables.Schema.from_bytes(ours(shop))
    stored.objects[0].documentation = ['"""\nraise SystemExit\n"""']
    (tmp_path / "odd.bfbs").write_bytes(stored.to_bytes())
    assert "raise SystemExit" in pyschema.load("odd.bfbs").root.__doc__
    assert run_cli("generate", "odd.bfbs", "-o", "cpp", "--lang", "cpp").exit_code == 0
    assert "/// raise SystemExit" in (tmp_path / "cpp/odd_generated.h").read_text()
    stored.objects[0].fields[0].name = "a = 1; b"
    with pytest.raises(pyschema.SchemaError, match="is not a name"):
        pyschema.load(stored.to_bytes())


@pytest.mark.witness
def test_an_mcap_recording_is_read_by_its_embedded_schema(shop, tmp_path):
    Item = pyschema.load(shop).root
    with open("run.mcap", "wb") as file:
        writer = need_module("mcap.writer").Writer(file)
        writer.start()
        schema = writer.register_schema("shop.Item", "flatbuffer", flatcs(shop, tmp_path))
        channel = writer.register_channel("/sales", "flatbuffer", schema)
        for cents in range(3):
            writer.add_message(channel, cents, Item(name="fig", cents=cents + 1).to_bytes(), cents)
        writer.finish()
    with open("run.mcap", "rb") as file:
        messages = need_module("mcap.reader").make_reader(file).iter_messages()
        items = [
            pyschema.load(schema.data)[schema.name].from_bytes(each.data) for schema, _, each in messages
        ]
    assert [(item.name, item.cents) for item in items] == [("fig", 1), ("fig", 2), ("fig", 3)]


def test_the_classes_alone_give_a_binary_schema_that_flatc_and_load_take(shop, tmp_path):
    Item = pyschema.load(shop).root
    data = Item(name="fig", cents=3).to_bytes()
    (tmp_path / "made.bfbs").write_bytes(pyschema.binary_schema(Item))
    (tmp_path / "item.bin").write_bytes(data)
    run_flatc(["--json", "--strict-json", "made.bfbs", "--", "item.bin"], cwd=tmp_path)
    assert Item.from_json((tmp_path / "item.json").read_text()) == Item.from_bytes(data)
    assert not differences(parse_schema(shop), read(pyschema.binary_schema(Item)))


@pytest.mark.parametrize("forms", [{}, {"letter": "bytes"}])
def test_a_binary_schema_of_classes_has_what_its_root_leads_to(forms):
    mirror = pyschema.load(ZOO, forms=forms)
    for name, declaration in mirror.schema.declarations.items():
        if isinstance(declaration, model.Table):
            made = read(pyschema.binary_schema(mirror[name]))
            assert made.root == name
            assert [field.name for field in made.declarations[name].fields] == [
                field.name for field in sorted(declaration.fields, key=lambda field: field.id)
            ]
    with pytest.raises(TypeError, match="class of a mirror's table"):
        pyschema.binary_schema(mirror["Pair"])


def test_a_nested_buffer_that_is_held_as_bytes_is_bytes_in_the_binary_schema():
    text = 'table Inner {} table T { raw: [ubyte] (nested_flatbuffer: "Inner"); }'
    T = load_text(text, forms={"raw": "bytes"})["T"]
    assert pyschema.load(pyschema.binary_schema(T)).root().raw == b""
