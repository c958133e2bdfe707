"""flatc's generated C++ verifier as a witness."""

import struct
import subprocess

from pyschema.flatc import include_dir, run_flatc
from pyschema.model import namespace_of, short_name
from tests.support import need_program

_MAIN = """
int main() {
  uint32_t head[4];  // The schema's index, whether it is size-prefixed, whether to check alignment, the size.
  while (fread(head, sizeof head, 1, stdin) == 1) {
    std::vector<uint8_t> data(head[3]);
    if (fread(data.data(), 1, data.size(), stdin) != data.size()) return 1;
    flatbuffers::Verifier::Options options;
    options.check_alignment = head[2];
#ifndef STOCK_LIMITS
    options.max_depth = 1000;
    options.max_tables = 100000000;
#endif
    flatbuffers::Verifier verifier(data.data(), data.size(), options);
    putchar(verify(head[0], head[1], verifier) ? 'y' : 'n');
  }
}
"""


class Verifier:
    """One program for several schemas, each a single file that `pyschema.load` has read."""

    def __init__(self, folder, schemas, *, stock_limits=False):
        compiler = need_program("g++")
        lines = [
            "#include <cstdio>",
            '#include "flatbuffers/flatbuffers.h"',
            '#include "flatbuffers/flexbuffers.h"',
        ]
        lines.append('#include "flatbuffers/flex_flat_util.h"')
        cases = []
        for index, schema in enumerate(schemas):
            suffix = f"_{index}"
            path = folder / schema.files[-1].path
            run_flatc(
                ["--cpp", "--scoped-enums", "--no-warnings", "--filename-suffix", suffix, "-o", folder, path]
            )
            lines += [f"namespace s{index} {{", f'#include "{path.stem}{suffix}.h"', "}"]
            scope = "::".join([f"s{index}", *filter(None, namespace_of(schema.root).split("."))])
            plain, sized = (
                f"{scope}::Verify{kind}{short_name(schema.root)}Buffer(v)" for kind in ("", "SizePrefixed")
            )
            cases.append(f"if (schema == {index}) return sized ? {sized} : {plain};")
        lines += [
            "bool verify(int schema, bool sized, flatbuffers::Verifier &v) {",
            *cases,
            "abort(); }",
            _MAIN,
        ]
        source, self._program = folder / "verify.cpp", folder / "verify"
        source.write_text("\n".join(lines))
        command = [compiler, "-std=c++17", "-w", "-I", include_dir(), source, "-o", self._program]
        command += ["-DSTOCK_LIMITS"] * stock_limits
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]

    def accepts(self, index, buffers, *, size_prefixed=False, alignment=True):
        """Whether each buffer passes as one of the schema at `index`."""
        stream = b"".join(
            struct.pack("=4I", index, size_prefixed, alignment, len(buffer)) + buffer for buffer in buffers
        )
        answers = subprocess.run([self._program], input=stream, capture_output=True, check=True).stdout
        assert len(answers) == len(buffers)
        return [answer == ord("y") for answer in answers]
