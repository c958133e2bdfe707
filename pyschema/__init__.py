"""Schema-first FlatBuffers for Python."""

from typing import TYPE_CHECKING

from pyschema.errors import DecodeError, EncodeError, Error, SchemaError
from pyschema.lazy import export_lazily
from pyschema.runtime.base import Struct, Table
from pyschema.runtime.limits import Limits

if TYPE_CHECKING:
    from pyschema.project.loading import LoadedMirror, load
    from pyschema.runtime.columnar import from_columns
    from pyschema.runtime.columns import Column, read_columns
    from pyschema.runtime.markers import (
        TagOnly,
        UnknownMember,
        absent,
        has_unknown_fields,
        is_absent,
        keep_order,
    )
    from pyschema.runtime.search import lookup
    from pyschema.runtime.views import materialize

__all__ = [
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
    "from_columns",
    "has_unknown_fields",
    "is_absent",
    "keep_order",
    "load",
    "lookup",
    "materialize",
    "read_columns",
]

# Every mirror imports this package, so the rest is imported when it is first asked for.
_HOMES = {
    "LoadedMirror": "project.loading",
    "load": "project.loading",
    "TagOnly": "runtime.markers",
    "UnknownMember": "runtime.markers",
    "absent": "runtime.markers",
    "has_unknown_fields": "runtime.markers",
    "is_absent": "runtime.markers",
    "keep_order": "runtime.markers",
    "lookup": "runtime.search",
    "from_columns": "runtime.columnar",
    "Column": "runtime.columns",
    "read_columns": "runtime.columns",
    "materialize": "runtime.views",
}
export_lazily(globals(), _HOMES)
