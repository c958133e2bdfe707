"""Features of the schema language that flatc refuses to generate for some languages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, assert_never

from pyschema import model
from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.project.config import MIRRORS


class _Feature(NamedTuple):
    description: str
    languages: str
    """The languages for which flatc generates the feature. The tests ask flatc about every pair."""
    fix: str


_WITH_RICH_UNIONS = "cpp csharp java kotlin kotlin-kmp nim php swift ts"
_UNION_VECTOR = _Feature(
    "is a vector of unions", _WITH_RICH_UNIONS, "Use a vector of tables that each hold one union."
)
_UNION_OF_OTHERS = _Feature(
    "puts a struct or a string in a union", _WITH_RICH_UNIONS, "Wrap it in a table, and make that the member."
)
_UNION_TYPE = _Feature(
    "states a union's underlying type", "cpp ts", "Leave the type out, and keep the tags below 256."
)
_ARRAY = _Feature(
    "is an array of fixed length",
    "cpp csharp flatc-python java jsonschema rust swift ts",
    "Give each element a field of its own, which stores the same bytes.",
)
_OPTIONAL = _Feature(
    "is an optional scalar",
    "cpp csharp flatc-python go java kotlin kotlin-kmp lobster nim rust swift ts",
    "Give it a default, or wrap it in a struct, which can be absent.",
)
_TEXT_OR_VECTOR_DEFAULT = _Feature(
    "has a string or vector default", "cpp nim rust swift", "Remove the default, and apply it in the reader."
)
_WIDE_OFFSET = _Feature("has a 64-bit offset", "cpp", "Remove offset64 or vector64, and split the data.")


@rule("unsupported-feature")
def unsupported_feature(linted: Linted) -> Iterator[Problem]:
    """A schema uses a feature that flatc lacks for one of the project's languages."""
    wanted = [name for name in linted.languages if name != MIRRORS]
    for file, schema in linted.files:  # flatc generates code for every included file, whoever keeps it.
        for type_ in map(schema.declarations.__getitem__, file.declarations):
            for feature, element in _features(type_):
                if lacking := ", ".join(name for name in wanted if name not in feature.languages.split()):
                    subject = type_.name if element is type_ else f"{type_.name}.{element.name}"
                    message = f"{subject} {feature.description}, which flatc cannot generate for {lacking}"
                    yield Problem(subject, message, element.position, feature.fix)


def _features(declaration: model.Declaration) -> Iterator[tuple[_Feature, model.Element]]:
    match declaration:
        case model.Union():
            if declaration.states_underlying:
                yield _UNION_TYPE, declaration
            for member in declaration.members:
                if not (isinstance(member.type, model.Named) and member.type.kind == "table"):
                    yield _UNION_OF_OTHERS, member
        case model.Table() | model.Struct():
            in_table = isinstance(declaration, model.Table)
            for field in declaration.fields:
                yield from ((feature, field) for feature in _field_features(field, in_table))
        case model.Enum():
            pass
        case _:
            assert_never(declaration)


def _field_features(field: model.Field, in_table: bool) -> Iterator[_Feature]:
    match field.type:
        case model.Array():
            yield _ARRAY
        case model.Vector() if model.is_union(field.type):
            yield _UNION_VECTOR
        case model.Scalar() | model.Named(kind="enum") if in_table and field.default is None:
            yield _OPTIONAL
        case model.Scalar() | model.String() | model.Named() | model.Vector():
            pass
        case _:
            assert_never(field.type)
    # flatc takes the string "0" for no default.
    if isinstance(field.default, str | tuple) and field.default != "0":
        yield _TEXT_OR_VECTOR_DEFAULT
    if field.offset64:
        yield _WIDE_OFFSET
