"""flatc as a witness for JSON."""

import tempfile
from pathlib import Path

from pyschema.flatc import run_flatc


def _convert(flags, schema, inputs, name, include, root, size_prefixed):
    flags = [*flags, "--no-warnings", *(word for folder in include for word in ("-I", str(folder)))]
    flags += ["--root-type", root] * bool(root) + ["--size-prefixed"] * size_prefixed
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.{name}") for index in range(len(inputs))]
        for path, data in zip(paths, inputs, strict=True):
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        out = Path(folder, "out")
        run_flatc([*flags, "-o", str(out), str(schema), *["--"] * (name == "bin"), *map(str, paths)])
        return [path.read_bytes() for path in sorted(out.iterdir(), key=lambda path: int(path.stem))]


def flatc_encode(schema, texts, include=(), root=None):
    """The buffer that flatc makes of each text."""
    return _convert(["--binary"], schema, texts, "json", include, root, False)


def flatc_decode(schema, buffers, include=(), root=None, size_prefixed=False):
    """What flatc prints for each buffer, with defaults, so that a stored one is like an absent one."""
    flags = ["--json", "--strict-json", "--defaults-json", "--raw-binary"]
    return [text.decode() for text in _convert(flags, schema, buffers, "bin", include, root, size_prefixed)]
