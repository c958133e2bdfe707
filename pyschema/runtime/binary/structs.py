"""Structs, which have one fixed layout, and runs of inline values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import starmap
from struct import Struct
from typing import Any

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.classes import declared_class
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan
from pyschema.runtime.source import compile_function, indent
from pyschema.runtime.values import (
    PACKING_ERRORS,
    as_number,
    as_sequence,
    blame_number,
    pack_numbers,
    wrong_type,
)


def _is_number(field: FieldPlan) -> bool:
    return field.kind == "scalar" and field.length is None


@per_plan
def _layout(plan: RecordPlan) -> Struct:
    """Numbers as themselves; arrays and inner structs as bytes."""
    codes, end = "<", 0
    for field in plan.fields:
        codes += f"{field.field.offset - end}x" + (
            field.scalar.code if _is_number(field) else f"{field.size}s"
        )
        end = field.field.offset + field.size
    return Struct(f"{codes}{plan.size - end}x")


@per_plan
def _maker(plan: RecordPlan) -> Callable[..., Any]:
    """Makes a struct from the values of its layout."""
    names: dict[str, Any] = {"new": object.__new__, "cls": plan.cls}
    lines = [f"def make({', '.join(f'v{n}' for n in range(len(plan.fields)))}):", "    o = new(cls)"]
    for n, field in enumerate(plan.fields):
        value = f"convert{n}(v{n})"
        if field.length is not None:
            names[f"convert{n}"] = items_unpacker(field)
        elif field.kind == "struct":
            names[f"convert{n}"] = partial(struct_reader(field.record), position=0)
        elif field.enum:
            names[f"convert{n}"] = field.enum.members.__getitem__
        else:
            value = f"v{n}"
        lines.append(f"    o.{field.attr} = {value}")
    return compile_function(f"make {plan.name}", [*lines, "    return o"], names)


@per_plan
def struct_reader(plan: RecordPlan) -> Callable[..., Any]:
    """`read(buffer, position)`, at a position that the caller has checked."""
    make, unpack = _maker(plan), _layout(plan).unpack_from
    return lambda buffer, position: make(*unpack(buffer, position))


@per_plan
def items_unpacker(field: FieldPlan) -> Callable[[Any], list[Any]]:
    """Turns the bytes of a vector or array of numbers, enums or structs into a list."""
    if field.kind == "struct":
        make, unpack = _maker(field.record), _layout(field.record).iter_unpack
        return lambda data: list(starmap(make, unpack(data)))
    if field.scalar is Scalar.BOOL:
        return lambda data: list(map(bool, data))
    if field.scalar is Scalar.UINT8 and not field.enum:
        return list
    code: Any = field.scalar.code
    if field.enum:
        member = field.enum.members.__getitem__
        return lambda data: list(map(member, memoryview(data).cast(code)))
    return lambda data: memoryview(data).cast(code).tolist()


def checked_number(field: FieldPlan, variable: str, names: dict[str, Any]) -> list[str]:
    """Source that refuses the wrong values which `struct` would let through for a bool or enum."""
    if not (field.enum or field.scalar is Scalar.BOOL):
        return []
    names[f"type_{variable}"] = field.enum.cls if field.enum else bool
    names[f"check_{variable}"] = partial(as_number, field)
    return [f"if type({variable}) is not type_{variable}: {variable} = check_{variable}({variable})"]


@per_plan
def struct_packer(plan: RecordPlan) -> Callable[[Any], bytes]:
    names: dict[str, Any] = {
        "cls": declared_class(plan.cls),
        "pack": _layout(plan).pack,
        "EncodeError": EncodeError,
        "PACKING_ERRORS": PACKING_ERRORS,
        "blame": partial(blame_number, plan),
        "wrong_type": wrong_type,
    }
    body = []
    for n, field in enumerate(plan.fields):
        body += [f"at = {field.name!r}", f"v{n} = o.{field.attr}"]
        if _is_number(field):
            body += checked_number(field, f"v{n}", names)
        else:
            names[f"pack{n}"] = (
                struct_packer(field.record) if field.length is None else partial(_pack_array, field)
            )
            body.append(f"v{n} = pack{n}(v{n})")
    lines = [
        "def pack_struct(o):",
        f"    if not isinstance(o, cls): raise wrong_type({plan.name!r}, o)",
        "    try:",
        *indent(body, 2),
        f"        return pack({', '.join(f'v{n}' for n in range(len(plan.fields)))})",
        "    except EncodeError as error: raise error.inside(at)",
        "    except PACKING_ERRORS as error: raise blame(o, error) from None",
    ]
    return compile_function(f"pack {plan.name}", lines, names)


def pack_structs(field: FieldPlan, value: Any) -> list[bytes]:
    pack = struct_packer(field.record)
    items = as_sequence(field, value)
    packed: list[bytes] = []
    try:
        packed.extend(map(pack, items))
    except EncodeError as error:
        raise error.inside(len(packed)) from None
    return packed


def _pack_array(field: FieldPlan, value: Any) -> bytes:
    data = (
        b"".join(pack_structs(field, value)) if field.kind == "struct" else bytes(pack_numbers(field, value))
    )
    if len(data) != field.size:
        raise EncodeError(f"expected exactly {field.length} elements, found {len(data) // field.item_size}")
    return data
