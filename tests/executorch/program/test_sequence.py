import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pyschema.executorch import TensorSequence
from pyschema.executorch.program.sequence import sequence_or_list
from pyschema.scalar_type import ScalarType
from tests.support import need_module

A, B, C = np.zeros((2, 3), "f4"), np.full((), np.nan, "f4"), np.ones((0, 4), "f4")


def test_members_keep_their_own_shapes_and_are_not_copied():
    sequence = TensorSequence("float32", [A, B, C])
    assert sequence.shapes == [(2, 3), (), (0, 4)]
    assert sequence[0] is A
    assert sequence[-1] is C
    assert sequence[1:] == TensorSequence(ScalarType.FLOAT, [B, C])


@pytest.mark.parametrize("arguments", [(), (None,), ([A],), ("int32", [A]), ("float32", [A, None])])
def test_one_dtype_is_required(arguments):
    with pytest.raises(TypeError):
        TensorSequence(*arguments)


def test_an_empty_sequence_has_a_dtype_and_no_positions():
    empty = TensorSequence(np.int64)
    assert (len(empty), empty.dtype) == (0, np.int64)
    assert empty != TensorSequence(np.int32)
    for attempt in (lambda: empty[0], lambda: empty[-1], empty.erase):
        with pytest.raises(IndexError, match="length 0"):
            attempt()


def test_insert_and_erase_make_new_sequences():
    pair = TensorSequence("float32", [A, B])
    assert pair.insert(C).shapes == pair.insert(C, 2).shapes == [(2, 3), (), (0, 4)]
    assert pair.insert(C, -1).shapes == [(2, 3), (0, 4), ()]
    assert (pair.erase().shapes, pair.erase(-2).shapes, len(pair)) == ([(2, 3)], [()], 2)
    for position in (3, -3):
        with pytest.raises(IndexError):
            pair.insert(C, position)


def test_searching_compares_whole_arrays():
    sequence = TensorSequence("float32", [A, B, A])
    assert B.copy() in sequence
    assert C not in sequence
    assert (sequence.count(A), sequence.index(A, 1)) == (2, 2)
    assert pickle.loads(pickle.dumps(sequence)) == sequence


@pytest.mark.parametrize("members", [[], [A, None], [A, np.ones(1, "i8")]])
def test_lists_without_one_dtype_stay_lists(members):
    found = sequence_or_list(members)
    assert type(found) is list
    assert list(map(id, found)) == list(map(id, members))


@cache
def session(operator, dtype, inputs):
    onnx, runtime = need_module("onnx"), need_module("onnxruntime")
    helper, element = onnx.helper, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    kinds = {
        "sequence": lambda name: helper.make_tensor_sequence_value_info(name, element, None),
        "tensor": lambda name: helper.make_tensor_value_info(name, element, None),
        "position": lambda name: helper.make_tensor_value_info(name, onnx.TensorProto.INT64, []),
    }
    result = kinds[{"SequenceLength": "position", "SequenceAt": "tensor"}.get(operator, "sequence")]("result")
    node = helper.make_node(operator, inputs, ["result"])
    graph = helper.make_graph([node], "test", [kinds[name](name) for name in inputs], [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


@pytest.mark.witness
@settings(max_examples=400)
@given(st.data(), st.sampled_from(["float32", "float16", "int64", "uint8", "bool"]))
def test_agrees_with_onnxruntime(data, dtype):
    refusal = need_module("onnxruntime.capi.onnxruntime_pybind11_state").InvalidArgument
    tensors = arrays.arrays(dtype, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3))
    sequence = TensorSequence(dtype, data.draw(st.lists(tensors, max_size=4)))
    tensor, position = data.draw(tensors), data.draw(st.none() | st.integers(-6, 6))
    given_position = {} if position is None else {"position": np.array(position, "i8")}

    def theirs(operator, **inputs):
        inputs = {"sequence": list(sequence), **inputs}
        try:
            return session(operator, dtype, tuple(inputs)).run(None, inputs)[0]
        except refusal:
            return None

    def agree(ours, found):
        if found is None:
            with pytest.raises(IndexError):
                ours()
        else:
            assert ours() == TensorSequence(dtype, found if isinstance(found, list) else [found])

    assert len(sequence) == theirs("SequenceLength")
    agree(
        lambda: sequence.insert(tensor, position), theirs("SequenceInsert", tensor=tensor, **given_position)
    )
    # ONNX calls erasing from an empty sequence an error, but onnxruntime lets it pass without a position.
    if sequence or given_position:
        agree(lambda: sequence.erase(position), theirs("SequenceErase", **given_position))
    if given_position:
        agree(lambda: TensorSequence(dtype, [sequence[position]]), theirs("SequenceAt", **given_position))
