import importlib.util
import json
import re
from pathlib import Path

import pytest

from pyschema.checks.drift.run import RULES, check_mirror
from pyschema.testing import assert_no_drift
from tests.support import missing, run_cli

SCHEMA = """\
namespace shop;
enum Size : ubyte { Small, Large = 4, None }
enum Mark : ubyte (bit_flags) { Red, Blue }
struct Point { x: float; y: [short:2]; }
table _Box { n: int; }
table Bag { f: float = 0.1; }
table Retired { n: int; }
union Pack { Crate: _Box, Chest: _Box, Bag, Label: string }
table Item {
  qty: uint = 1;
  size: Size = Large;
  marks: Mark;
  at: Point;
  pack: Pack;
  raw: [ubyte];
  bags: [Bag];
  maybe: int = null;
  from: string;
  old: Retired (deprecated);
}
root_type Item;
"""

MIRROR = """\
import enum
from dataclasses import dataclass, field
from typing import *

ONE = 1

class Size(enum.IntEnum):
    Small = 0
    Large = 1 << 2
    None_ = 5

class Mark(enum.IntFlag):
    Red = enum.auto()
    Blue = enum.auto()
    Both = Red | Blue

@dataclass
class Point:
    x: Union[float, str]
    y: Tuple[int, int]

@dataclass
class Box:
    n: int

class Crate(Box): ...
class Chest(Box): ...

@dataclass
class Bag:
    f: float = 0.1

Pack = Union[Bag, Chest, Crate, str]

@dataclass
class Item:
    LIMIT: ClassVar[int] = 3
    raw: bytes
    at: "Point | None"
    pack: Optional["Pack"]
    qty: int = ONE
    size: Size = Size.Large
    marks: Mark = Mark(0)
    bags: List[Bag] = field(default_factory=list)
    maybe: Optional[int] = None
    from_: str = ""
"""

TAGS = "class PackType(enum.IntEnum): NONE = 0; Crate = 1; Chest = 2; Bag = 3; Label = 4"

# An edit to the mirror, and the findings that it brings.
FAULTS = [
    ("class Point:", "class _Unrelated: ...\ndef point():", "missing-type Point"),
    ("ONE = 1\n", "ONE = 1\n@dataclass\nclass Spare: ...", "extra-type Spare"),
    ("    raw: bytes\n", "", "missing-field Item.raw"),
    ("    n: int\n", "    pass\n", "missing-field Box.n"),
    ("    raw: bytes\n", "    raw: bytes\n    more: int\n", "extra-field Item.more"),
    ("class Crate(Box): ...", "class Crate(Box): more: int", "extra-field Crate.more"),
    ("    Small = 0\n", "", "missing-member Size.Small"),
    ("Chest, Crate", "Chest", "missing-member Pack.Crate"),
    (", str]\n\n", "]\n\n", "missing-member Pack.Label"),
    ("None_ = 5", "None_ = 5\n    Huge = 9", "extra-member Size.Huge"),
    ("Chest, Crate", "Chest, Crate, Point", "extra-member Pack.Point"),
    ("Small = 0", "SMALL = 0", "wrong-name Size.SMALL"),
    ("Point", "Spot", "wrong-name Spot"),
    ("class Item", "class ItemRecord", "wrong-name ItemRecord"),
    ("qty: int", "qty: float", "wrong-type Item.qty"),
    ("qty: int", "qty: bool", "wrong-type Item.qty"),
    ("qty: int", "qty: Annotated[int, 'int8']", "wrong-type Item.qty"),
    ("size: Size", "size: str", "wrong-type Item.size"),
    ("List[Bag]", "List[Point]", "wrong-type Item.bags"),
    ("List[Bag]", "Bag", "wrong-type Item.bags"),
    ('Optional["Pack"]', "Point", "wrong-type Item.pack"),
    ("Optional[int] = None", "int", "wrong-type Item.maybe"),
    ("None_ = 5", "None_ = 6", "wrong-value Size.None_"),
    ("ONE = 1", f"ONE = 1\n{TAGS.replace('4', '5')}", "wrong-value PackType.Label"),
    ("None_ = 5", "None_ = 6,", "wrong-value Size.None_"),
    ("None_ = 5", "None_ = int('7')", "wrong-value Size.None_"),
    ("(enum.IntEnum):\n    Small = 0", "(enum.Enum):\n    Small = 0,", "wrong-value Size.Small"),
    ("= ONE", "= field(default_factory=int)", "wrong-default Item.qty"),
    ("ONE = 1", "from sys import maxsize as ONE", "wrong-default Item.qty"),
    ("= ONE", "= field(4)", "wrong-default Item.qty"),
    ("Size.Large", "Size['Small']", "wrong-default Item.size"),
    ("Size.Large", "Size.GONE", "wrong-default Item.size"),
    ("Tuple[int, int]", "Tuple[int, str]", "wrong-type Point.y"),
    ("Tuple[int, int]", "Tuple[int, int, int]", "wrong-type Point.y"),
    (
        "@dataclass\nclass Box:\n    n: int",
        "class B: n: int\n@dataclass\nclass Box(B): ...",
        "missing-field Box.n",
    ),
    ("@dataclass\nclass Bag:\n    f: float = 0.1", "from .nowhere import Bag", "missing-type Bag"),
    ("ONE = 1", "ONE = 2", "wrong-default Item.qty"),
    ("Size.Large", "Size.Small", "wrong-default Item.size"),
    ("= 0.1", "= field(default=float('inf'))", "wrong-default Bag.f"),
    ("Optional[int] = None", "int | None = 0", "wrong-default Item.maybe"),
]

HARMLESS = [
    ("", ""),
    ("Small = 0\n    Large = 1 << 2", "Small, Large = range(0, 8, 4)"),
    ("None_ = 5", "None_ = 5,"),
    ("Tuple[int, int]", "Tuple[int, ...]"),
    ("List[Bag]", "Optional[Sequence['Bag']]"),
    ("Union[Bag, Chest, Crate, str]", "Bag | Chest | Crate | str"),
    ("raw: bytes", "raw: list[int]"),
    ("n: int", "n: Literal[-1, 0]"),
    ("size: Size", "size: Literal[Size.Small, Size.Large]"),
    ("raw: bytes", "raw: Any\n    pack_type: int\n    _cache: dict\n    old: None | Any"),
    ("= 0.1", "= 0.100000001"),
    ("ONE = 1", f"ONE = 1\n{TAGS}"),
    ("None_ = 5", "None_ = 5\n    Nothing = 5"),
    ("ONE = 1", "ONE = 1\nraise SystemExit('never run')\nimport a_module_that_is_not_there"),
    ("\n", "\r\n"),
    ("import enum", "\N{BYTE ORDER MARK}import enum"),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.fbs").write_text(SCHEMA)
    return tmp_path


def found(text, *more):
    Path("shop.py").write_bytes(text.encode())
    report = check_mirror(Path("shop.fbs"), ["shop.py", *more])
    return [f"{finding.rule} {finding.subject}" for finding in report.findings]


@pytest.mark.parametrize(("old", "new", "expected"), FAULTS)
def test_a_fault_is_one_finding(folder, old, new, expected):
    assert old in MIRROR
    assert found(MIRROR.replace(old, new)) == [expected]


def test_a_respelled_member_is_not_taken_for_the_one_whose_number_it_has(folder):
    assert found(MIRROR.replace("Small = 0", "S_MALL = 1")) == [
        "wrong-name Size.S_MALL",
        "wrong-value Size.S_MALL",
    ]


def test_every_rule_has_a_fault():
    assert {expected.split()[0] for *_, expected in FAULTS} == set(RULES) - {"unchecked-root"}


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_what_is_harmless_passes(folder, old, new):
    assert old in MIRROR
    assert found(MIRROR.replace(old, new)) == []


def test_a_finding_has_a_line_on_both_sides(folder):
    Path("shop.py").write_text(MIRROR.replace("qty: int", "qty: str"))
    result = run_cli("check", "shop.fbs", "--mirror", "shop")
    assert result.exit_code == 1
    assert result.stdout.startswith(
        "shop.py:41:5: wrong-type: Item.qty is str, but the schema has uint32\n    schema: shop.fbs:10:3\n"
    )


@pytest.mark.parametrize(
    "statement", ["from lib.parts import Bag", "from .lib import Bag", "from lib.parts import *"]
)
def test_imports_are_followed(folder, statement):
    Path("lib").mkdir()
    Path("lib/__init__.py").write_text("from .parts import Bag as Bag")
    Path("lib/parts.py").write_text("class Bag:\n    f: int\nclass Other: ...")
    text = MIRROR.replace("@dataclass\nclass Bag:\n    f: float = 0.1", statement)
    assert found(text) == ["wrong-type Bag.f"]


def test_a_type_from_a_module_that_is_not_there_is_noted(folder):
    Path("shop.py").write_text(
        MIRROR.replace("@dataclass\nclass Bag:\n    f: float = 0.1", "from far import Bag")
    )
    result = run_cli("check", "shop.fbs", "--mirror", "shop.py")
    assert result.exit_code == 0
    assert result.stdout.count("note: Bag was not checked, since the module far was not found") == 1


def test_a_root_that_could_not_be_read_does_not_pass(folder):
    Path("t.fbs").write_text("table T { n: int; } root_type T;")
    Path("t.py").write_text("from mistyped.models import T")
    assert [found.rule for found in check_mirror(Path("t.fbs"), ["t.py"]).findings] == ["unchecked-root"]


def test_a_forgotten_decorator_is_noted(folder):
    Path("shop.py").write_text(MIRROR.replace("@dataclass\nclass Bag:", "class Bag:"))
    (note,) = check_mirror(Path("shop.fbs"), ["shop.py"]).notes
    assert "lacks `@dataclass`" in note


def test_one_name_in_two_namespaces(folder):
    Path("shop.fbs").write_text(
        "namespace a; table T { x: int; } namespace b; table T { y: int; } namespace; union U { a.T, b.T }"
    )
    Path("a.py").write_text("class T: x: int")
    Path("b.py").write_text("class T: y: str")
    assert found("import a, b\nU = b.T | a.T") == ["wrong-type T.y"]


def test_names_that_lead_to_themselves_end(folder):
    Path("other.py").write_text("from shop import Bag")
    text = MIRROR.replace("@dataclass\nclass Bag:\n    f: float = 0.1", "from other import Bag")
    text = text.replace("ONE = 1", "ONE = ONE\nRaw = Union[bytes, 'Raw']").replace("raw: bytes", "raw: Raw")
    assert found(text) == ["missing-type Bag"]


def test_configured_mirrors_renames_and_waivers(folder):
    text = MIRROR.replace("class Item", "class Thing").replace("qty", "count").replace("Small", "S")
    Path("shop.py").write_text(text.replace("raw: bytes", "raw: str"))
    config = """
        [tool.pyschema.check]
        mirrors = { "shop.fbs" = ["shop.py"] }
        renames = { "shop.Item" = "Thing", Item.qty = "count", "Size.Small" = "S" }
        waivers = [{ rule = "wrong-type", subject = "Thing.*", reason = "Kept as hex." }]
    """
    Path("pyproject.toml").write_text(config)
    for arguments in ([], ["shop.fbs", "--mirror", "shop.py"]):
        result = run_cli("check", *arguments)
        assert (result.exit_code, "Kept as hex." in result.stdout) == (0, True)
    Path("shop.py").write_text(text)
    result = run_cli("check")
    assert (result.exit_code, result.stdout.split()[:2]) == (1, ["pyproject.toml:5:", "stale-waiver:"])


@pytest.mark.parametrize(
    ("mirror", "message"),
    [("nowhere.py", "no such Python file"), ("shop.fbs", "shop.fbs:1:11: cannot be read")],
)
def test_a_mirror_that_cannot_be_read_is_an_error(folder, mirror, message):
    result = run_cli("check", "shop.fbs", "--mirror", mirror)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.fixture
def executorch():
    spec = importlib.util.find_spec("executorch") or missing("executorch")
    return Path(next(iter(spec.submodule_search_locations)))


def findings_of(schema, mirror):
    report = json.loads(run_cli("check", schema, "--mirror", mirror, "--format", "json").stdout)
    assert report["notes"] == []
    return {f"{finding['rule']} {finding['subject']}" for finding in report["findings"]}


SCALAR_TYPE = {
    *(f"wrong-name ScalarType.{name}" for name in ("QUINT4x2", "QUINT2x4")),
    *(f"extra-member ScalarType.COMPLEX{bits}" for bits in (32, 64, 128)),
}


@pytest.mark.witness
@pytest.mark.parametrize(
    ("schema", "mirror", "expected"),
    [
        ("schema/program.fbs", "exir.schema", SCALAR_TYPE),
        (
            "extension/flat_tensor/serialize/flat_tensor.fbs",
            "extension.flat_tensor.serialize.flat_tensor_schema",
            SCALAR_TYPE,
        ),
        (
            "devtools/etdump/etdump_schema_flatcc.fbs",
            "devtools.etdump.schema_flatcc",
            SCALAR_TYPE | {"wrong-name ETDumpFlatCC", "extra-type ContainerMetadata"},
        ),
        (
            "backends/vulkan/serialization/schema.fbs",
            "backends.vulkan.serialization.vulkan_graph_schema",
            set(),
        ),
    ],
)
def test_executorch_mirrors(executorch, schema, mirror, expected):
    assert findings_of(executorch / schema, f"executorch.{mirror}") == expected


@pytest.mark.witness
def test_executorch_mps_union_lacks_two_members(executorch):
    folder = executorch / "backends/apple/mps/serialization"
    findings = findings_of(folder / "schema.fbs", folder / "mps_graph_schema.py")
    assert {found for found in findings if "-member" in found} == {
        "missing-member MPSNodeUnion.MPSLogSoftmax",
        "missing-member MPSNodeUnion.MPSFmod",
    }


@pytest.mark.witness
def test_executorch_mirror_without_extra_tensor_info(executorch, tmp_path):
    text = (executorch / "exir/schema.py").read_text()
    copy = tmp_path / "schema.py"
    copy.write_text(re.sub(r"class ExtraTensorInfo:.*?@dataclass\n", "", text, count=1, flags=re.DOTALL))
    assert findings_of(executorch / "schema/program.fbs", copy) == SCALAR_TYPE | {
        "missing-type ExtraTensorInfo"
    }


@pytest.mark.parametrize(("old", "new"), [("= ONE", "= compute()"), ("None_ = 5", "None_ = compute()")])
def test_a_value_that_needs_running_is_a_warning(folder, old, new):
    assert found(MIRROR.replace(old, new)) == []
    with pytest.warns(UserWarning, match="was not checked"):
        assert_no_drift("shop.fbs", "shop.py")


def test_names_swapped_in_text(folder):
    Path("shop.fbs").write_text("enum E : byte { B, C } table T { a: int; b: int; }")
    text = """from dataclasses_json import config
import enum
class E(str, enum.Enum): B = "C"; C = "B"
class T:
    a: int = field(metadata=config(field_name="b"))
    b: int = field(metadata=config(field_name="a"))
"""
    assert sorted(found(text)) == ["wrong-name T.a", "wrong-name T.b", "wrong-value E.B", "wrong-value E.C"]


def test_a_nested_buffer_held_as_bytes_needs_no_class_for_a_root_from_another_file(tmp_path):
    (tmp_path / "inner.fbs").write_text("table Inner { a: int; }")
    (tmp_path / "s.fbs").write_text(
        'include "inner.fbs"; table R { p: [ubyte] (nested_flatbuffer: "Inner"); }'
    )
    (tmp_path / "m.py").write_text("from dataclasses import dataclass\n@dataclass\nclass R:\n    p: bytes\n")
    assert check_mirror(tmp_path / "s.fbs", [str(tmp_path / "m.py")]).findings == []
