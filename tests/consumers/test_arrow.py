"""Arrow streams cross between pyarrow and mirrors of Arrow's schemas.

Each message of a stream is four bytes of 0xFF, a size-prefixed `Message`, and a body that it describes.
"""

import io

import numpy as np
import pytest

import pyschema
from tests.support import CORPUS, need_module

pytestmark = [pytest.mark.witness, pytest.mark.corpus]

MARKER = b"\xff" * 4
END = MARKER + bytes(4)


@pytest.fixture(scope="module")
def arrow():
    return pyschema.load(CORPUS / "schemas" / "arrow" / "Message.fbs")


def framed(message, body=b""):
    """Arrow wants the marker and the message together to be a multiple of 8 bytes long."""
    data = message.to_bytes()
    data += bytes(-len(data) % 8)
    return MARKER + len(data).to_bytes(4, "little") + data + body


def messages_in(arrow, data):
    """`read_stream` takes no byte past a message, so the bodies can be read from the same file."""
    file = io.BytesIO(data.removesuffix(END))
    messages = pyschema.read_stream(file, arrow.root)
    while marker := file.read(4):
        assert marker == MARKER
        message = next(messages)
        yield message, file.read(message.bodyLength)


def test_pyarrow_reads_a_stream_that_we_wrote(arrow):
    pa = need_module("pyarrow")
    Field, Message, version = arrow["Field"], arrow.root, arrow["MetadataVersion"].V5
    number = Field("n", type=arrow["Int"](64, True))
    # This union mentions no `typeIds`. pyarrow refuses an empty vector there.
    either = Field("either", type=arrow["Union"](arrow["UnionMode"].Sparse), children=[number])
    schema = arrow["Schema"](fields=[number, Field("s", type=arrow["Utf8"]()), either])

    numbers = np.array([1, -2, 2**62], np.int64).tobytes()
    parts = [b"", numbers, b"", np.array([0, 1, 1, 5], np.int32).tobytes(), "athé".encode()]
    parts += [bytes(3), b"", numbers]
    body, buffers = b"", []
    for part in parts:
        buffers.append(arrow["Buffer"](len(body), len(part)))
        body += part + bytes(-len(part) % 8)
    batch = arrow["RecordBatch"](3, [arrow["FieldNode"](3, 0)] * 4, buffers)
    stream = framed(Message(version, schema)) + 2 * framed(Message(version, batch, len(body)), body) + END

    table = pa.ipc.open_stream(stream).read_all()
    table.validate(full=True)
    assert table.to_pydict() == {
        "n": [1, -2, 2**62] * 2,
        "s": ["a", "", "thé"] * 2,
        "either": [1, -2, 2**62] * 2,
    }


def test_we_read_and_change_a_stream_that_pyarrow_wrote(arrow):
    pa = need_module("pyarrow")
    columns = {"x": [0.5, 1.5, 2.5], "tags": [["a"], [], None], "kind": pa.array("aba").dictionary_encode()}
    table, sink = pa.table(columns, metadata={"by": "pyarrow"}), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)

    messages = list(messages_in(arrow, sink.getvalue()))
    assert [type(each.header).__name__ for each, _ in messages] == [
        "Schema",
        "DictionaryBatch",
        "RecordBatch",
    ]
    schema, (last, body) = messages[0][0].header, messages[-1]
    assert [field.name for field in schema.fields] == list(columns)
    assert schema.custom_metadata == [arrow["KeyValue"]("by", "pyarrow")]
    assert np.frombuffer(body, np.float64, 3, last.header.buffers[1].offset).tolist() == columns["x"]

    schema.fields[0].name = "renamed"
    changed = pa.ipc.open_stream(b"".join(framed(*each) for each in messages) + END).read_all()
    assert changed.equals(table.rename_columns(["renamed", "tags", "kind"]))
