import pytest

import pyschema
from pyschema.executorch.ops.functions import missing_kernels, read_functions
from pyschema.executorch.ops.misspelled_kernels import misspelled_kernels, read_kernels
from pyschema.executorch.ops.selection import SelectedOperator, Selection
from pyschema.executorch.ops.spellings import spellings
from tests.support import run_cli
from tests.support.weights import SAMPLES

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
        (b"- op: a\n  kernels: [{arg_meta: {x: [T9, D0]}}]", r"entry 1 \(a\) needs a list of `kernels`"),
        (b"- op: a\n  kernels: 3", "needs a list of `kernels`"),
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
        ('ET_SWITCH_REAL_TYPES(t, ctx, __func__, T, [&] { check(x, "no"); });', [None]),
        ('ET_DEFINE_OPERATOR_NAME(\n  label, "a.out"); apply<T, label>(x);', ["a.out"]),
        ('#define NAME "a.out"\n#define OTHER "b"\nET_SWITCH_ALL_TYPES(t, ctx, NAME, T, [&] {});', ["a.out"]),
        ('const char kOp[] = "a.out"; ET_SWITCH_TWO_TYPES(Bool, Byte, t, ctx, kOp, T, body);', ["a.out"]),
    ],
)
def test_spellings(source, names):
    assert [spelling.name for spelling in spellings(source)] == names


def write_relu(folder, name, *includes):
    body = f'  ET_SWITCH_REAL_TYPES(in.scalar_type(), ctx, "{name}", CTYPE, [&]() {{ run(); }});'
    (folder / "op_relu.cpp").write_text(
        "".join(f"#include {each}\n" for each in includes)
        + f"namespace native {{\nTensor& relu_out(Ctx& ctx) {{\n{body}\n}}\n}}\n"
    )


@pytest.mark.parametrize("with_functions", [True, False])
@pytest.mark.parametrize("name", ["relu.out", "relu_out", "aten::relu.out", "add.out"])
def test_a_kernel_must_spell_its_own_name(tmp_path, functions, name, with_functions):
    write_relu(tmp_path, name)
    found = misspelled_kernels(
        selection("aten::relu.out"), read_kernels(tmp_path), functions if with_functions else None
    )
    assert len(found) == (name != "relu.out")
    assert all("op_relu.cpp:3: " in line and "relu.out" in line and name in line for line in found)


def test_a_name_outside_any_kernel_gets_the_nearest(tmp_path, functions):
    (tmp_path / "op_fuse.cpp").write_text('constexpr char op_name[] = "fuse.out";')
    (finding,) = misspelled_kernels(selection(), read_kernels(tmp_path), functions)
    assert finding.endswith("the nearest is my::fuse.out")


def test_a_folder_without_sources_is_no_pass(tmp_path):
    with pytest.raises(pyschema.Error, match="holds no op_"):
        read_kernels(tmp_path)


SCALAR_UTILS = "<executorch/kernels/portable/cpu/scalar_utils.h>"
KERNEL_INCLUDES = "<executorch/runtime/kernel/kernel_includes.h>"


@pytest.mark.parametrize(
    ("includes", "asks"),
    [
        ((SCALAR_UTILS, KERNEL_INCLUDES), True),
        ((KERNEL_INCLUDES, SCALAR_UTILS), False),
        (("<cmath>", KERNEL_INCLUDES), False),
        (("<executorch/kernels/portable/cpu/util/math_util.h>", SCALAR_UTILS), True),
        (('"asking.h"', KERNEL_INCLUDES), True),
        (('"ring.h"', SCALAR_UTILS), False),
        (('"not_here.h"',), True),
    ],
)
def test_a_name_matters_only_where_the_header_is_asked(tmp_path, includes, asks):
    (tmp_path / "asking.h").write_text(f"/*\n#include {KERNEL_INCLUDES}\n*/\n#include <x/selective_build.h>")
    (tmp_path / "ring.h").write_text(f'#include "ring.h"\n#include {KERNEL_INCLUDES}', newline="\r\n")
    write_relu(tmp_path, "relu_out", *includes)
    assert len(misspelled_kernels(selection("aten::relu.out"), read_kernels(tmp_path))) == asks


def test_each_overload_has_its_name_and_each_switch_must_use_it(tmp_path):
    source = """
    Tensor& mul_out() { ET_DEFINE_OPERATOR_NAME(op_name, "mul.out"); ET_SWITCH_A(t, ctx, "%s", T, [&] {}); }
    Tensor& mul_scalar_out() { ET_DEFINE_OPERATOR_NAME(op_name, "mul.Scalar_out"); }
    """
    chosen = selection("aten::mul.out", "aten::mul.Scalar_out")
    (tmp_path / "op_mul.cc").write_text(source % "mul.out")
    assert misspelled_kernels(chosen, read_kernels(tmp_path)) == []
    (tmp_path / "op_mul.cc").write_text(source % "mul")
    (finding,) = misspelled_kernels(chosen, read_kernels(tmp_path))
    assert 'op_mul.cc:2: mul_out calls itself "mul", not mul.out' in finding


def test_a_function_that_serves_two_operators_has_one_name(tmp_path):
    entry = "- op: %s\n  kernels: [{arg_meta: null, kernel_name: relu_out}]\n"
    (tmp_path / "f.yaml").write_text(entry % "relu.out" + entry % "relu6.out")
    write_relu(tmp_path, "relu.out")
    checked = read_kernels(tmp_path), read_functions(tmp_path / "f.yaml")
    assert misspelled_kernels(selection("aten::relu.out"), *checked) == []
    (finding,) = misspelled_kernels(selection("aten::relu6.out"), *checked)
    assert "not relu6.out" in finding


@pytest.mark.parametrize(
    ("dtypes", "order", "fallback", "missing"),
    [
        ("[Half, Float]", "[0, 1]", "", False),
        ("[Half]", "[0, 1]", "", True),
        ("[Float]", "[1, 0]", "", True),
        ("[Half]", "[0, 1]", "    - {arg_meta: null, kernel_name: any}", False),
    ],
)
def test_a_specialised_kernel_must_take_the_call(tmp_path, dtypes, order, fallback, missing):
    (tmp_path / "f.yaml").write_text(
        f"- op: relu.out\n  type_alias: {{T0: {dtypes}}}\n  dim_order_alias: {{D0: {order}}}\n  kernels:\n"
        "    - {arg_meta: {self: [T0, D0], out: [T0, D0], __ret_arg: [T0, D0]}, kernel_name: one}\n"
        + fallback
    )
    result = run_cli("ops", SAMPLES / "mlp.pte", "--functions", tmp_path / "f.yaml")
    assert (
        "no kernel of aten::relu.out has an `arg_meta` for the call v1/6;0,1|" in result.stderr
    ) == missing


def test_the_command_reads_every_folder_and_overwrites_no_source(tmp_path):
    for folder, name in (("a", "relu_out"), ("b", "relu")):
        (tmp_path / folder).mkdir()
        write_relu(tmp_path / folder, name)
    (tmp_path / "b" / "fuse.cpp").write_text("void f() { ET_SWITCH_A(t, ctx, names::fuse, T, [&] {}); }")
    command = ("ops", SAMPLES / "mlp.pte", "--kernels", tmp_path / "a", "--kernels", tmp_path / "b")
    result = run_cli(*command)
    assert (result.exit_code, result.stderr.count("never calls itself")) == (1, 2)
    assert "fuse.cpp:1: not checked" in result.stderr
    assert run_cli(*command, "--header", tmp_path / "a" / "op_relu.cpp").exit_code == 2
    assert "relu_out" in (tmp_path / "a" / "op_relu.cpp").read_text()
