"""Programs of made-up layers, for tests of where weights are and what `replace` makes of them."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

import pyschema
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import ProgramBuilder, open_program, replace_weights
from pyschema.executorch.backends.payload import KEYED
from tests.support.payloads import xnn_payload, xnn_tensor


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f")


def key_of(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def program(*layers, constants=(), named=None, other_backend=b"", path="m.pte"):
    """Save a program with an XNNPACK delegate for each layer: a filter, and perhaps a bias."""
    builder = ProgramBuilder()
    forward = builder.method("forward")
    for layer in layers:
        values, entries = [], []
        for number, array in enumerate(layer, 1):
            builder.named_data[key_of(array)] = array.tobytes()
            entries.append(xnn.ConstantDataOffset(KEYED, array.nbytes, key_of(array)))
            form = (xnn.XNNDatatype.xnn_datatype_qint8, xnn.PerTensorQuant(1)) if array.dtype == "i1" else ()
            values.append(xnn_tensor(number, array.shape, number, *form))
        forward.delegate("XnnpackBackend", xnn_payload([xnn.XNNFullyConnected(0, 1, 2, 3)], values, entries))
    if other_backend:
        forward.delegate("SomeBackend", other_backend)
    forward.output(*constants, *(forward.constant(array, name) for name, array in (named or {}).items()))
    builder.save(path)
    return path


def weights(path="out.pte", data=()):
    """The bytes of all constants, then of all delegates' weights. Each key is checked to be a hash."""
    pte = open_program(path, data)
    found = [array.tobytes() for array in pte.constants().values()]
    for _, delegate in pte.delegates():
        for weight in pte.describe_delegate(delegate).weights:
            found.append(bytes(pte.delegate_bytes(weight.data)))
            assert weight.data.key in (None, hashlib.sha256(found[-1]).hexdigest())
    return found


def raw(*arrays):
    return [array.tobytes() for array in arrays]


def refused(message, source, new, **options):
    with pytest.raises(pyschema.Error, match=message):
        replace_weights(source, new, "refused", **options)
    assert not Path("refused").exists()
