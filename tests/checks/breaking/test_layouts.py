"""The wire findings of a change do not depend on which files the declarations lie in, before or after."""

import random
import re
import shutil
from pathlib import Path

import pytest

from pyschema.checks.breaking.pairing import breaking_changes
from pyschema.checks.breaking.run import compare_history
from pyschema.idl import parse_schema
from tests.checks.breaking.test_comparison import CASES
from tests.checks.breaking.test_history import CONFIG, commit, git, write

DECLARATION = re.compile(r"(?:table|struct|enum|union|rpc_service) (\w+)[^{]*\{[^}]*\}")
SHOP = (
    "enum Size : byte { Small, Large } struct Spot { x: int; y: int; } struct Pixel { x: byte; y: byte; } "
    "table Row { id: int; spot: Spot; } table Gift { note: string; } union Extra { Row, Gift } "
    "table Log { line: string; time: long; } table Bill { total: long; rows: [Row]; } "
    "table Item { qty: int; size: Size; extra: Extra; } rpc_service Shop { Pay(Item): Bill; } root_type Item;"
    'file_identifier "SHOP";'
)
EDITS = [
    *((name, f"New{name}") for name in ("Size", "Spot", "Pixel", "Row", "Extra", "Log", "Bill", "Item")),
    *((f"{name}:", f"before_{name}: int; {name}:") for name in ("id", "line", "total", "qty")),
    ("Small,", "Small, Medium,"),
    ("id: int", "id: int (key)"),
    ("y: byte", "y: short"),
    ("time: long;", "time: long; more: int;"),
    ("note:", "text:"),
    ("root_type Item", "root_type Gift"),
    ("enum", "namespace shop; enum"),
]


def edited(text, rng):
    for old, new in rng.sample(EDITS, rng.randint(0, 4)):
        text = re.sub(rf"\b{re.escape(old)}", new, text)
    return text


def lay_out(text, rng):
    """Spread a schema over files. Some of those that are included lie outside the configured folder."""
    opening = "".join(re.findall(r"(?:namespace|attribute) \w+;", text))
    statements = "".join(re.findall(r"(?:root_type|file_\w+) [^;]+;", text))
    pieces = [(match[1], match[0]) for match in DECLARATION.finditer(text)]
    pieces += [("", statements)] if statements else []
    names = rng.sample("abcdef", rng.randint(1, 5))
    homes, bodies, includes = {}, {}, {}
    for name, piece in pieces:
        needed = {homes[word] for word in re.findall(r"\w+", piece) if word in homes}
        homes[name] = home = rng.randrange(max(needed, default=0), len(names))
        bodies.setdefault(home, []).append(piece)
        includes.setdefault(home, set()).update(needed - {home})
    included = set().union(*includes.values())
    files = {}
    for home, body in bodies.items():
        folder = "inc" if home in included and rng.random() < 0.5 else "schema"
        lines = [f'include "{names[other]}.fbs";' for other in sorted(includes[home])]
        files[f"{folder}/{names[home]}.fbs"] = "\n".join([*lines, opening, *body])
    return files


def put(files):
    for folder in ("schema", "inc"):
        shutil.rmtree(folder, ignore_errors=True)
    for path, text in files.items():
        write(path, text)


def read(files):
    put(files)
    return [parse_schema(path, ["inc", "schema"]) for path in files if path.startswith("schema")]


def wire(findings):
    return sorted({(found.rule, found.subject, found.message) for found in findings if found.level == "wire"})


def in_one_file(old, new):
    return wire(breaking_changes(read({"schema/a.fbs": old}), read({"schema/a.fbs": new}), {}))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("title", CASES)
def test_each_case_in_any_layout(title):
    old, new, _ = CASES[title]
    if "root_type" in old and "root_type" in new and "file_identifier" not in old + new:
        old, new = (f'{text} file_identifier "SAME";' for text in (old, new))  # A renamed root needs one.
    rng, expected = random.Random(title), in_one_file(old, new)
    for _ in range(3):
        before, after = lay_out(old, rng), lay_out(new, rng)
        assert wire(breaking_changes(read(before), read(after), {})) == expected, (before, after)


@pytest.mark.parametrize("seed", range(20))
def test_mixed_changes_in_any_layout_against_a_commit(seed):
    rng = random.Random(seed)
    old, new = edited(SHOP, rng) if seed % 2 else SHOP, edited(SHOP, rng)
    expected = in_one_file(old, new)
    git("init")
    Path("pyproject.toml").write_text(CONFIG.replace('["inc"]', '["inc", "schema"]'))
    put(before := lay_out(old, rng))
    commit()
    put(after := lay_out(new, rng))
    assert wire(compare_history("HEAD").findings) == expected, (before, after)
