"""The model of a mirror's classes is read back from their annotations here."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Never, TypeAlias, Union, get_args, get_origin

from pyschema import model
from pyschema.errors import Error
from pyschema.runtime.mirror.declare import Wire, wire

Form: TypeAlias = Literal["single", "list", "bytes", "array"]


class Binding(NamedTuple):
    """How Python holds one field, or one member of a union."""

    attr: str
    form: Form = "single"
    target: Any = None
    """The class of the table, struct, enum, nested root or union tags."""


class Description(NamedTuple):
    declaration: model.Declaration
    bindings: tuple[Binding, ...]
    """One for each field or member of the declaration, in its order."""


def declared_class(cls: type) -> Any:
    """Return the class that declares the fields which `cls` has or inherits. An enum is its own."""
    return next((base for base in cls.__mro__ if any("__kind__" in vars(up) for up in base.__bases__)), cls)


def facts_of(cls: type) -> wire:
    return getattr(cls, "__wire__", None) or wire()


def reference_to(cls: Any) -> model.Named:
    """Return the kind and qualified name of the declaration that a class mirrors."""
    cls = declared_class(cls)
    facts = facts_of(cls)
    namespace = getattr(cls.__scope__.get("__mirror__"), "namespace", "")
    name = facts.name or f"{namespace}.{facts.union or cls.__name__}".lstrip(".")
    if issubclass(cls, enum.Enum):
        return model.Named("union" if facts.union else "enum", name)
    return model.Named(cls.__kind__, name)


def describe(cls: type) -> Description:
    """Return the declaration that a table, struct, enum or union tags class mirrors."""
    cls = declared_class(cls)
    if "__description__" not in vars(cls):
        describer = _describe_enum if issubclass(cls, enum.Enum) else _describe_record
        cls.__description__ = describer(cls)
    return cls.__description__  # type: ignore[no-any-return]


def classes_of(modules: Iterable[ModuleType], root: type | None = None) -> dict[str, type]:
    """Map qualified names to `root`, the mirrors' classes and all that they use. A union gets its tags."""
    found: dict[str, type] = {}
    queue = [value for module in modules for value in vars(module).values() if _is_mirror_class(value)]
    queue += [root] if root else []
    for cls in queue:
        name = reference_to(cls).name
        if name not in found:
            found[name] = declared_class(cls)
            queue += [
                binding.target for binding in describe(cls).bindings if _is_mirror_class(binding.target)
            ]
    return found


def schema_of(modules: ModuleType | Iterable[ModuleType], root: type | None = None) -> model.Schema:
    """Make the model of mirror modules. Its root is `root`, or else a root table of the last module."""
    listed = [modules] if isinstance(modules, ModuleType) else list(modules)
    classes = classes_of(listed, root)
    declarations = {name: describe(cls).declaration for name, cls in classes.items()}
    own = (cls for cls in classes.values() if cls.__module__ == listed[-1].__name__)
    root = root or next((cls for cls in own if facts_of(cls).root), None)
    if root is None:
        return model.Schema(declarations=declarations)
    facts = facts_of(root)
    return model.Schema(
        declarations=declarations,
        root=reference_to(root).name,
        identifier=facts.identifier,
        extension=facts.extension,
    )


def _is_mirror_class(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "__scope__")


def _describe_enum(cls: Any) -> Description:
    facts, name = facts_of(cls), reference_to(cls).name
    underlying = model.Scalar(get_args(facts.underlying)[1])
    attributes = facts.attributes or {}
    members = []
    for attr, member in cls.__members__.items():
        stated = (facts.members or {}).get(attr, Wire())
        members.append(
            model.Member(name=stated.name or attr, value=member._value_, attributes=stated.attributes or {})
        )
    if not facts.union:
        declaration = model.Enum(
            name=name,
            attributes=attributes,
            underlying=underlying,
            members=tuple(members),
            bit_flags=issubclass(cls, enum.Flag),
        )
        return Description(declaration, tuple(map(Binding, cls.__members__)))

    classes = _alternatives(cls.__scope__[facts.union])
    if len(classes) != len(members):
        raise Error(f"the union {facts.union} has {len(classes)} classes for {len(members)} tags")
    typed = tuple(
        dataclasses.replace(member, type=model.String() if issubclass(held, str) else reference_to(held))
        for member, held in zip(members, classes, strict=True)
    )
    return Description(
        model.Union(name=name, attributes=attributes, underlying=underlying, members=typed),
        tuple(Binding(attr, target=held) for attr, held in zip(cls.__members__, classes, strict=True)),
    )


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return tuple(option for option in options if option is not Never)


class _Annotation(NamedTuple):
    """A field's annotation, taken apart."""

    core: Any
    """What is left without `Annotated`, `list` and `| None`."""
    form: Form
    nullable: bool
    extras: tuple[Any, ...]


def _take_apart(annotation: Any) -> _Annotation:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner = _take_apart(args[0])
        return inner._replace(extras=inner.extras + args[1:])
    if origin in (Union, UnionType):
        options = [option for option in args if option is not NoneType]
        return _take_apart(options[0])._replace(nullable=len(options) < len(args))
    if origin is list:
        return _take_apart(args[0])._replace(form="list", nullable=False)
    form: Form = "bytes" if annotation is bytes else "array" if annotation is Any else "single"
    return _Annotation(annotation, form, False, ())


def _element_type(parts: _Annotation) -> tuple[model.Scalar | model.String | model.Named, Any]:
    """Return the schema type of a field or of its elements, and its class if it has one."""
    for extra in (*parts.extras, parts.core):
        if isinstance(extra, str):
            return model.Scalar(extra), None
        if _is_mirror_class(extra):
            return reference_to(extra), extra
    plain: dict[type, model.Scalar | model.String] = {
        bool: model.Scalar.BOOL,
        bytes: model.Scalar.UINT8,
        str: model.String(),
    }
    return plain[parts.core], None


def _describe_field(
    cls: Any, spec: dataclasses.Field[Any], next_id: int, in_table: bool
) -> tuple[model.Field, Binding]:
    try:
        parts = _take_apart(eval(spec.type, cls.__scope__) if isinstance(spec.type, str) else spec.type)
        element, target = _element_type(parts)
    except (AttributeError, KeyError, NameError, TypeError, ValueError):
        raise Error(f"{cls.__name__}.{spec.name}: `{spec.type}` is not a type that a mirror has") from None
    stated = next((extra for extra in parts.extras if isinstance(extra, Wire)), Wire())
    kind = element.kind if isinstance(element, model.Named) else None
    is_number = parts.form == "single" and (kind == "enum" or isinstance(element, model.Scalar))
    has_default = spec.default is not dataclasses.MISSING

    type_: model.Type = element
    if stated.nested is True:
        type_ = model.Vector(model.Scalar.UINT8)
    elif stated.length is not None and not isinstance(element, model.String):
        type_ = model.Array(element, stated.length)
    elif parts.form != "single":
        type_ = model.Vector(element)

    default = stated.default
    if default is None and has_default and parts.form == "single":
        default = spec.default  # type: ignore[assignment]
    if isinstance(default, int | float):
        is_float = isinstance(element, model.Scalar) and element.is_float
        number_type = float if is_float else int
        default = bool(default) if element is model.Scalar.BOOL else number_type(default)

    may_be_absent = is_number or parts.nullable or has_default
    implied_required = in_table and parts.form == "single" and not may_be_absent
    implied_id = next_id + 1 if kind == "union" else next_id  # A union's tag takes the slot before it.
    field = model.Field(
        name=stated.name or spec.name,
        attributes=stated.attributes or {},
        type=type_,
        id=implied_id if stated.id is None else stated.id,
        default=default if in_table else None,
        required=stated.required or implied_required,
        deprecated=stated.deprecated,
        key=stated.key,
        force_align=stated.force_align,
        offset64=stated.offset64 or stated.vector64,
        vector64=stated.vector64,
        nested=str(element) if stated.nested is True else stated.nested or None,
        flexbuffer=stated.flexbuffer,
        hash=stated.hash,
    )
    return field, Binding(spec.name, parts.form, target)


def _describe_record(cls: Any) -> Description:
    facts, name, in_table = facts_of(cls), reference_to(cls).name, cls.__kind__ == "table"
    attributes = facts.attributes or {}
    fields: list[model.Field] = []
    bindings = []
    for spec in dataclasses.fields(cls):
        field, binding = _describe_field(cls, spec, fields[-1].id + 1 if fields else 0, in_table)
        fields.append(field)
        bindings.append(binding)
    if in_table:
        return Description(
            model.Table(name=name, attributes=attributes, fields=tuple(fields)), tuple(bindings)
        )

    held = (describe(binding.target).declaration for binding in bindings if binding.target)
    declarations = {declaration.name: declaration for declaration in held}
    offsets, size, alignment = model.lay_out_struct(
        (model.inline_size(field.type, declarations) for field in fields), facts.force_align
    )
    struct = model.Struct(
        name=name,
        attributes=attributes,
        fields=tuple(dataclasses.replace(f, offset=at) for f, at in zip(fields, offsets, strict=True)),
        size=size,
        alignment=alignment,
        force_align=facts.force_align,
    )
    return Description(struct, tuple(bindings))
