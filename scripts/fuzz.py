"""Fuzz a parser: `python -m scripts.fuzz TARGET [FOLDER] [libFuzzer options]`. Needs `pip install atheris`.

Any outcome but a value or a `pyschema.Error` is a fault, as is a hang or too much memory. FOLDER keeps the
inputs that reached new code. A file in its place, such as a saved crash, is run once.
atheris never frees the result of comparing numpy arrays, so runs of over 15 minutes may reach the memory cap:
run again with the same FOLDER instead.

    python -m scripts.fuzz pte build/fuzz/pte -max_total_time=600
"""

import linecache
import os
import pkgutil
import random
import re
import sys
import tempfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("PYSCHEMA_CORPUS") or ROOT.parent / "shared" / "corpus")
SAMPLES = ROOT / "tests" / "data" / "executorch"
LONGEST = 12_000
OPTIONS = [f"-max_len={LONGEST}", "-timeout=20", "-rss_limit_mb=2048", "-print_final_stats=1"]

# atheris instruments only what later finders find, and this module adds the one for the hot modules' source.
import_module("pyschema.runtime.compiled")
atheris: Any = import_module("atheris")
with atheris.instrument_imports(include=["pyschema"]):
    import pyschema
    from pyschema import executorch as et
    from pyschema.checks.drift.exchange.samples import Sampler
    from pyschema.executorch.report.sections import sections_of
    from pyschema.inspection.render.json_text import json_text
    from pyschema.inspection.render.tables import section_lines
    from pyschema.project import loading

    for _module in pkgutil.walk_packages(pyschema.__path__, "pyschema."):
        if not _module.name.startswith(
            ("pyschema.__main__", "pyschema.cli", "pyschema.checks", "pyschema.testing")
        ):
            with suppress(ModuleNotFoundError):  # Some need an extra, and no target uses those.
                import_module(_module.name)

_scratch = tempfile.TemporaryDirectory(prefix="pyschema-fuzz-")
SCRATCH = Path(_scratch.name)
EMBEDDING = """
    table Inner { n: int; flex: [ubyte] (flexbuffer); }
    table Outer {
      flex: [ubyte] (flexbuffer); inner: [ubyte] (nested_flatbuffer: "Inner"); more: [Outer];
      id: uint (hash: "fnv1a_32"); name: string (required);
    }
    root_type Outer;
"""
EMBEDDING_JSON = """{name: 'a', id: "b", inner: {n: 0x1, flex: [1, 2.5, "x"]}, more: [{name: "", flex: -1}],
    flex: {a: [true, null, {"$blob": "AAE="}], b: {"$float": "inf"}, c: {d: 18446744073709551615}}}"""
ZOO_JSON = """{on: true, tiny: -3, big: 9, ratio: rad(90), exact: -inf, maybe: 0, features: "Dim Remote",
    name: "\\u00e9\\n", pair: [1, 2], leaf: {n: 1}, part_type: Note, part: "x", ints: [1], longs: [2, 3],
    grid: {cells: [1, 2, 3], pairs: [[1, 2], [3, 4]], tint: Warm, on: 1}, bools: [true], tints: [Cool, 9],
    raw: [1], aligned: [2], floats: [0.1], names: ["a", ""], pairs: [[1, 2]], ranks: [[2], [1]], old: 1,
    words: [{text: "b"}, {text: "a", page: 2}], letter: {n: 2}, olds: [1], shorts: [], next: {count: 1},
    parts_type: [Leaf, Pair, NONE, Twin, Empty], parts: [{n: 1}, [1, 2], null, {}, {}], children: [%s]}"""


def attempt(work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The result, or None if the input was refused."""
    try:
        return work(*arguments, **options)
    except pyschema.Error as error:
        assert str(error).encode()
        return None


def put(name: str, data: bytes) -> Path:
    path = SCRATCH / name
    path.unlink(missing_ok=True)  # The old file may still be mapped.
    path.write_bytes(data)
    return path


@cache
def roots() -> list[tuple[Any, bytes]]:
    """Root tables, each with a sample of its JSON. The first byte of an input chooses one."""
    zoo = ZOO_JSON % ", ".join([ZOO_JSON % "", "{}", "{part_type: Leaf, part: {}}"])
    program = et.open_program(SAMPLES / "cond.pte").program
    cases = sorted(ROOT.glob("tests/data/cases/*"))
    return [
        (pyschema.load(ROOT / "tests/support/zoo.fbs").root, zoo.encode()),
        (pyschema.load(put("embedding.fbs", EMBEDDING.encode())).root, EMBEDDING_JSON.encode()),
        (type(program), program.to_json().encode()),
        *((pyschema.load(case / "schema.fbs").root, (case / "data.json").read_bytes()) for case in cases),
    ]


def fuzz_fbs(data: bytes) -> None:
    """A NUL byte divides the input into a.fbs and b.fbs. A valid schema must load, and its classes work."""
    if b"include" in data and re.search(rb"""["'](/|[^"'\n]*(\.\.|\\))""", data):
        return  # It could name a file outside the scratch folder.
    first, _, second = data.partition(b"\0")
    put("b.fbs", second)
    if mirror := attempt(pyschema.load, put("a.fbs", first)):
        for name, sample in list(Sampler(mirror.schema).samples())[:3]:
            buffer = mirror[name].from_dict(sample).to_bytes()
            write(mirror[name].from_bytes(buffer))
    # Loaded mirrors are kept for good, which would pass for a leak.
    for name in [name for name in sys.modules if name.startswith("_pyschema_")]:
        del sys.modules[name]
    loading._importer.packages.clear()
    linecache.clearcache()


def fuzz_json(data: bytes) -> None:
    """A comment at the end keeps the text from orjson, and must change nothing."""
    if data:
        root = roots()[data[0] % len(roots())][0]
        value = attempt(root.from_json, data[1:])
        assert repr(attempt(root.from_json, data[1:] + b"\n//")) == repr(value), "the parser disagrees"
        write(value)


def fuzz_flex(data: bytes) -> None:
    """What is read must be written and read again, and a field's bytes must survive JSON."""
    limits = pyschema.Limits(depth=64, tables=10_000, decoded_bytes=1 << 20)
    value = attempt(pyschema.flex.loads, data, limits=limits)
    assert repr(in_key_order(value)) == repr(pyschema.flex.loads(pyschema.flex.dumps(value)))
    table = roots()[1][0](flex=data, name="")
    if (text := attempt(table.to_json)) is not None:
        assert table.from_json(text).flex == data
    else:
        assert value is None, "the verifier refuses what was read"


def in_key_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: in_key_order(value[key]) for key in sorted(value)}
    return list(map(in_key_order, value)) if isinstance(value, list) else value


def fuzz_buffer(data: bytes) -> None:
    """Reading bytes, other memory and a view must agree."""
    if not data:
        return
    root, buffer = roots()[data[0] % len(roots())][0], data[1:]
    value = attempt(root.from_bytes, buffer)
    assert repr(attempt(root.from_bytes, bytearray(buffer))) == repr(value), "pages read another value"
    write(value)
    if (view := attempt(root.view, buffer)) is not None:
        for name in root.__dataclass_fields__:
            attempt(walk, view, name)
        whole = attempt(pyschema.materialize, view)
        assert value is None or repr(whole) == repr(value), "the view holds another value"


def walk(view: Any, name: str) -> None:
    part = getattr(view, name)
    if hasattr(part, "__getitem__"):
        for index in range(min(len(part), 3)):
            repr(part[index])
    pyschema.materialize(part)


def write(value: Any) -> list[str]:
    """Write a value as bytes and as JSON, and give what they read as. Whatever is written must read."""
    found = []
    if value is not None:
        if (buffer := attempt(value.to_bytes, drop_unknown=True, drop_trailing=True)) is not None:
            found.append(repr(type(value).from_bytes(buffer)))
        if (text := attempt(value.to_json)) is not None:
            found.append(repr(type(value).from_json(text)))
    return found


def show(path: Path, debug_buffer: Path | None = None) -> None:
    if (report := attempt(et.inspect_file, path, debug_buffer)) is not None:
        "".join([*section_lines(sections_of(report)), json_text(report), et.html_page(report)]).encode()


def compare(path: Path, other: Path, **options: Any) -> None:
    for pair in ((path, other), (other, path)):
        if (found := attempt(et.diff_files, *pair, **options)) is not None:
            "".join([json_text(found), *map(str, found.differences)]).encode()


def sample_like(data: bytes, suffix: str) -> Path:
    """The sample nearest in size: most often the one that the input was made from."""
    return min(sample_sizes(suffix), key=lambda sample: abs(sample[0] - len(data)))[1]


@cache
def sample_sizes(suffix: str) -> list[tuple[int, Path]]:
    return [(path.stat().st_size, path) for path in sorted(SAMPLES.glob(f"*{suffix}"))]


def read_keys(data: et.NamedDataMap) -> None:
    for key in data:
        attempt(lambda key: (data[key].tobytes(), data.get_entry(key)), key)


def fuzz_pte(data: bytes) -> None:
    path, sample = put("in.pte", data), sample_like(data, ".pte")
    if attempt(et.ProgramFile, path) is None:
        return
    weights = [ptd for ptd in [sample.with_suffix(".ptd")] if ptd.exists()]
    show(path)
    attempt(et.verify_file, path, weights)
    compare(path, sample, data=(weights, weights))
    if (selection := attempt(et.select_operators, path)) is not None:
        attempt(selection.to_yaml)
        attempt(selection.to_header)
    if (pte := attempt(et.open_program, path, weights)) is None:
        return
    attempt(lambda: read_keys(pte.named_data))
    for plan in pte.program.execution_plan:
        attempt(pte.constants, plan.name)
        attempt(pte.mutable_state, plan.name)
        for index in range(len(plan.values)):
            attempt(pte.value, index, plan.name)
    out, moved = SCRATCH / "out.pte", SCRATCH / "out.ptd"
    attempt(pte.save, out, drop_unknown=True)
    attempt(et.upgrade, path, out)
    if weights:
        attempt(et.merge, path, weights, out)
    moved.unlink(missing_ok=True)  # Or `split` would keep its keys.
    if (result := attempt(et.split, path, out, moved)) is not None:
        assert result.elsewhere or not et.diff_files(path, out, data=([], [moved])).differences
        attempt(et.replace_weights, path, moved, SCRATCH / "new.pte", ignore_extra=True)
        attempt(et.merge, out, [moved], out)


def fuzz_ptd(data: bytes) -> None:
    path, sample, out = put("in.ptd", data), sample_like(data, ".ptd"), SCRATCH / "out.ptd"
    attempt(et.verify_file, path)
    if (weights := attempt(et.open_data, path)) is None:
        return
    read_keys(weights)
    show(path)
    compare(path, sample)
    attempt(et.save_data, out, weights)
    attempt(et.upgrade, path, out)
    attempt(et.replace_weights, sample, path, out, ignore_extra=True)
    for target in (out, out.with_suffix(".npz"), out.with_suffix(".safetensors")):
        if attempt(et.convert, path, target) is not None:
            et.convert(target, SCRATCH / "back.ptd")
    if (program := sample.with_suffix(".pte")).exists():
        attempt(et.verify_file, program, [path])
        attempt(et.merge, program, [path], SCRATCH / "out.pte")


def fuzz_etdp(data: bytes) -> None:
    path, sample = put("in.etdp", data), sample_like(data, ".etdp")
    if (trace := attempt(et.open_etdump, path)) is None:
        return
    json_text(et.chrome_trace(trace))
    elements = sample.with_suffix(".debug.bin")
    if not elements.exists():
        elements = SAMPLES / "mlp_debug.debug.bin"
    show(path)
    show(path, elements)
    compare(path, sample, debug_buffers=(elements, elements))


TARGETS = {
    "fbs": fuzz_fbs,
    "json": fuzz_json,
    "flex": fuzz_flex,
    "buffer": fuzz_buffer,
    "pte": fuzz_pte,
    "ptd": fuzz_ptd,
    "etdp": fuzz_etdp,
}


def seeds(target: str) -> Iterator[bytes]:
    if target in ("json", "buffer"):
        for number, (root, text) in enumerate(roots()):
            value = root.from_json(text)
            forms = [text, value.to_json().encode()] if target == "json" else [value.to_bytes()]
            yield from (bytes([number]) + form for form in forms)
        return
    if target == "flex":
        parts: list[object] = [
            None,
            True,
            -300,
            2**64 - 1,
            0.1,
            0.5,
            "é" * 200,
            b"blob",
            array("h", [1, 2]),
            {"a": [], "b": {}},
        ]
        yield from map(pyschema.flex.dumps, [*parts, parts, {"k": parts, "l": {"k": parts}}])
        return
    for folder in (ROOT / "schema", ROOT / "tests", CORPUS):
        yield from (path.read_bytes() for path in folder.rglob(f"*.{target}"))
    if target == "fbs":
        yield from (ROOT / "tests/idl/odd_schemas.txt").read_bytes().splitlines()
        yield b'include "b.fbs"; table A { b: n.B; }\0include "a.fbs"; namespace n; table B { a: A; }'


def mutate_in_place(data: bytes, longest: int, seed: int) -> bytes:
    """Mostly change a few bytes where they are, since moving any breaks all offsets that cross them."""
    rng = random.Random(seed)
    if len(data) < 16 or rng.random() < 0.1:
        return bytes(atheris.Mutate(data, longest))
    start = rng.randrange(len(data))
    old = data[start : start + rng.choice([1, 2, 4, 8, 64])]
    new = bytes(atheris.Mutate(old, len(old)))
    return (data[:start] + new + data[start + len(new) :])[:longest]


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    target, *arguments = sys.argv[1:]
    places = [Path(argument) for argument in arguments if not argument.startswith("-")]
    if not any(place.is_file() for place in places):
        for folder in (*places, SCRATCH / "seeds"):
            folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds(target)):
            if len(seed) <= LONGEST:
                put(f"seeds/{number}", seed)
        arguments.append(str(SCRATCH / "seeds"))
    options = {} if target in ("fbs", "json") else {"custom_mutator": mutate_in_place}
    atheris.Setup([sys.argv[0], *OPTIONS, *arguments], TARGETS[target], **options)
    with mock.patch("os.fsync", lambda descriptor: None):
        atheris.Fuzz()


if __name__ == "__main__":
    main()
