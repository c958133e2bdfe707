"""Buffers: reading them whole, lazily or from a stream, and writing them."""

import sys

from pyschema.errors import Error
from pyschema.runtime.compiled import warn_if_slow

if sys.byteorder != "little":
    raise Error("pyschema reads and writes buffers only on little-endian machines")

warn_if_slow()
