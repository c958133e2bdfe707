"""What an annotation says, however it is spelled."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeAlias

from pyschema.checks.drift.handwritten.scopes import Assigned, Library, Scope, Unknown
from pyschema.errors import Position
from pyschema.model import Scalar

_PLAIN = {
    **{name: name for name in ("int", "float", "bool", "str", "bytes", "Any")},
    **dict.fromkeys(("bytearray", "memoryview", "ByteString", "Buffer"), "bytes"),
    "object": "Any",
    "bool_": "bool",
}
_SEQUENCES = {"list", "List", "Sequence", "MutableSequence", "Iterable", "Collection", "tuple", "Tuple"}
_ARRAYS = {"ndarray", "NDArray", "array"}
_WRAPPERS = {"Annotated", "Final", "Required", "NotRequired"}
_WIDTHS = {scalar.value: scalar for scalar in Scalar}


@dataclass(frozen=True)
class Plain:
    """`int`, `float`, `bool`, `str`, `bytes`, `Any`, or the name of something that no schema has."""

    name: str
    width: Scalar | None = None
    spelled: str = field(default="", compare=False)
    """The type's own name, such as `bytearray`."""


@dataclass(frozen=True)
class Many:
    element: Shape
    places: tuple[Shape, ...] = ()
    """Each element of a tuple of fixed length."""
    spelled: str = field(default="", compare=False)
    """The container's own name, such as `List`, `tuple` or `ndarray`."""


@dataclass(frozen=True)
class Shape:
    """The alternatives that an annotation allows, with nested unions flattened."""

    options: tuple[Option, ...] = ()
    optional: bool = False
    alias: str = field(default="", compare=False)
    """The name of the alias that lists the options, if one does."""
    position: Position | None = field(default=None, compare=False)


Option: TypeAlias = Plain | Many | Scope | Unknown

ANY = Shape((Plain("Any"),), optional=True)


def python_type(scalar: Scalar) -> str:
    return "float" if scalar.is_float else "int" if scalar.is_integer else "bool"


def shape_of(node: ast.expr, scope: Scope, inside: tuple[Position, ...] = ()) -> Shape:
    """`inside` holds the aliases being expanded, so that one that names itself ends."""
    match node:
        case ast.Constant(value=None):
            return Shape(optional=True)
        case ast.Constant(value=str() as text):
            try:
                return shape_of(ast.parse(f"({text})", mode="eval").body, scope, inside)
            except SyntaxError:
                return Shape((Plain(text),))
        case ast.BinOp(op=ast.BitOr()):
            sides: list[ast.expr] = []
            while isinstance(node, ast.BinOp):  # A loop, since a union may have hundreds of members.
                sides.append(node.right)
                node = node.left
            return _joined([shape_of(side, scope, inside) for side in (node, *reversed(sides))])
        case ast.Subscript():
            arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return _applied(node.value, arguments, scope, inside)
        case ast.Call(args=[_, base]) if library_name(node.func, scope) == "NewType":
            return shape_of(base, scope, inside)
    meaning = scope.resolve(node)
    if isinstance(meaning, Assigned):
        return shape_of_alias(meaning, inside)
    if isinstance(meaning, Scope | Unknown):
        return Shape((meaning,))
    return _library(meaning.name) if isinstance(meaning, Library) else ANY


@lru_cache(maxsize=1024)
def shape_of_alias(alias: Assigned, inside: tuple[Position, ...] = ()) -> Shape:
    if alias.position in inside:
        return ANY
    shape = shape_of(alias.value, alias.scope, (*inside, alias.position))
    return shape if shape.alias else Shape(shape.options, shape.optional, alias.name, alias.position)


def library_name(node: ast.expr, scope: Scope) -> str | None:
    meaning = scope.resolve(node)
    return meaning.name if isinstance(meaning, Library) else None


def _library(name: str) -> Shape:
    if name in _SEQUENCES | _ARRAYS:
        return Shape((Many(ANY, spelled=name),))
    if name in ("Never", "NoReturn"):
        return Shape()
    if name in _PLAIN:
        return ANY if _PLAIN[name] == "Any" else Shape((Plain(_PLAIN[name], spelled=name),))
    width = _WIDTHS.get(name)
    return Shape((Plain(python_type(width), width) if width else Plain(name),))


def _applied(head: ast.expr, arguments: list[ast.expr], scope: Scope, inside: tuple[Position, ...]) -> Shape:
    name = library_name(head, scope)
    if name == "Literal":
        kinds = (type(each.value).__name__ if isinstance(each, ast.Constant) else "Any" for each in arguments)
        return _joined([Shape(optional=True) if kind == "NoneType" else _library(kind) for kind in kinds])
    if name in ("Union", "Optional"):
        shapes = [shape_of(argument, scope, inside) for argument in arguments]
        return _joined([*shapes, Shape(optional=name == "Optional")])
    if not arguments or name not in _WRAPPERS | _SEQUENCES | {"NDArray"}:
        return shape_of(head, scope, inside)
    first = shape_of(arguments[0], scope, inside)
    if name in ("tuple", "Tuple") and getattr(arguments[-1], "value", None) is not ...:
        return Shape((Many(first, tuple(shape_of(each, scope, inside) for each in arguments), name),))
    if name not in _WRAPPERS:
        return Shape((Many(first, spelled=name or ""),))
    stated = [
        each.value for each in arguments[1:] if isinstance(each, ast.Constant) and each.value in _WIDTHS
    ]
    return (
        _library(str(stated[0]))
        if stated and first.options in ((Plain("int"),), (Plain("float"),))
        else first
    )


def _joined(shapes: list[Shape]) -> Shape:
    options = tuple(dict.fromkeys(option for shape in shapes for option in shape.options))
    optional = any(shape.optional for shape in shapes)
    whole = next((shape for shape in shapes if shape.options == options), Shape())
    return Shape(options, optional, whole.alias, whole.position)
