"""`bind` reads the classes as they run, so it needs no source."""

import pickle
import sys
from pathlib import Path
from types import ModuleType

import pytest

import pyschema
from pyschema import Error

HEAD = "import dataclasses, enum\nfrom dataclasses import dataclass, field\nfrom typing import *\n"
NESTED = "table A { n: int; } table T { a: A; }"
A = "@dataclass\nclass A: n: int = 0\n"
T = "@dataclass\nclass T: "


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """Runs text as a notebook does, and binds what it defines."""
    monkeypatch.chdir(tmp_path)

    def bind(schema, *sources, future=""):
        module = ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", module)
        for source in (HEAD, *sources):
            exec(future + source, vars(module))
        Path("s.fbs").write_text(f"{schema} root_type T;")
        return pyschema.bind("s.fbs", module), module

    return bind


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"])
@pytest.mark.parametrize(
    "source",
    [
        A + T + "a: Optional[A]",
        T + "a: Optional['A']\n" + A,
        "Maybe = Union['A', None]\n" + A + T + "a: Maybe",
        T + "\n    @dataclass\n    class A: n: int\n    a: A",
        A + "T = dataclasses.make_dataclass('T', [('a', A)])",
        "def make():\n    @dataclass\n    class A: n: int\n    return A\nA = make()\n" + T + "a: A",
        "Id = NewType('Id', int)\n@dataclass\nclass A: n: Annotated[Id, 'int32']\n" + T + "a: A | None",
        "if False:\n    class A: n: str\nelse:\n    @dataclass\n    class A: n: int\n" + T + "a: A",
    ],
)
def test_classes_without_source(cells, source, future):
    codec, module = cells(NESTED, source, future=future)
    value = codec.from_json("{a: {n: 3}}")
    assert (type(value), value.a.n) == (module.T, 3)
    assert codec.from_bytes(codec.to_bytes(value)) == value


def test_the_last_definition_counts(cells):
    codec, module = cells("table T { a: int; }", T + "a: str", T + "a: int")
    assert codec.from_bytes(codec.to_bytes(module.T(1))) == module.T(1)


def test_an_annotation_that_names_an_older_definition_is_refused(cells):
    with pytest.raises(Error, match="class A has been defined anew"):
        cells(NESTED, A, T + "a: A", A)


def test_names_that_only_type_checkers_import(cells, monkeypatch):
    source = "del Sequence\n" + T + "a: 'Sequence[A]'; f: 'npt.NDArray[np.float32]'"
    schema = "table A { n: int; } table T { a: [A]; f: [float]; }"
    with pytest.raises(Error, match="no A: it is not defined at run time; pass its module"):
        cells(schema, source)
    parts = ModuleType("notebook.parts")
    monkeypatch.setitem(sys.modules, "notebook.parts", parts)
    exec(HEAD + A, vars(parts))
    value = cells(schema, source)[0].from_json("{a: [{n: 1}], f: [2]}")
    assert (value.a, value.f.dtype) == ([parts.A(1)], "float32")


def test_a_pydantic_dataclass_is_refused(cells):
    source = "import pydantic\n@pydantic.dataclasses.dataclass\nclass A: n: int = pydantic.Field(1, gt=0)\n"
    with pytest.raises(Error, match="class A is pydantic's, and reading would skip its validation"):
        cells(NESTED, source + T + "a: A")


@pytest.mark.parametrize("write", ["to_bytes", "to_json"])
def test_none_as_the_default_of_a_number_can_be_written(cells, write):
    schema = "enum E: byte { A, B } table T { power: int = 7; e: E = B; maybe: int = null; }"
    source = "class E(enum.Enum): A = 0; B = 1\n" + T + "power: int = None; e: E = None; maybe: int = None"
    codec, module = cells(schema, source)
    read = codec.from_bytes if write == "to_bytes" else codec.from_json
    assert read(getattr(codec, write)(module.T())) == module.T(7, module.E.B, None)


def test_two_classes_that_nothing_tells_apart_are_refused(cells):
    schema = "namespace a; table X { n: int; } namespace b; table X { n: int; }"
    schema += "union U { a.X, b.X } table T { u: U; }"
    source = "class {}:\n    @dataclass\n    class X: n: int\n"
    with pytest.raises(Error, match="stands for both"):
        cells(schema, source.format("p"), source.format("q"), T + "u: q.X | p.X")
    codec, module = cells(schema, source.format("a"), source.format("b"), T + "u: b.X | a.X")
    assert codec.to_dict(module.T(module.a.X(1)))["u_type"] == "a_X"


def test_a_stored_pickle_of_an_absent_tuple_opens():
    stored = b"\x80\x02cpyschema.binding.conversions\nAbsentTuple\nq\x00)\x85q\x01\x81q\x02."
    assert pyschema.is_absent(pickle.loads(stored))
