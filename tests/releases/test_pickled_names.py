"""Pickles name only public modules, and each name that a release has stored still leads somewhere."""

import io
import pickle

import numpy as np
import pytest

import pyschema
from pyschema.executorch import Entry, FormatError, TensorLayout, TensorSequence
from pyschema.scalar_type import ScalarType
from pyschema.support.pickling import FORMER_NAMES
from tests.data.release_0_2 import by_hand
from tests.data.release_0_2.project.wire.kit import Kit, Leaf, Word
from tests.support import ROOT

FOLDER = ROOT / "tests" / "data" / "release_0_2"
PUBLIC = {"pyschema", "pyschema.runtime", "pyschema.pickles", "pyschema.executorch"}
ALSO_PUBLIC = {"pyschema.errors", "pyschema.scalar_type"}


class Recorder(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        return super().find_class(module, name)


def values():
    schema, data = FOLDER / "project/schema/kit.fbs", (FOLDER / "kit.bin").read_bytes()
    loaded, bound = pyschema.load(schema).root, pyschema.bind(schema, by_hand)
    plain = Kit(gains=[1], words=[Word("a")]).to_bytes()
    writable = Kit.view(bytearray(plain), writable=True)
    return [
        *(reader.from_bytes(data, allow_non_utf8=True) for reader in (Kit, loaded, bound)),
        *(writable, writable.gains, writable.spare, writable.words, Kit.view(Kit().to_bytes()).words),
        *(pyschema.TagOnly(1), pyschema.UnknownMember(9), pyschema.Limits(), pyschema.DecodeError("cut")),
        pyschema.from_columns(Leaf, n=[1]),
        pyschema.read_columns(Kit.view(plain).words, "text"),
        Entry(TensorLayout(ScalarType.BYTE, (1,), (0,)), b"x"),
        TensorSequence("int32", [np.zeros(1, "i4")]),
        FormatError("cut"),
    ]


@pytest.mark.parametrize("protocol", [2, 5])
def test_new_pickles_name_only_public_modules(protocol):
    recorder = Recorder(pickle.dumps(values(), protocol))
    recorder.load()
    assert {module for module in recorder.modules if module.startswith("pyschema")} == PUBLIC | ALSO_PUBLIC


def test_every_former_name_leads_to_a_public_one():
    for module, names in FORMER_NAMES.items():
        for name, current in names.items():
            found = pickle.loads(f"c{module}\n{name}\n.".encode())
            assert f"{found.__module__}.{found.__name__}" == current
            assert found.__module__ in PUBLIC | {"numpy"}
