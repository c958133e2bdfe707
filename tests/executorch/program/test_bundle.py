"""A .bpte file opens as the program that it holds."""

import numpy as np
import pytest

from pyschema import bundled_program_schema as bundled
from pyschema.executorch import FormatError, merge, open_program, split
from pyschema.scalar_type import ScalarType
from tests.support.weights import SAMPLES, stored


def write_bundle(path, program, data=bytes(32)):
    tensor = bundled.Value(bundled.Tensor(ScalarType.FLOAT, [2, 4], data, [0, 1]))
    case = bundled.BundledMethodTestCase([tensor], [bundled.Value(bundled.Int(7))])
    suite = bundled.BundledMethodTestSuite("forward", [case])
    path.write_bytes(bundled.BundledProgram(2, [suite], program).to_bytes())
    return path


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "m.bpte", (SAMPLES / "mlp.pte").read_bytes())


def test_one_that_executorch_wrote():
    assert open_program(SAMPLES / "add.bpte").method().operators[0].name == "aten::add"


def test_program_and_test_cases(bundle):
    assert stored(bundle) == stored(SAMPLES / "mlp.pte")
    ((inputs, outputs),) = open_program(bundle).test_cases()["forward"]
    assert (inputs[0].tolist(), outputs) == (np.zeros((2, 4)).tolist(), [7])
    assert open_program(SAMPLES / "mlp.pte").test_cases() == {}


@pytest.mark.parametrize(("name", "kept"), [("m.bpte", True), ("copy", True), ("bare.PTE", False)])
def test_saving_keeps_the_test_cases_unless_a_pte_file_is_asked_for(bundle, tmp_path, name, kept):
    open_program(bundle).save(tmp_path / name)
    assert bool(open_program(tmp_path / name).test_cases()) == kept
    assert stored(tmp_path / name) == stored(SAMPLES / "mlp.pte")


def test_split_and_merge_keep_them(bundle, tmp_path):
    split(bundle, bundle, tmp_path / "m.ptd")
    merge(bundle, tmp_path / "m.ptd", bundle)
    assert list(open_program(bundle).test_cases()) == ["forward"]
    assert stored(bundle) == stored(SAMPLES / "mlp.pte")


def test_damage_is_named(tmp_path):
    with pytest.raises(FormatError, match=r"BundledProgram\.program: is not a program"):
        open_program(write_bundle(tmp_path / "m.bpte", b"something else"))
    short = write_bundle(tmp_path / "m.bpte", (SAMPLES / "mlp.pte").read_bytes(), b"123")
    with pytest.raises(FormatError, match=r"test_cases\[0\].inputs\[0\]: .* takes 32 bytes"):
        open_program(short).test_cases()
