import pytest

import pyschema
from pyschema.executorch.ops.functions import missing_kernels, read_functions
from pyschema.executorch.ops.selection import SelectedOperator, Selection
from pyschema.executorch.ops.sources import misspelled_kernels, spellings

FUNCTIONS = """\
- op: relu.out
  kernels:
    - arg_meta: null
      kernel_name: torch::executor::relu_out
- op: add.out
- func: my::fuse.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
- func: sum.IntList_out(Tensor self, str how="a::b") -> Tensor
"""


def selection(*names):
    return Selection({name: SelectedOperator(["m.pte"]) for name in names})


@pytest.fixture
def functions(tmp_path):
    (tmp_path / "functions.yaml").write_text(FUNCTIONS, encoding="utf-8-sig", newline="\r\n")
    return read_functions(tmp_path / "functions.yaml")


def test_names_match_exactly_and_primitives_need_no_entry(functions):
    present = ("aten::relu.out", "my::fuse.out", "aten::sum.IntList_out", "aten::sym_size.int")
    chosen = selection(*present, "executorch_prim::add.Scalar", "aten::sum.intlist_out", "aten::fuse.out")
    assert missing_kernels(chosen, functions) == [
        "m.pte: no kernel is declared for aten::sum.intlist_out; the nearest is aten::sum.IntList_out",
        "m.pte: no kernel is declared for aten::fuse.out; the nearest is my::fuse.out",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"- op: [a\n- b", r"f\.yaml:2:\d+: not valid YAML"),
        (b"operators: {}", "expected a list"),
        (b"- op: a\n- kernels: []", "entry 2 needs"),
        (b"\x80\x00", "not valid YAML"),
    ],
)
def test_bad_yaml(tmp_path, content, message):
    (tmp_path / "f.yaml").write_bytes(content)
    with pytest.raises(pyschema.Error, match=message):
        read_functions(tmp_path / "f.yaml")


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ('ET_SWITCH_REAL_TYPES(pick(a, "no"), ctx,\n "a.out", CTYPE, [&] { f(1, "no"); });', ["a.out"]),
        ('ET_SWITCH_REAL_TYPES_AND2(Bool, Half, in[0].type(), ctx, "a" ".out", T, [&] {});', ["a.out"]),
        ('constexpr auto name = "a.out"; ET_SWITCH_ALL_TYPES(t, ctx, name, T, [&] {});', ["a.out"]),
        ('static constexpr const char op_name[] =\n "a.out"; apply<T, op_name>(x);', ["a.out"]),
        ('constexpr const char* op_name{"a.out"};', ["a.out"]),
        ('const char* name = "label"; const char* file_name = "x"; p.op_name = "y";', []),
        ('// ET_SWITCH_A(t, ctx, "a", T)\n/* op_name = "b" */ char c = \'"\'; log("op_name = \\"c\\"");', []),
        ('ET_SWITCH_REAL_TYPES(t, ctx, __func__, T, [&] { check(x, "no"); });', []),
    ],
)
def test_spellings(source, names):
    assert [spelling.name for spelling in spellings(source)] == names


def write_relu(folder, name):
    body = f'  ET_SWITCH_REAL_TYPES(in.scalar_type(), ctx, "{name}", CTYPE, [&]() {{ run(); }});'
    (folder / "op_relu.cpp").write_text(
        f"namespace native {{\nTensor& relu_out(Ctx& ctx) {{\n{body}\n}}\n}}\n"
    )


@pytest.mark.parametrize("with_functions", [True, False])
@pytest.mark.parametrize("name", ["relu.out", "relu_out", "aten::relu.out", "add.out"])
def test_a_kernel_must_spell_its_own_name(tmp_path, functions, name, with_functions):
    write_relu(tmp_path, name)
    found = misspelled_kernels(selection("aten::relu.out"), tmp_path, functions if with_functions else None)
    assert len(found) == (name != "relu.out")
    assert all("op_relu.cpp:3: " in line and "relu.out" in line and name in line for line in found)


def test_a_name_outside_any_kernel_gets_the_nearest(tmp_path, functions):
    (tmp_path / "op_fuse.cpp").write_text('constexpr char op_name[] = "fuse.out";')
    (finding,) = misspelled_kernels(selection(), tmp_path, functions)
    assert finding.endswith("the nearest is my::fuse.out")


def test_a_folder_without_sources_is_no_pass(tmp_path):
    with pytest.raises(pyschema.Error, match="holds no op_"):
        misspelled_kernels(selection(), tmp_path)
