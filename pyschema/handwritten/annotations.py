"""`shape_of` reads an annotation, whether it is a syntax tree, text, or an object of `typing`."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import cache
from types import NoneType
from typing import Any, TypeAlias, get_args, get_origin

from pyschema.handwritten.outline import ANY, Many, Plain, Shape
from pyschema.model import Scalar

_CONTAINERS = {
    **dict.fromkeys(("list", "List", "Sequence", "MutableSequence", "Iterable", "Collection"), "list"),
    **dict.fromkeys(("bytes", "memoryview", "ByteString", "Buffer"), "bytes"),
    "bytearray": "bytearray",
    **{"tuple": "tuple", "Tuple": "tuple", "ndarray": "ndarray", "NDArray": "ndarray", "array": "array"},
}
_WIDTHS = {scalar.value: scalar for scalar in Scalar if scalar is not Scalar.BOOL}

Meaning: TypeAlias = Callable[[Any], Shape]
"""Gives the shape of a name, a class, or whatever else is not made of other annotations."""


def python_type(scalar: Scalar) -> str:
    return "float" if scalar.is_float else "int" if scalar.is_integer else "bool"


def shape_of(annotation: object, meaning: Meaning) -> Shape:
    match annotation := _unquoted(annotation):
        case _ if annotation is None or annotation is NoneType:
            return Shape(optional=True)
        case str():
            try:
                return shape_of(ast.parse(f"({annotation})", mode="eval").body, meaning)
            except SyntaxError:
                return Shape((Plain(annotation),))
        case ast.BinOp(op=ast.BitOr()):
            sides = []
            while isinstance(annotation, ast.BinOp):  # A loop, since a union may have hundreds of members.
                sides.append(annotation.right)
                annotation = annotation.left
            return _joined([shape_of(side, meaning) for side in (annotation, *reversed(sides))])
        case ast.Subscript(value=head, slice=inside):
            arguments = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            return _applied(meaning(head), list(map(_unquoted, arguments)), meaning)
    origin = get_origin(annotation)
    return _applied(meaning(origin), get_args(annotation), meaning) if origin else meaning(annotation)


def as_written(source: object) -> str:
    """Spell an annotation or a default for a message."""
    if isinstance(source, ast.AST):
        return ast.unparse(source)
    return source if isinstance(source, str) else inspect.formatannotation(source)


@cache
def library_shape(name: str) -> Shape:
    """Return the shape of a builtin, or of a name in one of the known libraries."""
    if name in _CONTAINERS:
        return Shape((Many(_CONTAINERS[name], ANY),))
    if name.endswith("Array") and name.removesuffix("Array").lower() in (*_WIDTHS, "bool"):
        return Shape((Many("ndarray", library_shape(name.removesuffix("Array").lower())),))
    if name in ("Any", "object"):
        return ANY
    if name in ("Never", "NoReturn"):
        return Shape()
    width = _WIDTHS.get(name.lower())
    return Shape((Plain(python_type(width) if width else "bool" if name == "bool_" else name, width),))


def _unquoted(annotation: object) -> object:
    if isinstance(annotation, ast.Constant):
        return annotation.value
    return getattr(annotation, "__forward_arg__", annotation)


def _applied(head: Shape, arguments: Sequence[object], meaning: Meaning) -> Shape:
    def shapes() -> list[Shape]:
        return [shape_of(argument, meaning) for argument in arguments]

    match head.options if arguments else ():
        case [Plain("Union" | "UnionType" | "Optional" as name)]:
            return _joined([*shapes(), Shape(optional=name == "Optional")])
        case [Plain("Literal")]:
            # A literal is a constant, a negative number or an enum's member.
            arguments = [-1 if isinstance(given, ast.UnaryOp) else given for given in arguments]
            kinds = (given.value if isinstance(given, ast.Attribute) else type(given) for given in arguments)
            return _joined([shape_of(kind, meaning) for kind in kinds])
        case [Plain("Annotated" | "Final" | "Required" | "NotRequired" | "dtype")]:
            first = shape_of(arguments[0], meaning)
            widths = [given for given in arguments[1:] if isinstance(given, str) and given in _WIDTHS]
            is_number = first.options in ((Plain("int"),), (Plain("float"),))
            return library_shape(widths[0]) if widths and is_number else first
        case [Many("tuple")] if arguments[-1] is not ...:
            places = shapes()
            return Shape((Many("tuple", places[0], tuple(places)),))
        case [Many(name, element)] if element is ANY:
            return Shape((Many(name, shape_of(arguments[-1 if name == "ndarray" else 0], meaning)),))
    return head


def _joined(shapes: list[Shape]) -> Shape:
    options = tuple(dict.fromkeys(option for shape in shapes for option in shape.options))
    optional = any(shape.optional for shape in shapes)
    whole = next((shape for shape in shapes if shape.options == options), Shape())
    return Shape(options, optional, whole.alias, whole.position)
