"""What the codecs know of a type: one class for each kind of field, which owns that kind's rules."""

import sys

from pyschema.errors import Error
from pyschema.runtime.compiled import warn_if_slow
from pyschema.support.pickling import former_names

if sys.byteorder != "little":
    raise Error("pyschema reads and writes buffers only on little-endian machines")

warn_if_slow()

__getattr__ = former_names(__name__)
