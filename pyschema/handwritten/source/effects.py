"""This module finds code that runs on import and could change a class or constant after its definition.

Code acts only through calls and through assignments into objects. Each of those is accounted for, by being a
known way to declare something or by naming nothing that leads to the user's code, or else it is reported.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from pyschema.handwritten.source.scopes import FUNCTIONS, Assigned, Library, Scope

HOOKS = ("__new__", "__init__", "__post_init__", "__attrs_post_init__", "__setattr__", "__getattribute__")
"""The methods through which a class has a say in what its instances hold."""
_DECLARING = """
    dataclass dataclass_json define frozen mutable unique verify final total_ordering wire Wire
    field Field config TypeVar NewType get_args empty_array absent_array
    bool dict float frozenset int len list range set str tuple
"""
_REFLECTING = """
    __import__ builtins ctypes delattr eval exec gc globals importlib inspect locals runpy setattr sys
    unittest vars
"""
"""The builtins and libraries that can reach an object without being handed it."""


def unfollowed_lines(scope: Scope) -> Iterator[int]:
    """Yield the lines of a module, and of the classes in it, whose effect the source does not settle."""
    yield from (scope.stars[star].line for star in scope.unread_stars())
    yield from _imports_with_effects(scope)
    for node in scope.running:
        if isinstance(node, ast.Global) or any(_may_act(effect, scope) for effect in _effects(node)):
            yield scope.at(node).line
    for cls in scope.classes():
        if cls.parent is scope:
            yield from unfollowed_lines(cls)


def _imports_with_effects(scope: Scope) -> Iterator[int]:
    """An imported module can reach the classes before its import, and an unused one is there only to act."""
    imports = [
        (node, name)
        for node in scope.node.body
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for name in (alias.asname or alias.name.partition(".")[0] for alias in node.names)
        if not isinstance(scope.member(name), Library)
    ]
    first_class = min((cls.position.line for cls in scope.classes()), default=sys.maxsize)
    has_modules = any(isinstance(node, ast.Import) for node, _ in imports)
    used = {node.id for node in ast.walk(scope.node) if isinstance(node, ast.Name)} if has_modules else set()
    for node, name in imports:
        if node.lineno > first_class or (isinstance(node, ast.Import) and name not in used):
            yield node.lineno


def _effects(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return [] if isinstance(node.ctx, ast.Load) else [node]
    if isinstance(node, (ast.ClassDef, *FUNCTIONS)):
        # A decorator is a call, which is handed the class or function.
        subject: list[ast.expr] = [ast.Name(node.name)] if isinstance(node, ast.ClassDef) else []
        return [ast.Call(getattr(head, "func", head), subject, []) for head in node.decorator_list]
    return [node] if isinstance(node, ast.Call) else []


def _may_act(effect: ast.expr, scope: Scope) -> bool:
    if not isinstance(effect, ast.Call):
        assert isinstance(effect, ast.Attribute | ast.Subscript)
        # Storing an item in one of the module's own dicts changes no class.
        holder = scope.resolve(effect.value)
        is_own = isinstance(holder, Assigned) and isinstance(holder.value, ast.Dict | ast.DictComp)
        return not (is_own and isinstance(effect, ast.Subscript))
    if getattr(effect.func, "attr", "") in ("setter", "deleter") and not effect.args:
        return False  # It is the second half of a property.
    callee = scope.resolve(effect.func)
    if isinstance(callee, Library) and callee.name in _DECLARING.split():
        return False
    makes_an_instance = isinstance(callee, Scope) and not any(map(callee.bindings.get, HOOKS))
    return not makes_an_instance and _leads_to_users_code(effect, scope, set())


def _leads_to_users_code(expression: ast.AST, scope: Scope, seen: set[Assigned]) -> bool:
    for name in (node for node in ast.walk(expression) if isinstance(node, ast.Name)):
        meaning = scope.resolve(name)
        if isinstance(meaning, Library):
            if not set(meaning.dotted.split(".")).isdisjoint(_REFLECTING.split()):
                return True
        elif not isinstance(meaning, Assigned):
            return True
        elif meaning not in seen:
            seen.add(meaning)
            if _leads_to_users_code(meaning.value, meaning.scope, seen):
                return True
    return False
