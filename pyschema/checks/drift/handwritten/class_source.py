"""The fields, defaults and enum members of a class, from its source."""

from __future__ import annotations

import ast
import enum
import math
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pyschema.checks.drift.handwritten.annotations import Shape, library_name, shape_of
from pyschema.checks.drift.handwritten.scopes import Assigned, Library, Scope, Unknown
from pyschema.errors import Position

_ENUMS = {"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"}
_NOT_FIELDS = {"ClassVar", "InitVar", "KW_ONLY"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
}
_CONVERSIONS: dict[str | None, Callable[..., object]] = {
    **{each.__name__: each for each in (int, float, bool, str, range)},
    **dict.fromkeys(("list", "tuple"), lambda items=(): items[:]),
}
_CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "maxsize": sys.maxsize}
_LARGEST_EXPONENT = 1024
_REMEMBERED = 4096


class Unstated(enum.Enum):
    UNSTATED = enum.auto()
    NO_MEMBER = enum.auto()
    """A member that its enum does not have."""


UNSTATED = Unstated.UNSTATED
"""No value is given, or only running the code would tell it."""


class PyField(NamedTuple):
    name: str
    shape: Shape
    annotation: str
    default: object
    default_text: str
    key: object
    """The `field_name` that it gives to dataclasses-json, if any."""
    owner: Scope
    position: Position


class PyMember(NamedTuple):
    name: str
    value: object
    position: Position


@lru_cache(maxsize=_REMEMBERED)
def ancestry(cls: Scope) -> Sequence[Scope | Library | Unknown]:
    """A class and its bases, nearest first."""
    found: list[Scope | Library | Unknown] = [cls]
    for each in found:
        if isinstance(each, Scope) and each.node and each.parent:
            heads = (base.value if isinstance(base, ast.Subscript) else base for base in each.node.bases)
            bases = (each.parent.resolve(head) for head in heads)
            found += [
                base for base in bases if isinstance(base, Scope | Library | Unknown) and base not in found
            ]
    return found


def library_bases(cls: Scope) -> set[str]:
    return {base.name for base in ancestry(cls) if isinstance(base, Library)}


def is_enum(cls: Scope) -> bool:
    return bool(library_bases(cls) & _ENUMS)


def is_dataclass(cls: Scope) -> bool:
    decorators = cls.node.decorator_list if cls.node else []
    heads = (each.func if isinstance(each, ast.Call) else each for each in decorators)
    return any(library_name(head, cls) == "dataclass" for head in heads)


@lru_cache(maxsize=_REMEMBERED)
def fields_of(cls: Scope) -> Mapping[str, PyField]:
    """The fields of a class by name, with those that it inherits."""
    found = {}
    line = [each for each in ancestry(cls) if isinstance(each, Scope)]
    for index, owner in reversed(list(enumerate(line))):
        # A dataclass takes no fields from a plain base class.
        if owner.node and not owner.node.decorator_list and any(map(is_dataclass, line[:index])):
            continue
        for node in owner.body:
            if not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
                continue
            head = node.annotation.value if isinstance(node.annotation, ast.Subscript) else node.annotation
            if library_name(head, owner) not in _NOT_FIELDS:
                default = _default_of(node.value, owner)
                found[node.target.id] = PyField(
                    name=node.target.id,
                    shape=shape_of(node.annotation, owner),
                    annotation=ast.unparse(node.annotation),
                    default=value_of(default, owner) if default else UNSTATED,
                    default_text=ast.unparse(default) if default else "",
                    key=_key_of(node.value, owner),
                    owner=owner,
                    position=owner.at(node),
                )
    return found


@lru_cache(maxsize=_REMEMBERED)
def members_of(cls: Scope, inside: tuple[Position, ...] = ()) -> Sequence[PyMember]:
    """The members of an enum. `inside` holds what is being evaluated, so that a ring of names ends."""
    bases = library_bases(cls)
    values: dict[str, object] = {}
    members = []
    top = 0
    for name, each in cls.names.items():
        if not isinstance(each, Assigned) or name.startswith("__") or (name[0] == name[-1] == "_"):
            continue
        if isinstance(each.value, ast.Call) and library_name(each.value.func, cls) == "auto":
            number = 1 << top.bit_length() if bases & {"Flag", "IntFlag"} else top + 1
            values[name] = name.lower() if "StrEnum" in bases else number
        else:
            value = value_of(each.value, cls, values, inside)
            # An enum that is an int or a str takes a tuple as the arguments for one.
            is_made = bases & {"IntEnum", "IntFlag", "StrEnum", "int", "str"}
            values[name] = value[0] if is_made and isinstance(value, tuple) and len(value) == 1 else value
        members.append(PyMember(name, values[name], each.position))
        if isinstance(latest := values[name], int):
            top = max(top, latest) if len(members) > 1 else latest
    return members


@lru_cache(maxsize=_REMEMBERED)
def _member_values(cls: Scope, inside: tuple[Position, ...]) -> Mapping[str, object]:
    return {member.name: member.value for member in members_of(cls, inside)}


def value_of(
    node: ast.expr, scope: Scope, members: Mapping[str, object] = {}, inside: tuple[Position, ...] = ()
) -> object:
    """A constant expression's value. An enum member gives its number; any sequence gives a tuple."""

    def value(node: ast.expr) -> Any:
        return value_of(node, scope, members, inside)

    match node:
        case ast.Constant():
            return node.value
        case ast.List() | ast.Tuple():
            return tuple(map(value, node.elts))
        case ast.Name(id=name) if name in members:
            return members[name]
        case ast.UnaryOp():
            return _computed(node.op, value(node.operand))
        case ast.BinOp():
            return _computed(node.op, value(node.left), value(node.right))
        case ast.Call(keywords=[]) if convert := _CONVERSIONS.get(library_name(node.func, scope)):
            arguments = list(map(value, node.args))
            try:
                return (
                    UNSTATED if any(isinstance(each, Unstated) for each in arguments) else convert(*arguments)
                )
            except (TypeError, ValueError, OverflowError):
                return UNSTATED
        case ast.Call(args=[argument]) if isinstance(cls := scope.resolve(node.func), Scope) and is_enum(cls):
            return value(argument)
        case ast.Attribute(attr="value"):
            return value(node.value)
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str() as name)) if isinstance(
            cls := scope.resolve(node.value), Scope
        ) and is_enum(cls):
            if cls.position in inside:
                return UNSTATED
            return _member_values(cls, (*inside, cls.position)).get(name, Unstated.NO_MEMBER)
        case ast.Subscript(slice=ast.Constant(value=int() as index)):
            items = value(node.value)
            return items[index] if isinstance(items, tuple | range) and items[index:] else UNSTATED
    meaning = scope.resolve(node)
    if isinstance(meaning, Assigned) and meaning.position not in inside:
        return value_of(meaning.value, meaning.scope, {}, (*inside, meaning.position))
    if isinstance(meaning, Library) and meaning.name in _CONSTANTS:
        return _CONSTANTS[meaning.name]
    return UNSTATED


def _computed(op: ast.AST, *operands: object) -> object:
    numbers = [each for each in operands if isinstance(each, int | float) and abs(each) < math.inf]
    if isinstance(op, ast.USub) and isinstance(operands[0], float):
        return -operands[0]
    if len(numbers) < len(operands) or type(op) not in _OPERATORS:
        return UNSTATED
    if isinstance(op, ast.Pow | ast.LShift) and max(map(abs, numbers)) > _LARGEST_EXPONENT:
        return UNSTATED
    try:
        return _OPERATORS[type(op)](*numbers)
    except (ArithmeticError, TypeError, ValueError):
        return UNSTATED


def _default_of(node: ast.expr | None, scope: Scope) -> ast.expr | None:
    """The expression that gives a field's default, from inside `field(...)` if need be."""
    if not isinstance(node, ast.Call) or library_name(node.func, scope) not in ("field", "Field"):
        return node
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    if factory := given.get("default_factory"):
        return factory.body if isinstance(factory, ast.Lambda) else ast.Call(factory, [], [])
    default = given.get("default") or next(iter(node.args), None)
    return None if isinstance(default, ast.Constant) and default.value is ... else default


def _key_of(node: ast.expr | None, scope: Scope) -> object:
    for call in ast.walk(node) if node else ():
        if isinstance(call, ast.Call) and library_name(call.func, scope) == "config":
            return next((value_of(k.value, scope) for k in call.keywords if k.arg == "field_name"), None)
    return None
