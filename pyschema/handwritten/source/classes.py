"""Classes and modules are outlined from their source here."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING
from functools import cache, cached_property, partial
from typing import NamedTuple

from pyschema.handwritten.annotations import library_shape, shape_of
from pyschema.handwritten.outline import UNSETTLED, Plain, PyClass, PyField, PyMember, Shape, Unknown
from pyschema.handwritten.source.effects import HOOKS
from pyschema.handwritten.source.scopes import FUNCTIONS, Assigned, Library, Meaning, Scope
from pyschema.handwritten.source.values import Values

_NOT_FIELDS = [(Plain(name),) for name in ("ClassVar", "InitVar", "KW_ONLY")]


class Reader:
    """Makes each class's outline once."""

    def __init__(self) -> None:
        self.outline = cache(partial(SourceClass, self))
        self.values = Values(self.outline)
        self._aliases: dict[Assigned, Shape] = {}

    def shape(self, annotation: object, scope: Scope) -> Shape:
        return shape_of(annotation, partial(self._meaning, scope))

    def shape_of_meaning(self, meaning: Meaning) -> Shape:
        if isinstance(meaning, Scope | Unknown):
            return Shape((self.outline(meaning) if isinstance(meaning, Scope) else meaning,))
        if not isinstance(meaning, Assigned):
            return library_shape(meaning.dotted.rpartition(".")[2])
        if meaning not in self._aliases:
            self._aliases[meaning] = Shape((Unknown(meaning.name, "it is defined by itself"),))
            shape = self.shape(meaning.value, meaning.scope)
            named = Shape(shape.options, shape.optional, meaning.name, meaning.position)
            self._aliases[meaning] = shape if shape.alias else named
        return self._aliases[meaning]

    def _meaning(self, scope: Scope, node: object) -> Shape:
        if not isinstance(node, ast.AST):
            return library_shape(getattr(node, "__name__", repr(node)))
        if isinstance(node, ast.Call) and scope.library_name(node.func) == "NewType" and node.args[1:]:
            return self.shape(node.args[1], scope)
        # In a class, a method, or a field such as `bytes: bytes = b""`, does not hide a type.
        first = node.id if isinstance(node, ast.Name) else ast.unparse(node).partition(".")[0]
        while scope.parent and (
            first in scope.annotated
            or not any(isinstance(bound, Scope | Assigned) for bound in scope.bindings.get(first, ()))
        ):
            scope = scope.parent
        return self.shape_of_meaning(scope.resolve(node))


class SourceModule(NamedTuple):
    reader: Reader
    scope: Scope

    def classes(self) -> Iterator[PyClass]:
        return map(self.reader.outline, self.scope.classes())

    def shape_named(self, name: str) -> Shape | None:
        meaning = self.scope.member(name)
        is_there = self.scope.meanings(name) or (isinstance(meaning, Unknown) and not meaning.is_fault)
        return self.reader.shape_of_meaning(meaning) if is_there else None


class SourceClass(PyClass):
    def __init__(self, reader: Reader, scope: Scope) -> None:
        assert isinstance(scope.node, ast.ClassDef) and scope.parent
        self.reader, self.scope, self.node, self.outer = reader, scope, scope.node, scope.parent
        self.name, self.home, self.position = scope.name, scope.parent.name, scope.position
        decorators = (getattr(node, "func", node) for node in self.node.decorator_list)
        self.is_dataclass = "dataclass" in map(self.outer.library_name, decorators)
        self._definitions = [node for node in scope.running if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
        self._is_ordering = False

    @cached_property
    def _bases(self) -> list[SourceClass | Library | Unknown]:
        found: list[SourceClass | Library | Unknown] = []
        for node in self.node.bases:
            base = self.outer.resolve(node.value if isinstance(node, ast.Subscript) else node)
            if isinstance(base, Assigned):
                base = base.scope.resolve(base.value)
            if isinstance(base, Scope) and base is not self.scope:
                found.append(self.reader.outline(base))
            else:
                unread = Unknown(ast.unparse(node), "only running it would tell")
                found.append(base if isinstance(base, Library | Unknown) else unread)
        return found

    @cached_property
    def _skeleton(self) -> type:
        """An empty class with the same bases of the user's, which has Python put them in order."""
        self._is_ordering = True
        bases = [base for base in self._bases if isinstance(base, SourceClass) and not base._is_ordering]
        skeletons = tuple(base._skeleton for base in bases)
        self._is_ordering = False
        try:
            return type(self.name, skeletons, {"outline": self})
        except TypeError:  # Importing the module would fail too.
            return type(self.name, skeletons[:1], {"outline": self})

    @cached_property
    def ancestry(self) -> Sequence[SourceClass]:  # type: ignore[override]
        if not any(isinstance(base, SourceClass) for base in self._bases):
            return [self]
        return [vars(cls)["outline"] for cls in self._skeleton.__mro__[:-1]]

    @cached_property
    def library_bases(self) -> set[str]:  # type: ignore[override]
        return {base.name for cls in self.ancestry for base in cls._bases if isinstance(base, Library)}

    @property
    def unread_bases(self) -> list[Unknown]:  # type: ignore[override]
        return [base for cls in self.ancestry for base in cls._bases if isinstance(base, Unknown)]

    def doubts(self) -> Iterator[str]:
        """Yield the reasons for which the running class may not be the one that was read."""
        if self.scope.is_rebound:
            yield "its name is bound more than once"
        if self.node not in self.outer.unconditional:
            yield "it is defined in a branch or a loop"
        if not self.scope.unconditional.issuperset(self.scope.annotated.values()):
            yield "it has fields in a branch or a loop"
        metaclasses = (keyword.value for keyword in self.node.keywords if keyword.arg == "metaclass")
        if not all(map(self.outer.library_name, metaclasses)):
            yield "it has a metaclass"
        if "_ignore_" in self.scope.bindings:
            yield "it has `_ignore_`"
        if any("__init_subclass__" in base.scope.bindings for base in self.ancestry[1:]):
            yield "a base class has `__init_subclass__`"
        # A library's base class, such as `NamedTuple`, may make fields of the annotations.
        is_plain = not (self.library_bases - {"ABC", "Generic", "object"} or self._methods("__init__"))
        needs_decorator = is_plain or any(base.is_dataclass for base in self.ancestry)
        has_fields = any(field.owner is self for field in self.fields.values())
        if has_fields and needs_decorator and not self.node.decorator_list:
            yield "it annotates fields but lacks `@dataclass`"

    @cached_property
    def fields(self) -> Mapping[str, PyField]:  # type: ignore[override]
        found: dict[str, PyField] = {}
        for base in reversed(self.ancestry[1:]):
            # A dataclass takes no fields from a plain base class, but all that the base itself inherits.
            if not any(cls.is_dataclass for cls in self.ancestry):
                found |= {name: field for name, field in base.fields.items() if field.owner is base}
            elif decorated := next((cls for cls in base.ancestry if cls.node.decorator_list), None):
                found |= decorated.fields
        for name, node in self.scope.annotated.items():
            shape = self.reader.shape(node.annotation, self.scope)
            found[name] = PyField(name, shape, node.annotation, self, self.scope.at(node))
            if shape.options in _NOT_FIELDS:
                del found[name]
        is_plain = not any(cls.node.decorator_list for cls in self.ancestry)
        for name, field in found.items():
            if field.owner is self or is_plain:
                found[name] = self._with_default(field)
            if self._hooks_may_set(found[name]):
                found[name] = found[name]._replace(default=UNSETTLED)
        return found

    def _with_default(self, field: PyField) -> PyField:
        """A default is the class's attribute of that name, which may be inherited."""
        scope = next((cls.scope for cls in self.ancestry if field.name in cls.scope.bindings), None)
        if scope is None:
            return field
        assigned = scope.member(field.name)
        if not isinstance(assigned, Assigned):
            return field._replace(default=UNSETTLED)
        for node in ast.walk(assigned.value) if isinstance(assigned.value, ast.Call) else ():
            if isinstance(node, ast.Call) and scope.module.library_name(node.func) == "config":
                for key in (keyword.value for keyword in node.keywords if keyword.arg == "field_name"):
                    field = field._replace(key=self.reader.values.of(key, scope))
        default = _default_of(assigned.value, scope.module)
        if default is None:
            return field
        return field._replace(default=self.reader.values.of(default, scope), source=default)

    def _methods(self, *names: str) -> list[ast.AST]:
        nodes = (node for cls in self.ancestry for node in cls._definitions)
        return [node for node in nodes if isinstance(node, FUNCTIONS) and node.name in names]

    @cached_property
    def _hooks(self) -> list[ast.AST]:
        return [node for method in self._methods(*HOOKS) for node in ast.walk(method)]

    def _hooks_may_set(self, field: PyField) -> bool:
        """Tell whether a method such as `__post_init__` could give a field another default than it states."""
        for node in self._hooks:
            match node:
                case ast.arguments() if node.defaults or any(node.kw_defaults):
                    return True
                case _ if field.default is MISSING:
                    continue
                case ast.Attribute(ctx=ast.Store() | ast.Del()) if node.attr == field.name:
                    return True
                case ast.Attribute(attr="__dict__" | "__setattr__" | "__getattribute__"):
                    return True
                # A call that is handed the instance, or a method of it, can set anything.
                case ast.Call():
                    given = [getattr(node.func, "value", None), *node.args]
                    if any(isinstance(part, ast.Name) and part.id == "self" for part in given):
                        return True
        return False

    @cached_property
    def members(self) -> Mapping[str, PyMember]:  # type: ignore[override]
        members: dict[str, PyMember] = {}
        self.members = members  # A member's value may name the class.
        for name, bindings in self.scope.bindings.items():
            is_definition = any(getattr(node, "name", None) == name for node in self._definitions)
            if name.startswith("__") or name[0] == name[-1] == "_" or is_definition:
                continue
            assigned, position = bindings[0], self.position
            value: object = UNSETTLED
            if isinstance(assigned, Assigned):
                position = assigned.position
                if not bindings[1:] and not self._methods("__new__", "__init__"):
                    value = self.reader.values.known[assigned] = self._member_value(assigned, members)
            members[name] = PyMember(name, value, position)
        return members

    def _member_value(self, assigned: Assigned, earlier: Mapping[str, PyMember]) -> object:
        bases = self.library_bases
        if not isinstance(assigned.value, ast.Call) or self.outer.library_name(assigned.value.func) != "auto":
            value = self.reader.values.of(assigned.value, self.scope)
            # An enum that is an int or a str takes a tuple as the arguments for one.
            is_made = bases & {"IntEnum", "IntFlag", "StrEnum", "int", "str"}
            return value[0] if is_made and isinstance(value, tuple) and len(value) == 1 else value
        numbers = [member.value for member in earlier.values() if isinstance(member.value, int)]
        if self._methods("_generate_next_value_"):
            return UNSETTLED
        if "StrEnum" in bases:
            return assigned.name.lower()
        if len(numbers) < len(earlier):
            return UNSETTLED
        top = max(numbers, default=0)
        return 1 << top.bit_length() if bases & {"Flag", "IntFlag"} else top + 1


def _default_of(node: ast.expr, scope: Scope) -> ast.expr | None:
    """Return the expression that gives a field's default, from inside `field(...)` if need be."""
    if not isinstance(node, ast.Call) or scope.library_name(node.func) not in ("field", "Field"):
        return node
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    if None in given or "converter" in given:
        return node
    if factory := given.get("default_factory") or given.get("factory"):
        return factory.body if isinstance(factory, ast.Lambda) else ast.Call(factory, [], [])
    default = given.get("default") or next(iter(node.args), None)
    return None if isinstance(default, ast.Constant) and default.value is ... else default
