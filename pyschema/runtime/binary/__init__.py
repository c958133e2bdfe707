"""The binary codec: `decode` and `encode` work table by table, and hand long vectors to `batch`."""

import sys

from pyschema.errors import Error
from pyschema.runtime.binary.decoding import decode
from pyschema.runtime.binary.encoding import encode

__all__ = ["decode", "encode"]

if sys.byteorder != "little":
    raise Error("pyschema reads and writes buffers only on little-endian machines")
