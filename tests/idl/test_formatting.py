"""Formatting changes white space and nothing that flatc, a mirror or a reader of comments can see."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pyschema import SchemaError
from pyschema.flatc import run_flatc
from pyschema.idl import parse_schema
from pyschema.idl.formatting.style import format_schema
from pyschema.model import parts_of
from tests.support import CORPUS, ROOT, corpus_files, need_program
from tests.support.schemas import parse

DATA = ROOT / "tests/data/formatting"
PIECE = re.compile(
    r"""//[^\r\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|'[^']*'|[-+]?\d[\w.]*|rad\(|[-+]?\w+|\S""", re.S
)
EVERY_CONSTRUCT = """
namespace a.b; attribute p; enum E : ubyte (bit_flags) { X = 1 (p: 1), Y } enum F : byte { Z, }
struct S (force_align: 8) { v: [float:2]; } table N {} union U : int { a.b.N, M: S = 4, }
table T { e: E = X (id: 0, p); f: float = rad(90) (id: 1); v: [N] = [] (id: 2); }
rpc_service R { Get(N): T (idempotent); } root_type T; file_identifier "ABCD";
"""


def formatted(content):
    return format_schema("s.fbs", content).content()


def pieces(content):
    """The comments, and the tokens apart from a comma before a `}`."""
    found = PIECE.findall(content.decode("utf-8-sig", "surrogateescape"))
    comments = [re.sub(r"\n[ \t]+", "\n", piece) for piece in found if piece.startswith(("//", "/*"))]
    return comments, " ".join(piece for piece in found if piece[0] != "/").replace(", }", "}")


def docs(schema):
    """What becomes a docstring."""
    declarations = schema.declarations.values()
    parts = [[each.doc, *(part.doc for part in parts_of(each))] for each in declarations]
    return [file.doc for file in schema.files], parts


def bfbs(path, out, include=()):
    flags = ["-b", "--schema", "--bfbs-comments", "--bfbs-builtins", "--no-warnings", "-o", out]
    run_flatc([*flags, *(word for folder in include for word in ("-I", folder)), path])
    return (out / f"{path.stem}.bfbs").read_bytes()


def with_comments(seed):
    """A schema with comments of every kind, and odd white space, between any two of its tokens."""
    rng, text = random.Random(seed), ""
    density = rng.choice([0.03, 0.15, 0.6])
    for number, token in enumerate([*PIECE.findall(EVERY_CONSTRUCT), ""]):
        while rng.random() < density:
            column = len(text) - text.rfind("\n") - 1
            text += rng.choice(
                [
                    f"// after {number} \n",
                    f"// after {number}\n{' ' * column}// lined up\n",
                    f"\n  // above {number}\n",
                    f"\n/// doc {number} \n",
                    f"/* block {number} */",
                    f"/* two\n\n lines {number} */",
                    "\n",
                    "\n\n\n",
                    "\t",
                ]
            )
        text += f"{token} "
    return text.encode()


def test_the_style():
    assert formatted((DATA / "before.fbs").read_bytes()) == (DATA / "after.fbs").read_bytes()


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_comments_between_any_two_tokens(first_seed):
    for seed in range(first_seed, first_seed + 100):
        before = with_comments(seed)
        after = formatted(before)
        assert pieces(after) == pieces(before), seed
        assert docs(parse(after)) == docs(parse(before)), seed
        assert formatted(after) == after, seed


@pytest.mark.parametrize("seed", range(20))
def test_flatc_reads_the_same_comments(seed, tmp_path):
    path = tmp_path / "s.fbs"
    path.write_bytes(with_comments(seed))
    before = bfbs(path, tmp_path)
    path.write_bytes(formatted(path.read_bytes()))
    assert bfbs(path, tmp_path) == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"table T{a:int;}\r\n", b"table T {\r\n  a: int;\r\n}\r\n"),
        (b"table T{\ra:int;}", b"table T {\r  a: int;\r}\r"),
        (b"table T{\r\na:int;/*\r\n*/\n}\n", b"table T {\r\n  a: int;  /*\r\n     */\n}\n"),
        (b"\xef\xbb\xbftable T{} // \xe9", b"\xef\xbb\xbftable T {}  // \xe9\n"),
        (b"\xef\xbb\xbf\n\n/// Doc.\ntable T{}", b"\xef\xbb\xbf\n/// Doc.\ntable T {}\n"),
        (b"\n  // Only this.", b"// Only this.\n"),
        (b"", b""),
    ],
)
def test_line_ends_and_encodings_stay(before, after):
    assert (formatted(before), formatted(after)) == (after, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("        /* a\n           b */", "  /* a\n     b */"),
        ("/*\n * a\n\n *   b\n */", "  /*\n   * a\n\n   *   b\n   */"),
        ("\t/* a\n\t   b */", "  /* a\n     b */"),
        ("m:int;/* a\n         b */", "  m: int;  /* a\n              b */"),
        ("      /* a\n b\n   c */", "  /* a\nb\n  c */"),
    ],
)
def test_a_block_comment_moves_whole(before, after):
    before, after = (f"table T {{\n{comment}\n  n: int;\n}}\n".encode() for comment in (before, after))
    assert (formatted(before), formatted(after)) == (after, after)


@pytest.mark.parametrize("seed", range(0, 300, 30))
def test_git_applies_the_diff(seed, tmp_path):
    before = with_comments(seed).replace(b"\n", b"\r\n" if seed % 60 else b"\n")
    document = format_schema("s.fbs", before)
    (tmp_path / "s.fbs").write_bytes(before)
    command = [need_program("git"), "-c", "core.autocrlf=false", "apply", "-p0", "--whitespace=nowarn"]
    subprocess.run(command, input=b"".join(document.diff(b"s.fbs")), cwd=tmp_path, check=True)
    assert (tmp_path / "s.fbs").read_bytes() == document.content()


@pytest.mark.corpus
@pytest.mark.parametrize("manifest", corpus_files("schemas/manifest.json"))
def test_every_public_schema_keeps_its_meaning_and_its_comments(manifest, tmp_path):
    copy = Path(shutil.copytree(CORPUS / "schemas", tmp_path / "schemas"))
    entries = {
        copy / entry["schema"]: [copy / folder for folder in entry["include"]]
        for entry in json.loads(manifest.read_text())
    }

    def meaning(path):
        is_ours_too = path.name != "struct_self_reference.fbs"  # Only flatc accepts it, by mistake.
        return bfbs(path, tmp_path, entries[path]), is_ours_too and docs(parse_schema(path, entries[path]))

    expected = {path: meaning(path) for path in entries}
    for path in copy.rglob("*.fbs"):
        before = path.read_bytes()
        try:
            after = formatted(before)
        except SchemaError:
            assert path not in entries
            continue
        assert (pieces(after), formatted(after)) == (pieces(before), after), path
        path.write_bytes(after)
    assert [path for path in entries if meaning(path) != expected[path]] == []
