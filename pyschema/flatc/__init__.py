"""flatc, the reference compiler: finding it, running it, and its own reading of a schema."""

from pyschema.flatc.executable import VERSION, FlatcError, find_flatc, include_dir, run_flatc
from pyschema.flatc.reflection import reflect

__all__ = ["VERSION", "FlatcError", "find_flatc", "include_dir", "reflect", "run_flatc"]
