import errno
import os
import shutil
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pyschema
from pyschema.executorch import Entry, TensorLayout, open_data, save_data
from pyschema.executorch.data.save import data_image
from pyschema.executorch.format import contents
from pyschema.executorch.format.contents import chunks, size_of
from pyschema.scalar_type import ScalarType
from tests.support import ROOT, weights
from tests.support.weights import SAMPLES, assert_same

DTYPES = ["?", "u1", "i1", "<i2", ">u2", ">i4", "<u4", ">i8", "u8", ">f2", "<f4", ">f4", ">f8"]


@st.composite
def odd_arrays(draw):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4))
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    array = (np.arange(np.prod(shape, dtype=int)) % draw(st.integers(1, 200))).astype(dtype).reshape(shape)
    array = array.transpose(draw(st.permutations(range(len(shape)))))
    return array[(*(slice(None, None, draw(st.sampled_from([1, 1, -1, 2]))) for _ in shape), ...)]


KEYS = st.text().filter(lambda key: "\0" not in key)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, odd_arrays() | st.binary(), max_size=6), st.sampled_from([0, 4096]))
def test_any_values_read_back(tmp_path_factory, values, copy_limit):
    path = tmp_path_factory.getbasetemp() / "any.ptd"
    with pytest.MonkeyPatch.context() as patch:  # Makes small arrays go the way of large ones.
        patch.setattr(contents, "_COPY_LIMIT", copy_limit)
        patch.setattr(contents, "_CHUNK", 24)
        save_data(path, values)
    with open_data(path) as data:
        assert list(data) == list(values)
        for key, value in values.items():
            if isinstance(value, bytes):
                assert data[key] == value
            else:
                assert_same(data[key], value)
        filled = [key for key in data if data[key].nbytes]
        assert len(set(map(data.get_position, filled))) == len({bytes(data.get_data(key)) for key in filled})


@pytest.mark.parametrize(
    "name", ["bfloat16", "float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"]
)
def test_machine_learning_dtypes(name, tmp_path):
    array = np.arange(6).reshape(2, 3).astype(getattr(ml_dtypes, name))
    save_data(tmp_path / "x.ptd", {"a": array, "t": array.T, "scalar": array[0, 1]})
    data = open_data(tmp_path / "x.ptd")
    assert_same(data["a"], array)
    assert_same(data["t"], array.T)
    assert data["scalar"].shape == ()


def test_only_channels_last_keeps_its_order(tmp_path):
    nhwc, pointwise = np.zeros((2, 4, 5, 3), "f4"), np.zeros((2, 1, 1, 3), "f4")
    values = [nhwc.transpose(0, 3, 1, 2), pointwise.transpose(0, 3, 1, 2), nhwc.T, nhwc[0, 0].T, pointwise]
    save_data(tmp_path / "x.ptd", dict(zip("abcde", values, strict=True)))
    orders = [layout.dim_order for layout, _ in weights.contents(tmp_path / "x.ptd").values()]
    assert orders == [(0, 2, 3, 1), (0, 2, 3, 1), (0, 1, 2, 3), (0, 1), (0, 1, 2, 3)]


def test_large_equal_content_is_stored_once_and_nearly_equal_content_twice(tmp_path):
    array = np.zeros(100_000, "f4")
    nearly = array.copy()
    nearly[1234] = 1
    save_data(tmp_path / "x.ptd", {"a": array, "b": nearly, "c": array.reshape(10, -1), "d": array.tobytes()})
    data = open_data(tmp_path / "x.ptd")
    assert (
        data.get_position("a") == data.get_position("c") == data.get_position("d") != data.get_position("b")
    )
    assert (data["a"][1234], data["b"][1234]) == (0, 1)


def test_alignment_is_absolute(tmp_path):
    save_data(tmp_path / "x.ptd", {"a": b"1", "b": Entry(None, b"2", 4096), "c": b"3"}, alignment=32)
    data = open_data(tmp_path / "x.ptd")
    assert [data.get_position(key) % 32 for key in data] == [0, 0, 0]
    assert data.get_position("b") == 4096


def test_a_map_is_saved_over_its_own_file_with_layouts_and_alignment(tmp_path):
    path = shutil.copy(SAMPLES / "tensors_and_blobs.ptd", tmp_path)
    with open_data(path) as data:
        assert data.get_position("page_blob") % 4096  # Its writer aligned the offset, not the position.
        save_data(path, data)
    assert weights.contents(path) == weights.contents(SAMPLES / "tensors_and_blobs.ptd")
    assert open_data(path).get_position("page_blob") % 4096 == 0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"k": np.zeros(2, complex)}, "k: .*complex128"),
        ({"k": np.array([object()])}, "k: .*object"),
        ({"k": [1.0]}, "k: expected a numpy array or bytes, got list"),
        ({"k": "text"}, "got str"),
        ({"k": np.ma.array([1.0])}, "mask"),
        ({"k": np.zeros((1,) * 17)}, "17 dimensions"),
        ({"k": np.broadcast_to(np.uint8(0), 2**31)}, "longer than"),
        ({1: b""}, "keys are strings"),
        ({"\ud800": b""}, "key"),
        ([("k", b"1"), ("k", b"2")], "'k' is given twice"),
    ],
    ids=range(10),
)
def test_what_cannot_be_stored_is_refused(data, message, tmp_path):
    with pytest.raises(pyschema.EncodeError, match=message):
        save_data(tmp_path / "x.ptd", data)
    assert not list(tmp_path.iterdir())


def test_an_alignment_must_be_a_power_of_two(tmp_path):
    with pytest.raises(pyschema.EncodeError, match="power of two"):
        save_data(tmp_path / "x.ptd", {}, alignment=48)


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    def fill_up(done, total):
        if done > total // 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "x.ptd").write_bytes(b"old")
    with pytest.raises(OSError, match="No space"):
        save_data(path, {"a": np.arange(100_000)}, progress=fill_up)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["x.ptd"], b"old")


def test_a_killed_save_leaves_the_old_file_whole(tmp_path):
    (path := tmp_path / "x.ptd").write_bytes(b"old")
    script = """
import os, sys
from pyschema.executorch import save_data
save_data(sys.argv[1], {"a": bytes(20 << 20)}, progress=lambda done, total: done > 1 << 20 and os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", script, path], cwd=ROOT).returncode == 9
    assert path.read_bytes() == b"old"


def test_offsets_beyond_4_gib_are_written_and_read(tmp_path):
    """The large tensor is left as a hole in the file."""
    large = np.broadcast_to(np.uint8(0), (2**16 + 1, 2**16))
    image = data_image({"large": large, "after": np.arange(3)})
    with open(tmp_path / "x.ptd", "wb") as stream:
        for position, content in zip(image.positions, image.contents, strict=True):
            if size_of(content) < large.nbytes:
                stream.seek(position)
                stream.writelines(chunks(content))
    with open_data(tmp_path / "x.ptd") as data:
        assert data.get_position("after") > 2**32
        assert (data["large"].shape, data["after"].tolist()) == (large.shape, [0, 1, 2])
    (tmp_path / "x.ptd").unlink()


def test_a_large_strided_array_is_streamed():
    array = np.broadcast_to(np.arange(8192, dtype=">f4"), (4096, 8192))  # 128 MB
    tracemalloc.start()
    save_data(os.devnull, {"a": array})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 << 20


def test_an_entry_stores_an_array_by_value_in_its_own_order(tmp_path):
    array, layout = np.arange(6, dtype="f4").reshape(2, 3), TensorLayout(ScalarType.FLOAT, (2, 3), (1, 0))
    save_data(tmp_path / "w.ptd", {"k": Entry(layout, array)})
    with open_data(tmp_path / "w.ptd") as data:
        assert (data["k"].tolist(), data.get_data("k")) == (array.tolist(), array.T.tobytes())
        with pytest.raises(pyschema.Error, match="holds float32, but the buffer holds int32"):
            data.load_data_into("k", np.empty(6, "i4"))
    with pytest.raises(pyschema.EncodeError, match=r"k: expected float32.*got int32"):
        save_data(tmp_path / "w.ptd", {"k": Entry(layout, array.astype("i4"))})
