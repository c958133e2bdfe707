import hashlib
from collections import Counter

import numpy as np
import pytest

import pyschema
from pyschema import etdump_schema as s
from pyschema.executorch import TensorSequence, open_etdump
from tests.support import corpus_files
from tests.support.traces import write_trace
from tests.support.weights import SAMPLES, expected


def test_runs_events_and_values():
    trace = open_etdump(SAMPLES / "mlp_debug.etdp", SAMPLES / "mlp_debug.debug.bin")
    assert [run.name for run in trace.runs] == ["Default", "Execute"]
    _, hidden, relu, *_, output = trace.runs[1].debug_events
    assert (relu.operator, relu.instruction_id) == ("relu.out", 2)
    np.testing.assert_array_equal(relu.value, np.maximum(hidden.value, 0))
    assert (output.is_output, output.chain_index, output.value.shape) == (True, -1, (2, 3))


def test_a_trace_without_size_prefix():
    trace = open_etdump(SAMPLES / "python_unprefixed.etdp")
    (run,) = trace.runs
    assert (trace.size_prefixed, run.bundled_input_index, run.allocations) == (False, 2, [("arena", 4096)])
    assert (run.profile_events[1].delegate_debug_id, run.profile_events[1].metadata) == (7, b"\0\1\xff")
    assert run.debug_events[0].value == 0.25


def test_empty_tensors_read_alone_and_in_lists():
    path = SAMPLES / "empty_and_scalar_debug.etdp"
    alone = open_etdump(path).runs[1].debug_events[3].value
    assert (alone.dtype, alone.shape) == (np.float32, (0, 3))
    listed = open_etdump(path, path.with_suffix(".debug.bin")).runs[1].debug_events[6].value
    assert isinstance(listed, TensorSequence)
    assert listed.shapes == [(0, 3), (2, 3)]


def test_strides_and_lists_without_one_dtype(tmp_path):
    channels_last = np.arange(24, dtype="f4").reshape(1, 2, 4, 3).transpose(0, 3, 1, 2)
    trace = open_etdump(
        *write_trace(tmp_path / "t.etdp", [channels_last, [np.ones(2), np.ones(1, "i2")], []])
    )
    image, mixed, empty = (event.value for event in trace.runs[0].debug_events)
    np.testing.assert_array_equal(image, channels_last)
    assert ([member.dtype.name for member in mixed], empty) == (["float64", "int16"], [])


def test_elements_need_the_whole_debug_buffer():
    event = open_etdump(SAMPLES / "mlp_debug.etdp").runs[1].debug_events[0]
    assert event.description == "float32[4, 8]"
    with pytest.raises(pyschema.Error, match="debug buffer, which was not given"):
        _ = event.value
    with pytest.raises(pyschema.DecodeError, match=r"debug\.bin: has 24 bytes, but the trace logged 472"):
        open_etdump(SAMPLES / "mlp_debug.etdp", SAMPLES / "mlp_outputs.debug.bin")


def test_the_malformed_trace_of_a_half_precision_program():
    with pytest.raises(pyschema.DecodeError, match=r"events\[7\].*damaged.*float16"):
        open_etdump(SAMPLES / "malformed_half_debug.etdp")


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (None, "tensor: is absent"),
        (s.Tensor(6, [2], [9], 0), "strides: .9. do not fit"),
        (s.Tensor(6, [2], [1], -1), "no place in the debug buffer"),
        (s.Tensor(6, [-2], [1], 0), "negative size"),
        (s.Tensor(99, [2], [1], 0), "unknown scalar type 99"),
    ],
)
def test_impossible_tensors_are_refused(tmp_path, tensor, message):
    event = s.Event(debug_event=s.DebugEvent(debug_entry=s.Value(s.ValueType.Tensor, tensor)))
    with pytest.raises(pyschema.DecodeError, match=message):
        open_etdump(*write_trace(tmp_path / "t.etdp", [event]))


def assert_value(found, wanted):
    if isinstance(wanted, list):
        assert isinstance(found, TensorSequence)
        for pair in zip(found, wanted, strict=True):
            assert_value(*pair)
    elif isinstance(wanted, dict):
        array = np.array(wanted["data"], wanted["dtype"]).reshape(wanted["shape"])
        np.testing.assert_array_equal(found, array, strict=True)
    else:
        assert (type(found), found) == (type(wanted), wanted)


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.etdp"))
def test_corpus(path):
    facts = expected(path)
    if facts.get("malformed"):
        with pytest.raises(pyschema.DecodeError, match="damaged"):
            open_etdump(path)
        return
    trace = open_etdump(path, facts["debug_buffer"] and path.parent / facts["debug_buffer"]["file"])
    assert (trace.size_prefixed, trace.etdump.version) == (facts["size_prefixed"], facts["version"])
    for run, wanted in zip(trace.runs, facts["runs"], strict=True):
        assert run.name == wanted["name"]
        assert len(run.profile_events) + len(run.debug_events) + len(run.allocations) == wanted["num_events"]
        assert Counter(event.name for event in run.profile_events) == wanted["profile_event_counts"]
        for name, ticks in wanted["profile_total_ticks"].items():
            assert sum(event.duration for event in run.profile_events if event.name == name) == ticks
        for event, logged in zip(run.debug_events, wanted["debug_events"], strict=True):
            assert (event.instruction_id, event.kind) == (logged["instruction_id"], logged["type"])
            assert event.is_output == logged["is_output"]
            assert_value(event.value, logged["value"])
            for tensor, stored in zip(event.tensors, logged.get("tensors", []), strict=True):
                assert (tensor.scalar_type.name, tensor.offset) == (stored["dtype"], stored["offset"])
                assert (list(tensor.strides), tensor.nbytes) == (stored["strides"], stored["nbytes"])
                data = tensor.array(event.debug_buffer).tobytes()
                assert hashlib.sha256(data).hexdigest() == stored["sha256"]
