"""This module describes a mirror's JSON in pydantic's terms, from which pydantic makes a JSON Schema."""

from __future__ import annotations

from typing import Any, assert_type

from pydantic_core import core_schema as shapes
from pydantic_core.core_schema import CoreSchema

from pyschema import model
from pyschema.runtime.interop.pydantic import name_of
from pyschema.runtime.mirror.classes import Binding, declared_class, describe

_NOT_FINITE = ["nan", "-nan", "inf", "-inf"]


def shape_of(cls: type) -> CoreSchema:
    """Return the shape of a table or struct, with a definition for each type that it reaches."""
    maker = _Shapes()
    root = maker.reference(cls)
    # The list grows as the definitions meet further types.
    return shapes.definitions_schema(root, list(map(maker.definition, maker.reached)))


class _Shapes:
    def __init__(self) -> None:
        self.reached: list[type] = []

    def reference(self, cls: type) -> CoreSchema:
        cls = declared_class(cls)
        if cls not in self.reached:
            self.reached.append(cls)
        return shapes.definition_reference_schema(name_of(cls))

    def definition(self, cls: type) -> CoreSchema:
        declaration, bindings = describe(cls)
        facts = {"title": cls.__name__}
        if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):  # As `dataclass` makes one up.
            facts["description"] = cls.__doc__
        common: dict[str, Any] = {"ref": name_of(cls), "metadata": {"pydantic_js_updates": facts}}
        if isinstance(declaration, model.Table | model.Struct):
            fields: dict[str, shapes.TypedDictField] = {}
            for field, binding in zip(declaration.fields, bindings, strict=True):
                is_needed = field.required or isinstance(declaration, model.Struct)
                for key, shape in self._keys(field, binding).items():
                    fields[key] = shapes.typed_dict_field(shape, required=is_needed)
            return shapes.typed_dict_schema(fields, **common)
        names = [member.name for member in declaration.members]
        is_union = isinstance(declaration, model.Union)
        listed: CoreSchema = shapes.literal_schema(["NONE", *names] if is_union else names)
        if isinstance(declaration, model.Enum) and declaration.bit_flags:
            flag = f"({'|'.join(names)})"
            listed = shapes.str_schema(pattern=f"^{flag}( {flag})*$")
        return shapes.union_schema([listed, _scalar(declaration.underlying)], **common)

    def _keys(self, field: model.Field, binding: Binding) -> dict[str, CoreSchema]:
        """A union has two keys. A buffer that is kept as bytes shows the value in it."""
        if field.nested and binding.form == "single":
            return {field.name: self.reference(binding.target)}
        if field.nested or field.flexbuffer:
            return {field.name: shapes.any_schema()}
        element = model.element_of(field.type)
        if isinstance(element, model.Named) and element.kind == "union":
            members = [self._value(member.target) for member in describe(binding.target).bindings]
            held = shapes.union_schema([*members, shapes.none_schema()])
            keys: dict[str, CoreSchema] = {
                f"{field.name}_type": self.reference(binding.target),
                field.name: held,
            }
        elif isinstance(element, model.Scalar):
            keys = {field.name: _scalar(element)}
        elif isinstance(element, model.Named):
            keys = {field.name: self.reference(binding.target)}
        else:
            assert_type(element, model.String)
            keys = {field.name: shapes.str_schema()}
        if binding.form == "single":
            return keys
        length = field.type.length if isinstance(field.type, model.Array) else None
        return {
            key: shapes.list_schema(item, min_length=length, max_length=length) for key, item in keys.items()
        }

    def _value(self, cls: type) -> CoreSchema:
        return shapes.str_schema() if issubclass(cls, str) else self.reference(cls)


def _scalar(scalar: model.Scalar) -> CoreSchema:
    if scalar.is_float:
        return shapes.union_schema([shapes.float_schema(), shapes.literal_schema(_NOT_FINITE)])
    if scalar.is_integer:
        return shapes.int_schema(ge=scalar.bounds[0], le=scalar.bounds[1])
    return shapes.bool_schema()
