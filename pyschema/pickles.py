"""What pickles of values name, besides what other public modules export. Users store these names."""

from typing import TYPE_CHECKING

from pyschema.support.lazy import export_lazily

if TYPE_CHECKING:
    from pyschema.handwritten.binding.conversions import (
        AbsentBytearray as AbsentBytearray,
        AbsentStandardArray as AbsentStandardArray,
        AbsentTuple as AbsentTuple,
        UnsortedTuple as UnsortedTuple,
    )
    from pyschema.project.loading import restore_module as restore_module
    from pyschema.runtime.columns.to_tables import Columnar as Columnar
    from pyschema.runtime.mirror.markers import (
        AbsentStr as AbsentStr,
        NonUtf8Str as NonUtf8Str,
        UnsortedList as UnsortedList,
        enum_member as enum_member,
        marked_blank as marked_blank,
        non_utf8_member as non_utf8_member,
    )
    from pyschema.runtime.plan.arrays import AbsentArray as AbsentArray

_HOMES = {
    "pyschema.handwritten.binding.conversions": [
        "AbsentBytearray",
        "AbsentStandardArray",
        "AbsentTuple",
        "UnsortedTuple",
    ],
    "pyschema.project.loading": ["restore_module"],
    "pyschema.runtime.columns.to_tables": ["Columnar"],
    "pyschema.runtime.mirror.markers": [
        "AbsentStr",
        "NonUtf8Str",
        "UnsortedList",
        "enum_member",
        "marked_blank",
        "non_utf8_member",
    ],
    "pyschema.runtime.plan.arrays": ["AbsentArray"],
}
export_lazily(globals(), _HOMES)
