"""What we write passes flatc's C++ verifier, and of damaged buffers we accept none that it rejects."""

import pytest

import pyschema
from pyschema.runtime.mirror.classes import describe
from tests.support import load_text
from tests.support.damaged_buffers import damage, read_damaged
from tests.support.invented_schemas import invent_schema
from tests.support.invented_values import invent_texts
from tests.support.mirrors import write_files
from tests.support.verifier import Verifier

SCHEMAS = 24


def invent(folder, count):
    """For each of `count` schemas, its path, its mirror and some values. Odd ones have 64-bit offsets."""
    cases = []
    for seed in range(count):
        text = invent_schema(seed, printable=seed % 2 == 0, cpp=True)
        path = write_files(folder, {f"invented{seed}.fbs": text})
        mirror = pyschema.load(path)
        cases.append(
            (path, mirror, [mirror.root.from_json(each) for each in invent_texts(mirror.schema, seed, 5)])
        )
    return cases


def damage_jobs(cases, short, long):
    """`short` kinds of damage for each small value, and `long` for the one with long vectors."""
    return [
        (
            path,
            value.to_bytes(),
            range(number << 20, (number << 20) + (long if value is values[-1] else short)),
        )
        for path, _, values in cases
        for number, value in enumerate(values)
    ]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return invent(tmp_path_factory.mktemp("schemas"), SCHEMAS)


@pytest.mark.witness
def test_the_verifier_accepts_what_we_write(cases, tmp_path):
    verifier = Verifier(tmp_path, [mirror.schema for _, mirror, _ in cases])
    for index, (path, _, values) in enumerate(cases):
        buffers = [value.to_bytes(**options) for value in values for options in ({}, {"force_align": 128})]
        assert all(verifier.accepts(index, buffers)), path
        assert not any(verifier.accepts(index, [buffer[:12] for buffer in buffers[-2:]])), path
        if index % 2 == 0:
            sized = [value.to_bytes(size_prefixed=True) for value in values]
            assert all(verifier.accepts(index, sized, size_prefixed=True)), path


def test_damage_gives_a_value_or_a_decode_error(tmp_path):
    jobs = damage_jobs(invent(tmp_path, 4), 120, 20)
    assert 0 < sum(map(len, read_damaged(jobs))) < sum(len(seeds) for _, _, seeds in jobs)


@pytest.mark.witness
def test_we_accept_no_damage_that_the_verifier_rejects(cases, tmp_path):
    """We take 8-byte values that are aligned to 4, and empty nested buffers. FlexBuffers are left out."""
    opaque = {path.name: path.read_text().replace("(flexbuffer", "(note") for path, _, _ in cases}
    write_files(tmp_path, opaque)
    verifier = Verifier(tmp_path, [pyschema.load(tmp_path / name).schema for name in opaque])
    jobs = damage_jobs(cases, 1010, 130)
    assert sum(len(seeds) for _, _, seeds in jobs) >= 100_000
    wrong = []
    for (path, buffer, _), seeds in zip(jobs, read_damaged(jobs), strict=True):
        index = list(opaque).index(path.name)
        verdicts = verifier.accepts(index, [damage(buffer, seed) for seed in seeds], alignment=False)
        rejected = [seed for seed, verdict in zip(seeds, verdicts, strict=True) if not verdict]
        wrong += [(path.name, seed) for seed in rejected if not has_empty_nested(path, damage(buffer, seed))]
    assert wrong == []


def has_empty_nested(path, data):
    """Whether a buffer has a nested_flatbuffer of no bytes, which is how TypeScript writes an unset one."""
    mirror = load_text(path.read_text().replace('nested_flatbuffer: "', 'note: "nested '))
    waiting = [mirror.root.from_bytes(data)]
    for part in waiting:
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, pyschema.Table):
            declaration, bindings = describe(type(part))
            for field, binding in zip(declaration.fields, bindings, strict=True):
                value, note = getattr(part, binding.attr), field.attributes.get("note", "")
                if note.startswith("nested ") and not pyschema.is_absent(value):
                    if not value:
                        return True
                    value = mirror[note.split()[1]].from_bytes(value, check_identifier=False)
                waiting.append(value)
    return False
