import pickle

from pyschema.executorch import TensorLayout
from pyschema.scalar_type import ScalarType

STORED_LAYOUT = (
    b"ccopyreg\n__newobj__\n(cpyschema.executorch.layout\nTensorLayout\n"
    b"cpyschema.scalar_type\nScalarType\n(I6\ntR(I2\nI3\nt(I0\nI1\nttR."
)


def test_a_stored_layout_still_finds_its_class():
    assert pickle.loads(STORED_LAYOUT) == TensorLayout(ScalarType.FLOAT, (2, 3), (0, 1))
