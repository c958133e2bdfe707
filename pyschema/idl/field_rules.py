"""These functions make the model of one field, and report what breaks the rules."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pyschema import model
from pyschema.idl import limits
from pyschema.idl.default_rules import field_default
from pyschema.idl.rule_context import Context, alignment, element_facts
from pyschema.idl.syntax import Declaration, Item, TypeUse
from pyschema.model import FIELD_ATTRIBUTES, Array, Field, Named, Scalar, String, Vector
from pyschema.support.literals import parse_integer, quote


def field_type(use: TypeUse, parent: Declaration, context: Context) -> model.Type | None:
    """Give the type of a field, or None after a fault."""
    element = use.target
    if element is None:
        return None
    if reason := _why_it_cannot_hold(parent, element, use):
        context.fault(use, reason)
        return None
    if use.length is None:
        return Vector(element) if use.brackets else element
    with suppress(ValueError):
        if not isinstance(element, String) and (length := parse_integer(use.length.text, Scalar.UINT16)):
            return Array(element, length)
    context.fault(use.length, "the length of an array is from 1 to 65535")
    return None


def _why_it_cannot_hold(parent: Declaration, element: model.Type, use: TypeUse) -> str | None:
    if use.brackets > 1:
        return "vectors and arrays cannot be nested; wrap the inner one in a table or struct"
    if parent.kind == "table":
        return use.length and "an array of fixed length belongs in a struct; wrap it in one, or use a vector"
    if use.brackets and not use.length:
        return f"a struct cannot hold a vector; give it a length, as in `[{use.name}:4]`"
    if isinstance(element, String) or _kind(element) in ("table", "union"):
        return f"a struct can hold only scalars, enums, structs and arrays, not {quote(use.name)}"
    if element == Named("struct", parent.name):
        return "a struct cannot hold itself"
    if use.early:
        return f"the struct {quote(use.name)} must be declared before a struct that holds it"
    return None


def build_field(
    item: Item, type_: model.Type, parent: Declaration, id_: int, offset: int, context: Context
) -> Field:
    attributes, in_struct = item.attributes, parent.kind == "struct"
    default = field_default(item, type_, model.namespace_of(parent.name), context)
    if in_struct and item.value and default != 0:
        context.fault(item.value, "a field of a struct cannot have a default")
    if attributes.keys() - {"id"}:
        for name, complaint in _misapplied(item, type_, default, in_struct, context):
            context.fault(attributes[name], f"{name} {complaint}")
    modelled, force_align = FIELD_ATTRIBUTES, None
    if "force_align" in attributes and isinstance(type_, Vector):
        modelled |= {"force_align"}
        force_align = alignment(attributes["force_align"], 1, limits.VECTOR_ALIGNMENT, context)
    element = element_facts(item, modelled)
    if "cpp_type" in attributes:
        element["attributes"].setdefault("cpp_ptr_type", "naked")
    nested = item.inner.target if item.inner else None
    return Field(
        **element,
        type=type_,
        id=id_,
        default=None if in_struct else default,
        offset=offset,
        required="required" in attributes or ("key" in attributes and isinstance(type_, String)),
        deprecated="deprecated" in attributes,
        key="key" in attributes,
        force_align=force_align,
        offset64="offset64" in attributes or "vector64" in attributes,
        vector64="vector64" in attributes,
        # As in flatc, a field that claims to hold both kinds of buffer holds a FlexBuffer.
        nested=nested.name if isinstance(nested, Named) and "flexbuffer" not in attributes else None,
        flexbuffer="flexbuffer" in attributes,
        hash=attributes["hash"].text if "hash" in attributes else None,
    )


def _misapplied(
    item: Item, type_: model.Type, default: model.Default, in_struct: bool, context: Context
) -> Iterator[tuple[str, str]]:
    """Yield each attribute of a field that does not suit it, and why."""
    is_vector, is_string = isinstance(type_, Vector), isinstance(type_, String)
    element = type_.element if isinstance(type_, Vector) else type_
    scalar, stored = context.scalar_of(type_), context.scalar_of(element)
    is_struct = _kind(element) == "struct"
    early = is_struct and item.type is not None and item.type.early
    known_struct = is_struct and not early
    order = "; declare the struct before this field" if early else ""
    is_bytes = is_vector and stored is Scalar.UINT8
    for name in item.attributes:
        match name:
            case "required" | "deprecated" if in_struct:
                yield name, "does not apply to a field of a struct"
            case "required" if scalar:
                yield name, "does not apply to a scalar or enum, which always has a value"
            case "key" if scalar and default is None:
                yield name, "does not apply to an optional field"
            case "key" if is_vector or not (scalar or is_string or known_struct or isinstance(type_, Array)):
                yield name, f"needs a scalar, string, struct or array{order}"
            case "hash" if not (stored and stored.is_integer and stored.size > 1):
                yield name, "needs an integer of 16, 32 or 64 bits, or a vector of them"
            case "hash" if stored:
                known = (f"fnv1_{8 * stored.size}", f"fnv1a_{8 * stored.size}")
                if item.attributes[name].text not in known:
                    yield name, f'must be "{known[0]}" or "{known[1]}" for {stored}'
            case "vector64" if not is_vector:
                yield name, "needs a vector"
            case "offset64" if not (is_vector or is_string):
                yield name, "needs a string or a vector"
            case "offset64" | "vector64" if is_vector and not (isinstance(element, Scalar) or known_struct):
                yield name, f"needs a vector of numbers, bools or structs{order}"
            case "cpp_type" if "hash" not in item.attributes:
                yield name, "needs a field with a hash"
            case "shared" if not is_string:
                yield name, "needs a string"
            case "native_custom_alloc":
                yield name, "applies to a table or struct, not to a field"
            case "native_inline" if not (
                known_struct or (is_vector and _kind(element) in ("struct", "table"))
            ):
                yield name, f"needs a struct, or a vector of structs or tables{order}"
            case "nested_flatbuffer" | "flexbuffer" if not is_bytes:
                yield name, "needs a field of type [ubyte]"
            case "flexbuffer" if "vector64" in item.attributes:
                yield name, "does not apply to a vector64"


def _kind(type_: model.Type) -> str | None:
    return type_.kind if isinstance(type_, Named) else None
