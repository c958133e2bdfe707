import re
import subprocess
from pathlib import Path

import pytest
import yaml

import pyschema
from pyschema import schema
from pyschema.executorch import ProgramBuilder, select_operators
from pyschema.executorch.ops.functions import missing_kernels, read_functions
from pyschema.executorch.ops.header import variants_header
from tests.support import CORPUS, corpus_files, need_module, need_program
from tests.support.damage import edited, set_field
from tests.support.weights import SAMPLES, expected


def test_programs_are_merged():
    paths = [str(SAMPLES / "mlp.pte"), str(SAMPLES / "multi_method.pte")]
    document = yaml.safe_load(select_operators(*paths, paths[0]).to_yaml())
    assert document["operators"]["aten::relu.out"]["debug_info"] == paths
    assert document["operators"]["aten::sigmoid.out"]["debug_info"] == paths[1:]
    assert document["et_kernel_metadata"]["aten::addmm.out"] == ["v1/6;0|6;0,1|6;0,1|6;0,1|6;0,1"]


def test_a_call_without_tensors_allows_any_dtype(tmp_path):
    def edit(program):
        program.execution_plan[0].chains[0].instructions[0].instr_args.args = [6, 7]
        program.execution_plan[0].operators.append(schema.Operator("my::unused: #", "out"))

    selection = select_operators(edited(SAMPLES / "mlp.pte", tmp_path / "m.pte", edit))
    document = yaml.safe_load(selection.to_yaml())
    assert "v1" in document["et_kernel_metadata"]["aten::permute_copy.out"]
    assert set(document["operators"]) - set(document["et_kernel_metadata"]) == {"my::unused: #.out"}
    assert '"permute_copy.out") {\n    return true;' in selection.to_header()


def test_a_bundled_program_is_read_like_the_program_in_it():
    assert list(select_operators(SAMPLES / "add.bpte").operators) == ["aten::add.out"]


def allowed(header, name):
    (body,) = re.findall(rf'== "{re.escape(name)}"\) {{(.*?);', header, re.DOTALL)
    return " ".join(sorted(re.findall(r"ScalarType::(\w+)", body)))


# Each row is what ExecuTorch's stock kernel asks for that call, together with the dtypes of its tensors.
@pytest.mark.parametrize(
    ("operator", "arguments", "result", "asked_as", "dtypes"),
    [
        ("mul.out", ("f4", "f4"), "f4", "mul.out", "Float"),
        ("mul.out", ("f2", "f2"), "f2", "mul.out", "Float Half"),
        ("add.out", ("f4", "f4", 1), "f4", "add.out", "Float"),
        ("gt.Scalar_out", ("i8", 1.5), "?", "gt.Scalar_out", "Bool Float Long"),
        ("gt.Scalar_out", ("?", 1), "?", "gt.Scalar_out", "Bool Long"),
        ("gt.Tensor_out", ("u1", "i1"), "?", "gt.Tensor_out", "Bool Byte Char Short"),
        ("gt.Tensor_out", ("i4", "f8"), "?", "gt.Tensor_out", "Bool Double Float Int"),
        ("pow.Tensor_Scalar_out", ("i4", 2), "i4", "pow.Tensor_Scalar_out", "Double Int"),
        ("masked_fill.Scalar_out", ("f4", "?", -1.0), "f4", "masked_fill.Scalar_out", "Bool Double Float"),
        ("div.out_mode", ("i4", "i4", None), "f4", "div.out", "Float Int"),
        ("rand.out", ([2],), "f4", "randn.out", "Float"),
    ],
)
def test_the_header_allows_the_types_that_kernels_compute_in(
    tmp_path, operator, arguments, result, asked_as, dtypes
):
    builder = ProgramBuilder()
    method = builder.method()
    values = [method.input((2,), each) if isinstance(each, str) else each for each in arguments]
    method.output(method.call(f"aten::{operator}", *values, out=method.tensor((2,), result)))
    builder.save(tmp_path / "m.pte")
    assert allowed(select_operators(tmp_path / "m.pte").to_header(), asked_as) == dtypes


def test_the_header_counts_every_member_of_a_list(tmp_path):
    builder = ProgramBuilder()
    method = builder.method()
    members = [method.input((1,), "f4"), method.input((1,), "i4")]
    method.output(method.call("aten::cat.out", members, 0, out=method.tensor((2,))))
    builder.save(tmp_path / "m.pte")
    assert allowed(select_operators(tmp_path / "m.pte").to_header(), "cat.out") == "Float Int"


def test_a_broken_call_is_named(tmp_path):
    field = "execution_plan.0.chains.0.instructions.1.instr_args.args.0"
    path = edited(SAMPLES / "mlp.pte", tmp_path / "m.pte", lambda program: set_field(program, field, -1))
    with pytest.raises(pyschema.DecodeError, match=r"chains\[0\].instructions\[1\]"):
        select_operators(path)


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_equals_executorchs_own_list(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    wanted = yaml.safe_load(Path(f"{path}.selected_operators.yaml").read_bytes())
    for keys in wanted["et_kernel_metadata"].values():
        keys.sort()
    assert yaml.safe_load(select_operators(path.name).to_yaml()) == wanted


def executorch_folder():
    return Path(next(iter(need_module("executorch").__path__)))


def compile_checks(folder, headers):
    """Compile each header, in a namespace of its own, with static assertions against the real ScalarType."""
    lines = ["#include <string_view>", "#include <executorch/runtime/core/exec_aten/exec_aten.h>"]
    lines.append("using Type = executorch::aten::ScalarType;")
    for number, (header, assertions) in enumerate(headers):
        (folder / f"{number}.h").write_text(f"{header}// {number}\n")  # `#pragma once` goes by content.
        lines += [f"namespace n{number} {{", f'#include "{number}.h"']
        lines += [f"static_assert({assertion});" for assertion in assertions] + ["}"]
    (folder / "check.cpp").write_text("\n".join(lines))
    include = executorch_folder() / "include"
    flags = [
        "-std=c++17",
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
    ]
    paths = [f"-isystem{include}", f"-isystem{include}/executorch/runtime/core/portable_type/c10"]
    result = subprocess.run([need_program("g++"), *flags, *paths, folder / "check.cpp"], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()[:3000]


@pytest.mark.corpus
@pytest.mark.witness
def test_their_header_from_our_yaml_answers_as_recorded_and_ours_allows_as_much(tmp_path):
    generator = need_module("executorch.codegen.tools.gen_selected_op_variants")
    dtypes = ["Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double", "Bool", "BFloat16", "UInt16"]
    headers = []
    for path in sorted(CORPUS.glob("executorch/*.pte")):
        selection, variants = select_operators(path), expected(path)["selective_build"]["op_variants"]
        assertions = [
            f'should_include_kernel_dtype("{name}", Type::{dtype}) == '
            + str(int(allowed == "any" or dtype in allowed))
            for name, allowed in variants.items()
            for dtype in dtypes
        ]
        assertions.append(f'should_include_kernel_dtype("other.out", Type::Float) == {int(not variants)}')
        (tmp_path / "ops.yaml").write_text(selection.to_yaml())
        generator.write_selected_op_variants(tmp_path / "ops.yaml", tmp_path)
        theirs = (tmp_path / "selected_op_variants.h").read_text()
        quiet = '#pragma GCC diagnostic ignored "-Wunused-parameter"\n'
        ours = [each for each in assertions if each.endswith("1") or '"other.out"' in each]
        headers += [(selection.to_header(), ours), (quiet + theirs, assertions)]
    compile_checks(tmp_path, headers)


@pytest.mark.witness
def test_every_dtype_and_any_name_compile(tmp_path):
    operators = {f"op{number}": {number} for number in range(30)} | {'a");\n#error ??/\\ä1': None}
    assertions = [f'should_include_kernel_dtype("op{number}", Type({number}))' for number in range(30)]
    assertions.append(r'should_include_kernel_dtype("a\");\n#error ?\?/\\ä1", Type::Int)')
    compile_checks(tmp_path, [(variants_header(operators), assertions)])


@pytest.mark.corpus
@pytest.mark.witness
def test_the_portable_library_has_every_kernel_of_the_corpus():
    functions = read_functions(executorch_folder() / "kernels" / "portable" / "functions.yaml")
    selection = select_operators(*sorted(CORPUS.glob("executorch/*.pte")))
    assert missing_kernels(selection, functions) == []
    del functions["aten::add.out"]
    (finding,) = missing_kernels(selection, functions)
    assert "aten::add.out; the nearest is aten::" in finding
