"""JSON and dicts. Text goes through dicts both ways, so each type has one reader and one writer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime.binary.bulk import without_collector
from pyschema.runtime.limits import Limits
from pyschema.runtime.plan import RecordPlan, per_plan, plan_of
from pyschema.runtime.text import layout, syntax
from pyschema.runtime.text.reading import Tally, record_reader
from pyschema.runtime.text.scalars import unexpected
from pyschema.runtime.text.writing import write_root

__all__ = ["from_dict", "from_json", "to_dict", "to_json"]

_DEFAULT_LIMITS = Limits()


def to_dict(value: Any, limits: Limits | None) -> dict[str, Any]:
    return without_collector(write_root, value, (limits or _DEFAULT_LIMITS).depth)  # type: ignore[no-any-return]


def to_json(value: Any, limits: Limits | None, **style: Any) -> str:
    return without_collector(lambda: layout.dumps(to_dict(value, limits), **style))  # type: ignore[no-any-return]


def from_dict(cls: type, data: Any, limits: Limits | None) -> Any:
    return without_collector(_read, cls, data, Tally(), limits)


def from_json(cls: type, text: str | bytes | bytearray, limits: Limits | None) -> Any:
    return without_collector(_read_text, cls, syntax.as_text(text), limits)


@per_plan
def _is_typed(plan: RecordPlan) -> bool:
    return not any(field.field.flexbuffer for table in (plan, *plan.tables_below) for field in table.fields)


def _read_text(cls: type, text: str, limits: Limits | None) -> Any:
    tally = Tally()
    data, is_checked = syntax.parse(text, _is_typed(plan_of(cls)))
    value = _read(cls, data, tally, limits)
    if not is_checked:
        syntax.refuse_repeated_keys(text, tally.keys)
    return value


def _read(cls: type, data: Any, tally: Tally, limits: Limits | None) -> Any:
    plan = plan_of(cls)
    try:
        if not isinstance(data, Mapping):
            raise unexpected("an object", data)
        return record_reader(plan)(tally, data, (limits or _DEFAULT_LIMITS).depth)
    except DecodeError as error:
        fault = error.with_traceback(None)
    except RecursionError:
        fault = DecodeError("tables nest deeper than Python's recursion limit allows")
    raise fault.inside(plan.name) from None
