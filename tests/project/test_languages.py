"""The C++ and TypeScript examples, built on what `make regen` writes, exchange buffers with Python."""

import shutil
import subprocess

import pytest

from pyschema import flat_tensor_schema as ptd
from pyschema import schema as pte
from pyschema.flatc import include_dir
from pyschema.project.config import read_project
from pyschema.project.generating import generate
from pyschema.scalar_type import ScalarType
from tests.support import ROOT, need_program

pytestmark = pytest.mark.witness

WEIGHT = pte.Tensor(
    ScalarType.FLOAT,
    sizes=[2, 3],
    dim_order=[0, 1],
    extra_tensor_info=pte.ExtraTensorInfo(0, "fc.weight", pte.TensorDataLocation.EXTERNAL),
)
PLAN = pte.ExecutionPlan(
    "forward",
    values=[pte.EValue(WEIGHT), pte.EValue(pte.Int(-(2**53) - 1))],
    operators=[pte.Operator("aten::mul", "Scalar_out")],
    chains=[pte.Chain(instructions=[pte.Instruction(pte.KernelCall(0, [0, 1]))])],
)
PROGRAM = pte.Program(execution_plan=[PLAN])
DATA = ptd.FlatTensor(
    segments=[ptd.DataSegment(2**40, 24)],
    named_data=[ptd.NamedData("fc.weight", 0, ptd.TensorLayout(ScalarType.FLOAT, [2, 3], [0, 1]))],
)


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def comparable(program):
    """C++'s object API leaves empty strings out."""
    return repr(program).replace("=''", "=None")


def build_cpp(clone):
    flags = ["-std=c++17", "-Wall", "-Werror", "-isystem", include_dir(), "-I", "build/cpp"]
    run(need_program("g++"), *flags, "examples/cpp/exchange.cpp", "-o", "build/exchange", cwd=clone)
    return [clone / "build" / "exchange"]


def build_ts(clone):
    folder, npm = clone / "examples" / "typescript", need_program("npm")
    run(npm, "install", "--no-audit", "--no-fund", cwd=folder)
    run(npm, "run", "build", cwd=folder)
    return [need_program("node"), folder / "dist" / "examples" / "typescript" / "exchange.js"]


@pytest.fixture(scope="module", params=[("cpp", build_cpp), ("ts", build_ts)], ids=["cpp", "ts"])
def exchange(request, tmp_path_factory):
    """The command that runs one of the examples, built in a copy of this project's files."""
    language, build = request.param
    clone = tmp_path_factory.mktemp(language)
    shutil.copy(ROOT / "pyproject.toml", clone)
    for folder in ("schema", "examples"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("node_modules", "dist"))
    generate(read_project(clone / "pyproject.toml"), [language])
    return build(clone)


def test_buffers_cross_both_ways(exchange, tmp_path):
    """One test, so that parallel workers do not each build the programs."""
    ours, theirs = tmp_path / "ours.bin", tmp_path / "theirs.bin"

    ours.write_bytes(PROGRAM.to_bytes())
    assert run(*exchange, "describe", ours).splitlines() == [
        "method forward",
        "operator aten::mul.Scalar_out",
        "tensor FLOAT[2,3] fc.weight",
        "int -9007199254740993",
    ]
    ours.write_bytes(DATA.to_bytes())
    assert run(*exchange, "describe", ours) == "fc.weight FLOAT[2,3], 24 bytes at 1099511627776\n"

    for job, expected in (("program", PROGRAM), ("data", DATA)):
        run(*exchange, job, theirs)
        assert type(expected).from_bytes(theirs.read_bytes()) == expected

    exported = sorted((ROOT / "tests" / "data" / "executorch").glob("*.pte"))
    assert exported
    for path in exported:
        program = pte.Program.from_bytes(path.read_bytes())
        ours.write_bytes(program.to_bytes(drop_trailing=True))
        run(*exchange, "copy", ours, theirs)
        assert comparable(pte.Program.from_bytes(theirs.read_bytes())) == comparable(program), path.name
