"""How each kind of field and union is spelled."""

from typing import get_args

import pytest

import pyschema
from pyschema.idl import parse_schema
from tests.support.mirrors import emit, lost_in_mirror, write_files

TYPES = """
attribute note;
enum Shade : byte { Dark, Light }
enum Bits : ubyte (bit_flags) { A, B }
struct Pair { a: short; }
table Leaf {}
union Choice { Leaf }
"""
EMPTY_LIST = "field(default_factory=AbsentList)"


def parse(tmp_path, text):
    return parse_schema(write_files(tmp_path, {"s.fbs": text}))


@pytest.mark.parametrize(
    ("field", "form", "expected"),
    [
        ("ulong = 18446744073709551615", None, "UInt64 = 18446744073709551615"),
        ("bool = true", None, "bool = True"),
        ("float = 0.1", None, "Float32 = 0.1"),
        ("double = -0.0", None, "Float64 = -0.0"),
        ("double = 1e300", None, "Float64 = 1e300"),
        ("double = -inf", None, "Float64 = -math.inf"),
        ("int = null", None, "Int32 | None = None"),
        ("Shade = Light", None, "Shade = Shade.Light"),
        ("Shade = null", None, "Shade | None = None"),
        ('Bits = "A B"', None, "Bits = Bits.A | Bits.B"),
        ("Bits = 9", None, "Bits = field(default=Bits(9))"),
        ("string", None, "str | None = None"),
        ("string (required)", None, "str"),
        ('string = ""', None, 'str = ""'),
        ('string = "x" (required)', None, 'Annotated[str, Wire(required=True)] = "x"'),
        ("Pair", None, "Pair | None = None"),
        ("Choice (required)", None, "Annotated[Choice, ChoiceTag]"),
        ("[Choice]", None, f"Annotated[list[Choice | None], ChoiceTag] = {EMPTY_LIST}"),
        ("[Bits]", None, f"list[Bits] = {EMPTY_LIST}"),
        ("[int] = []", None, f"Annotated[list[Int32], Wire(default=())] = {EMPTY_LIST}"),
        ("[ubyte]", None, "bytes = field(default_factory=AbsentBytes)"),
        (
            "[int] (required)",
            None,
            "Annotated[list[Int32], Wire(required=True)] = field(default_factory=list)",
        ),
        ("[ubyte]", "list", f"list[UInt8] = {EMPTY_LIST}"),
        ("[bool]", "array", 'BoolArray = field(default_factory=absent_array("bool"))'),
        (
            "[ubyte] (vector64)",
            None,
            "Annotated[bytes, Wire(vector64=True)] = field(default_factory=AbsentBytes)",
        ),
        ('[ubyte] (nested_flatbuffer: "Leaf")', None, "Annotated[Leaf | None, Wire(nested=True)] = None"),
        (
            '[ubyte] (nested_flatbuffer: "Leaf")',
            "bytes",
            'Annotated[bytes, Wire(nested="Leaf")] = field(default_factory=AbsentBytes)',
        ),
        ('int (note: "x")', None, 'Annotated[Int32, Wire(attributes={"note": "x"})] = 0'),
        ("[ubyte] (deprecated)", None, "Annotated[bytes | None, Wire(deprecated=True)] = field("),
    ],
)
def test_a_field(tmp_path, field, form, expected):
    schema = parse(tmp_path, f"{TYPES} table T {{ f: {field}; }}")
    forms = {"T.f": form} if form else {}
    text = emit([schema], forms=forms).texts["s"]
    assert f"\n    f: {expected}\n" in text.replace("(\n        default_factory", "(default_factory").replace(
        ",\n    )", ")"
    )
    assert lost_in_mirror(schema, forms=forms) == []


def test_the_longest_key_chooses_the_form(tmp_path):
    schema = parse(
        tmp_path, "namespace n; table A { v: [ubyte]; } table B { v: [ubyte]; } table C { v: int; }"
    )
    text = emit([schema], forms={"v": "list", "n.B.v": "array"}).texts["s"]
    assert text.index("v: list[UInt8]") < text.index("eq=False") < text.index("v: UInt8Array")


@pytest.mark.parametrize(
    ("forms", "message"),
    [
        ({"T.names": "array"}, r'T.names is \[string\], but "array" needs a vector of numbers'),
        ({"numbers": "bytes"}, "needs a vector of ubyte"),
        ({"T.one": "list"}, "no table has a vector field that `T.one` names"),
        ({"numbers": "tuple"}, "the choices are list, bytes, array"),
    ],
)
def test_a_form_that_does_not_fit_is_refused(tmp_path, forms, message):
    schema = parse(tmp_path, "table T { names: [string]; numbers: [int]; one: int; }")
    with pytest.raises(pyschema.Error, match=message):
        emit([schema], forms=forms)


def test_tags_that_a_class_cannot_tell_apart_get_their_own(tmp_path):
    text = "table A {} table B {} union U { Early: A, A, Only: B, Text: string } union V { Text: string }"
    mirror = pyschema.load(write_files(tmp_path, {"s.fbs": text}))
    early, plain, only, string = get_args(mirror["U"])
    assert (plain, only) == (mirror["A"], mirror["B"])
    assert (early.__name__, early.__bases__) == ("Early", (mirror["A"],))
    assert (string, string.__bases__) == (mirror["V"], (str,))
