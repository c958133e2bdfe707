"""Invented schemas and values cross between our codecs and flatc, in binary and in JSON."""

import pytest

import pyschema
from tests.support.flatc_json import flatc_decode, flatc_encode
from tests.support.invented_schemas import invent_schema
from tests.support.invented_values import invent_texts
from tests.support.mirrors import lost_in_mirror, write_files
from tests.support.schemas import disagreement

SEEDS = [*range(10), *(pytest.param(seed, marks=pytest.mark.witness) for seed in range(10, 100))]


def invent(folder, seed, **options):
    path = write_files(folder, {"invented.fbs": invent_schema(seed, **options)})
    mirror = pyschema.load(path)
    assert disagreement(path) == ""
    assert lost_in_mirror(mirror.schema) == []
    return path, mirror.root, invent_texts(mirror.schema, seed, 5)


def assert_same(ours, theirs):
    """Name the first difference, since pytest takes minutes to compare long texts."""
    for index, (left, right) in enumerate(zip(ours, theirs, strict=True)):
        if left != right:
            at = next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), 0)
            around = slice(max(at - 150, 0), at + 80)
            pytest.fail(f"value {index} is\n{left[around]}\nbut should be\n{right[around]}")


@pytest.mark.parametrize("seed", SEEDS)
def test_flatc_sees_the_same_value_whichever_way_it_went(tmp_path, seed):
    path, root, texts = invent(tmp_path, seed)
    theirs = flatc_encode(path, texts)
    printed = flatc_decode(path, theirs)
    values = [root.from_bytes(buffer) for buffer in theirs]
    exact = [value.to_json() for value in values]

    rewritten = [value.to_bytes() for value in values]
    from_json = [root.from_json(text).to_bytes() for text in texts]
    for buffers in (rewritten, from_json, flatc_encode(path, exact)):
        assert_same(flatc_decode(path, buffers), printed)
        # flatc prints few decimals, so floats are compared by way of our own JSON.
        assert_same([root.from_bytes(buffer).to_json() for buffer in buffers], exact)
    assert_same([pyschema.materialize(root.view(buffer)).to_json() for buffer in theirs], exact)
    prefixed = [value.to_bytes(size_prefixed=True) for value in values]
    assert_same(flatc_decode(path, prefixed, size_prefixed=True), printed)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_values_with_64_bit_offsets_come_back(tmp_path, seed):
    """flatc cannot print these, and writes them wrongly from JSON. The C++ verifier is their witness."""
    _, root, texts = invent(tmp_path, seed, printable=False)
    values = [root.from_bytes(root.from_json(text).to_bytes()) for text in texts]
    exact = [value.to_json() for value in values]
    assert_same([root.from_bytes(root.from_json(text).to_bytes()).to_json() for text in exact], exact)
    assert_same([pyschema.materialize(root.view(value.to_bytes())).to_json() for value in values], exact)
