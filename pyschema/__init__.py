"""Schema-first FlatBuffers for Python."""

from pyschema.lazy import export_lazily

TYPE_CHECKING = False  # Importing typing would lengthen the moment in which Ctrl-C prints a traceback.
if TYPE_CHECKING:
    from pyschema.errors import DecodeError, EncodeError, Error, SchemaError
    from pyschema.handwritten.binding.codec import Codec, bind
    from pyschema.project.loading import LoadedMirror, load
    from pyschema.runtime.base import Struct, Table
    from pyschema.runtime.binary.search import lookup
    from pyschema.runtime.columns.to_numpy import Column, group_rows, read_columns
    from pyschema.runtime.columns.to_tables import from_columns
    from pyschema.runtime.limits import Limits
    from pyschema.runtime.markers import TagOnly, UnknownMember, absent, is_absent, keep_order
    from pyschema.runtime.streams import aread_stream, buffer_end, file_identifier, identify, read_stream
    from pyschema.runtime.unknown import has_unknown_fields
    from pyschema.runtime.views import is_stored
    from pyschema.static_types import materialize

__all__ = [
    "Codec",
    "Column",
    "DecodeError",
    "EncodeError",
    "Error",
    "Limits",
    "LoadedMirror",
    "SchemaError",
    "Struct",
    "Table",
    "TagOnly",
    "UnknownMember",
    "absent",
    "aread_stream",
    "bind",
    "buffer_end",
    "file_identifier",
    "from_columns",
    "group_rows",
    "has_unknown_fields",
    "identify",
    "is_absent",
    "is_stored",
    "keep_order",
    "load",
    "lookup",
    "materialize",
    "read_columns",
    "read_stream",
]

# Every mirror imports this package, so each name is imported when it is first asked for.
_NAMES_BY_HOME = {
    "handwritten.binding.codec": ["Codec", "bind"],
    "errors": ["DecodeError", "EncodeError", "Error", "SchemaError"],
    "project.loading": ["LoadedMirror", "load"],
    "runtime.base": ["Struct", "Table"],
    "runtime.binary.search": ["lookup"],
    "runtime.columns.to_tables": ["from_columns"],
    "runtime.columns.to_numpy": ["Column", "group_rows", "read_columns"],
    "runtime.limits": ["Limits"],
    "runtime.markers": ["TagOnly", "UnknownMember", "absent", "is_absent", "keep_order"],
    "runtime.streams": ["aread_stream", "buffer_end", "file_identifier", "identify", "read_stream"],
    "runtime.unknown": ["has_unknown_fields"],
    "runtime.views": ["is_stored", "materialize"],
}
export_lazily(globals(), {name: home for home, names in _NAMES_BY_HOME.items() for name in names})
