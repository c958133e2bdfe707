"""Schema-first FlatBuffers for Python. Every mirror imports this package, so its names load lazily."""

from pyschema.support.lazy import export_lazily, import_lazily
from pyschema.support.pickling import serve_former_modules

TYPE_CHECKING = False  # Importing typing would lengthen the moment in which Ctrl-C prints a traceback.
if TYPE_CHECKING:
    from pyschema import flex as flex
    from pyschema.errors import (
        DecodeError as DecodeError,
        EncodeError as EncodeError,
        Error as Error,
        SchemaError as SchemaError,
    )
    from pyschema.handwritten.binding.codec import Codec as Codec, bind as bind
    from pyschema.idl.binary.writer import binary_schema as binary_schema
    from pyschema.project.loading import LoadedMirror as LoadedMirror, load as load
    from pyschema.runtime.binary.limits import Limits as Limits
    from pyschema.runtime.columns.from_arrow import from_arrow as from_arrow
    from pyschema.runtime.columns.to_arrow import to_arrow as to_arrow
    from pyschema.runtime.columns.to_numpy import (
        Column as Column,
        group_rows as group_rows,
        read_columns as read_columns,
    )
    from pyschema.runtime.columns.to_tables import from_columns as from_columns
    from pyschema.runtime.mirror.base import Struct as Struct, Table as Table
    from pyschema.runtime.mirror.markers import (
        TagOnly as TagOnly,
        UnknownMember as UnknownMember,
        absent as absent,
        is_absent as is_absent,
        keep_order as keep_order,
    )
    from pyschema.runtime.streams.reading import aread_stream as aread_stream, read_stream as read_stream
    from pyschema.runtime.streams.roots import (
        buffer_end as buffer_end,
        file_identifier as file_identifier,
        identify as identify,
    )
    from pyschema.runtime.views.records import is_stored as is_stored
    from pyschema.runtime.views.search import lookup as lookup
    from pyschema.runtime.views.unknown_fields import has_unknown_fields as has_unknown_fields
    from pyschema.static_types import materialize as materialize

_HOMES = {
    "pyschema.errors": ["DecodeError", "EncodeError", "Error", "SchemaError"],
    "pyschema.handwritten.binding.codec": ["Codec", "bind"],
    "pyschema.idl.binary.writer": ["binary_schema"],
    "pyschema.project.loading": ["LoadedMirror", "load"],
    "pyschema.runtime.binary.limits": ["Limits"],
    "pyschema.runtime.columns.from_arrow": ["from_arrow"],
    "pyschema.runtime.columns.to_arrow": ["to_arrow"],
    "pyschema.runtime.columns.to_numpy": ["Column", "group_rows", "read_columns"],
    "pyschema.runtime.columns.to_tables": ["from_columns"],
    "pyschema.runtime.mirror.base": ["Struct", "Table"],
    "pyschema.runtime.mirror.markers": ["TagOnly", "UnknownMember", "absent", "is_absent", "keep_order"],
    "pyschema.runtime.streams.reading": ["aread_stream", "read_stream"],
    "pyschema.runtime.streams.roots": ["buffer_end", "file_identifier", "identify"],
    "pyschema.runtime.views.records": ["is_stored", "materialize"],
    "pyschema.runtime.views.search": ["lookup"],
    "pyschema.runtime.views.unknown_fields": ["has_unknown_fields"],
}
export_lazily(globals(), _HOMES)
import_lazily(globals(), flex="pyschema.flex")
serve_former_modules()
