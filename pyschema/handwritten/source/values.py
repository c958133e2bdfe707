"""`Values` works out the value of an expression, as far as the source settles it."""

from __future__ import annotations

import ast
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from pyschema.handwritten.outline import UNSETTLED, PyClass
from pyschema.handwritten.source.scopes import Assigned, Library, Scope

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
    **{builtin.__name__: builtin for builtin in (int, float, bool, str, range)},
    **{"list": lambda: [], "tuple": lambda: ()},
}
_CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "maxsize": sys.maxsize}
_LARGEST_EXPONENT = 1024
_NO_MEMBER = object()


class Values:
    def __init__(self, outline: Callable[[Scope], PyClass]) -> None:
        self._outline = outline
        self.known: dict[Assigned, object] = {}
        """What names have come to. An enum notes its members here, for those that are made from them."""

    def of(self, node: ast.expr, scope: Scope) -> Any:
        """Return a constant expression's value, or UNSETTLED. An enum's member gives its value."""
        match node:
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple() if not any(isinstance(item, ast.Starred) for item in node.elts):
                items = [self.of(item, scope) for item in node.elts]
                return items if isinstance(node, ast.List) else tuple(items)
            case ast.UnaryOp() | ast.BinOp() if type(node.op) in _OPERATORS:
                parts = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
                numbers = [self.of(part, scope) for part in parts]
                if not all(isinstance(number, int | float) for number in numbers):
                    return UNSETTLED
                if isinstance(node.op, ast.Pow | ast.LShift) and max(map(abs, numbers)) > _LARGEST_EXPONENT:
                    return UNSETTLED
                return _called(_OPERATORS[type(node.op)], numbers)
            case ast.Call(keywords=[]) if convert := _CONVERSIONS.get(scope.library_name(node.func)):
                return _called(convert, [self.of(argument, scope) for argument in node.args])
            case ast.Call(args=[inner]) if self._enum(node.func, scope):
                return self.of(inner, scope)
            case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))) if (
                cls := self._enum(node.value, scope)
            ):
                return cls.members[name].value if name in cls.members else _NO_MEMBER
            case ast.Attribute(attr="value", value=ast.Attribute(value=owner)) if self._enum(owner, scope):
                return self.of(node.value, scope)
            case ast.Subscript(slice=ast.Constant(value=int(index))):
                return _called(operator.getitem, [self.of(node.value, scope), index])
        return self._named(node, scope)

    def _enum(self, node: ast.expr, scope: Scope) -> PyClass | None:
        meaning = scope.resolve(node)
        cls = self._outline(meaning) if isinstance(meaning, Scope) and not meaning.is_rebound else None
        return cls if cls and cls.is_enum else None

    def _named(self, node: ast.expr, scope: Scope) -> object:
        # A class sees its own names, but not those of the class around it, nor one that it binds later.
        if isinstance(node, ast.Name) and all(
            _follows(binding, node) for binding in scope.bindings.get(node.id, ())
        ):
            scope = scope.module
        meaning = scope.resolve(node)
        if isinstance(meaning, Library):
            return _CONSTANTS.get(meaning.name, UNSETTLED)
        if not isinstance(meaning, Assigned):
            return UNSETTLED
        if meaning.scope.module is scope.module and _follows(meaning, node):
            return UNSETTLED
        if meaning not in self.known:
            self.known[meaning] = UNSETTLED  # A ring of names ends here.
            value = self.of(meaning.value, meaning.scope)
            self.known[meaning] = UNSETTLED if isinstance(value, list) else value  # A list may have changed.
        return self.known[meaning]


def _follows(binding: object, use: ast.expr) -> bool:
    """Tell whether a name is bound only after a use of it has run."""
    value = binding.value if isinstance(binding, Assigned) else None
    return value is not None and (value.end_lineno, value.end_col_offset) > (use.lineno, use.col_offset)


def _called(function: Callable[..., object], arguments: list[object]) -> object:
    try:
        return UNSETTLED if UNSETTLED in arguments else function(*arguments)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return UNSETTLED
