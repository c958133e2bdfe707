"""Putting schema text to our front end and to flatc."""

import os
import random
import re

import pytest

from pyschema import SchemaError
from pyschema.checks.compare import differences
from pyschema.flatc import FlatcError, reflect
from pyschema.idl import parse_schema


def parse_files(files, include=()):
    """Parse the first of `files`, which maps paths to text or bytes."""

    def read(path):
        if (path := path.replace(os.sep, "/")) not in files:
            raise FileNotFoundError(path)
        return files[path] if isinstance(files[path], bytes) else files[path].encode()

    return parse_schema(next(iter(files)), include, read=read)


def parse(text):
    return parse_files({"s.fbs": text})


def faults(text):
    """The line, column and message of each error in a schema, or in a mapping of files."""
    with pytest.raises(SchemaError) as caught:
        parse_files(text) if isinstance(text, dict) else parse(text)
    return [(*fault.position[1:], fault.message) for fault in caught.value.diagnostics]


def disagreement(path, include=()):
    """How we and flatc differ on a schema, or "" if both refuse it or both read the same model."""
    try:
        theirs = reflect(path, include)
    except FlatcError as error:
        theirs = error
    try:
        ours = parse_schema(path, include)
    except SchemaError as error:
        return "" if isinstance(theirs, FlatcError) else f"only we refuse it: {error}"
    if isinstance(theirs, FlatcError):
        return f"only flatc refuses it: {theirs}"
    return "\n".join(found.describe("ours", "flatc's") for found in differences(ours, theirs, reflected=True))


_WORDS = """
    table struct enum union namespace root_type attribute include rpc_service null true NONE string bool ubyte
    float ulong int key required deprecated id hash shared bit_flags force_align flexbuffer offset64 vector64
    native_inline 0 1 2 -1 255 256 0x10 1.5 -inf "" "1" "M0" M0 T0 T1 S0 S1 E0 U0 one two f1_type f1_length
    { } ( ) [ ] , : ; = .
"""


def mutate(text, seed):
    """`text` with one or two of its tokens or lines dropped, replaced, repeated or moved."""
    rng = random.Random(seed)
    for _ in range(rng.choice([1, 1, 2])):
        by_line = rng.random() < 0.25
        parts = text.splitlines(keepends=True) if by_line else re.findall(r'\s*(?:"[^"\n]*"|\w+|\S)', text)
        at, other = rng.randrange(len(parts)), rng.choice(parts)
        if not by_line and rng.random() < 0.9:
            words = [index for index, part in enumerate(parts) if part[-1].isalnum()]
            at, other = rng.choice(words), " " + rng.choice([*_WORDS.split(), parts[rng.choice(words)]])
        match rng.randrange(6):
            case 0:
                del parts[at]
            case 1:
                parts.insert(at, other)
            case 2 if by_line:
                parts.insert(rng.randrange(len(parts)), parts.pop(at))
            case _:
                parts[at] = other
        text = "".join(parts)
    return text


def tangle(seed):
    """A small schema, valid or not, that uses two names in several namespaces and in any order."""
    rng = random.Random(seed)
    places = [(namespace, name) for namespace in ("", "a", "a.b", "b") for name in "XY"]
    lines = []
    for namespace, name in rng.sample(places, rng.randint(3, 8)):
        one, two = (rng.choice(["", "", "", "", "a.", "b.", "a.b."]) + rng.choice("XY") for _ in "12")
        shapes = [
            f"table {name} {{ p: {one}; }}",
            f"table {name} {{ p: {one}; q: [{two}]; }}",
            f"table {name} {{}} root_type {name};",
            f"table {name} {{}}",
            f"struct {name} {{ p: int; }}",
            f"enum {name} : byte {{ M }}",
            f"union {name} {{ {one} }}",
        ]
        lines.append(f"namespace {namespace}; {rng.choice(shapes)}")
    return "\n".join(lines)
