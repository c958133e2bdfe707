import gc
import mmap
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import flatbuffers
import numpy as np
import pytest

import pyschema
from tests.support import load_text
from tests.support.zoo import SCHEMA, random_item, zoo

NODES = "table Node { left: Node; right: Node; texts: [string]; ints: [int]; all: [Node]; } root_type Node;"


def refusal(cls, data, **options):
    with pytest.raises(pyschema.DecodeError) as caught:
        cls.from_bytes(data, **options)
    return caught.value


def node(builder, **slots):
    builder.StartObject(5)
    for name, offset in slots.items():
        builder.PrependUOffsetTRelativeSlot(["left", "right", "texts", "ints", "all"].index(name), offset, 0)
    return builder.EndObject()


def repeated(builder, offset, count):
    builder.StartVector(4, count, 4)
    for _ in range(count):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def finish(builder, root):
    builder.Finish(root)
    return bytes(builder.Output())


def test_any_buffer_is_read():
    value = random_item(random.Random(1), density=1)
    data = value.to_bytes()
    strided = np.frombuffer(data, np.uint8).repeat(2)[::2]
    unaligned = memoryview(b"x" + data)[1:]
    for buffer in [bytearray(data), unaligned, np.frombuffer(data, np.uint32), strided, data + b"tail!"]:
        assert zoo().Item.from_bytes(buffer) == value


def test_every_truncation_is_refused():
    data = zoo().Item(name="abc", ints=[1, 2], leaf=zoo().Leaf(5), tiny=3).to_bytes()
    for size in range(len(data)):
        assert refusal(zoo().Item, data[:size]).offset is not None


def test_an_error_has_the_path_and_offset():
    z = zoo()
    data = z.Item(children=[z.Item(), z.Item(names=["fine", "broken"])]).to_bytes()
    at = data.index(b"broken")
    error = refusal(z.Item, data.replace(b"broken", b"br\xffken"))
    assert (error.path, error.offset) == ("Item.children[1].names[1]", at + 2)
    assert str(error).startswith("Item.children[1].names[1]: a string is not valid UTF-8; allow_non_utf8")
    assert str(error).endswith(f"(at byte {at + 2})")
    assert "NUL" in refusal(z.Item, data.replace(b"broken\0", b"broken!")).reason
    assert "runs past the end" in refusal(z.Item, data.replace(b"\6\0\0\0broken", b"\6\0\1\0broken")).reason


def test_a_vtable_before_the_start_of_the_buffer_is_refused():
    assert "outside the buffer" in refusal(zoo().Leaf, struct.pack("<IiHH", 4, 8, 4, 4)).reason


def test_a_missing_required_field_is_refused():
    assert str(refusal(zoo().Word, zoo().Empty().to_bytes())).startswith("Word.text: this required field")


@pytest.mark.parametrize(
    ("data", "seems"),
    [
        (b"\x08\0\0\0TFL3" + bytes(16), "found 'TFL3'; this seems to be a FlatBuffer of another schema"),
        (b'\xef\xbb\xbf {"name": "x", "on": true}', "JSON text"),
        (b"PK\3\4" + bytes(20), "a zip archive"),
        (b"version https://example.org/spec/v1\n", "a Git LFS pointer"),
        (b"\x10\0\0\0\x08\0\0\0ZOOS" + bytes(8), "read it with size_prefixed=True"),
    ],
)
def test_a_wrong_identifier_says_what_the_file_seems_to_be(data, seems):
    assert seems in refusal(zoo().Item, data).reason


def test_a_size_prefix_bounds_the_buffer():
    data = zoo().Item(name="abcdefgh").to_bytes(size_prefixed=True)
    assert "size prefix says" in refusal(zoo().Item, data[:-4], size_prefixed=True).reason
    assert refusal(zoo().Item, struct.pack("<I", len(data) - 20) + data[4:], size_prefixed=True).path


def test_shared_tables_are_stopped_by_the_budget():
    builder = flatbuffers.Builder()
    top = node(builder)
    for _ in range(10):
        top = node(builder, left=top, right=top)
    cls, data = load_text(NODES).root, finish(builder, top)
    assert "Limits(tables=...)" in refusal(cls, data, limits=pyschema.Limits(tables=2046)).reason
    assert cls.from_bytes(data, limits=pyschema.Limits(tables=2047)).left.right
    assert "Limits(depth=...)" in refusal(cls, data, limits=pyschema.Limits(depth=10)).reason


def test_shared_vectors_are_stopped_by_the_default_budget():
    builder = flatbuffers.Builder()
    leaf = node(builder, ints=builder.CreateNumpyVector(np.zeros(100_000, np.int32)))
    data = finish(builder, node(builder, all=repeated(builder, leaf, 20_000)))
    assert "Limits(decoded_bytes=...)" in refusal(load_text(NODES).root, data).reason


def test_a_heavily_shared_string_is_not_made_for_each_use():
    builder = flatbuffers.Builder()
    data = finish(builder, node(builder, texts=repeated(builder, builder.CreateString("x" * 50_000), 20_000)))
    texts = load_text(NODES).root.from_bytes(data).texts
    assert (len(texts), len(texts[0])) == (20_000, 50_000) and len(set(map(id, texts))) <= 3


def test_depth_beyond_pythons_stack_is_an_error():
    builder = flatbuffers.Builder()
    top = node(builder)
    for _ in range(5000):
        top = node(builder, left=top)
    assert (
        "recursion"
        in refusal(load_text(NODES).root, finish(builder, top), limits=pyschema.Limits(10**6)).reason
    )


def test_a_mapped_file_can_be_closed_while_the_error_is_held(tmp_path):
    (tmp_path / "f").write_bytes(zoo().Item(names=["a"] * 500).to_bytes().replace(b"a\0", b"a!"))
    with open(tmp_path / "f", "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        error = refusal(zoo().Item, mapped)
    assert mapped.closed
    assert error.path == "Item.names[0]"


def test_threads_share_codecs_from_their_first_use(tmp_path):
    data = zoo().Item(children=[random_item(random.Random(n)) for n in range(130)]).to_bytes()
    cls = load_text(SCHEMA.read_text("utf-8") + "// New classes, with no codecs yet.").root
    with ThreadPoolExecutor(6) as pool:
        results = set(pool.map(lambda _: cls.from_bytes(data).to_bytes(), range(6)))
    assert results == {data}
    assert gc.isenabled()


def test_an_array_field_compares_by_value_and_never_follows_a_changing_buffer():
    cls = load_text("table T { v: [float]; } root_type T;", forms={"T.v": "array"}).root
    buffer = bytearray(cls(np.array([1, 2])).to_bytes())
    value = cls.from_bytes(buffer)
    assert value == cls.from_bytes(bytes(buffer)) != cls()
    buffer[-4:] = bytes(4)
    assert (value.v.dtype, value.v.tolist()) == (np.float32, [1, 2])
    assert pyschema.is_absent(cls.from_bytes(cls(pyschema.absent()).to_bytes()).v)


def test_a_subclass_reads_as_itself():
    class Named(zoo().Item):
        def shout(self):
            return self.name.upper()

    assert Named.from_bytes(Named(name="hi").to_bytes()).shout() == "HI"
