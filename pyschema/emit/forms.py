"""The options of a mirror. `Forms` decides which Python type holds each vector."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pyschema import model
from pyschema.errors import Error

Form: TypeAlias = Literal["list", "bytes", "array"]
DefaultVectors: TypeAlias = Literal["absent", "empty"]
"""What a vector is when a constructor does not mention it."""

DEFAULT_COMMAND = "pyschema generate"
_NEEDS = {"list": "a vector", "bytes": "a vector of ubyte", "array": "a vector of numbers or bools"}


class OptionError(Error):
    """An option, such as `modules`, does not fit the schemas. The message starts with its name."""


@dataclass(frozen=True)
class Style:
    """How one module holds the vectors that have no form of their own."""

    arrays: bool = False
    default_vectors: DefaultVectors = "absent"

    def __post_init__(self) -> None:
        if self.default_vectors not in ("absent", "empty"):
            found = self.default_vectors
            raise OptionError(f"default_vectors: expected `absent` or `empty`, found `{found}`")


@dataclass(frozen=True)
class Forms:
    """The user's choices of form."""

    chosen: Mapping[str, Form]
    """Each holds for the fields whose qualified names end with its key. The longest key that fits wins."""
    style_of: Callable[[str], Style]
    """Gives the style of a module from its name."""

    def check(self, declarations: Iterable[model.Declaration]) -> None:
        """Refuse a choice that names no vector of these declarations, or that does not suit its vector."""
        matched = set()
        for table in declarations:
            for field in table.fields if self.chosen and isinstance(table, model.Table) else ():
                matched.update(keys := self._keys(table, field))
                if keys and not _can_hold(form := self.chosen[keys[0]], field):
                    subject = f"{table.name}.{field.name} is {field.type}"
                    raise OptionError(f'forms: {subject}, but "{form}" needs {_NEEDS[form]}')
        for key, form in self.chosen.items():
            if form not in _NEEDS:
                raise OptionError(f"forms: `{key}` cannot be `{form}`; the choices are {', '.join(_NEEDS)}")
            if key not in matched:
                raise OptionError(f"forms: no table has a vector field that `{key}` names")

    def chosen_for(self, table: model.Declaration, field: model.Field, style: Style) -> Form | None:
        if keys := self._keys(table, field):
            return self.chosen[keys[0]]
        is_numbers = _can_hold("array", field) and not _can_hold("bytes", field)
        return "array" if style.arrays and is_numbers else None

    def _keys(self, table: model.Declaration, field: model.Field) -> list[str]:
        endings = model.name_endings(f"{table.name}.{field.name}") if _can_hold("list", field) else ()
        return [ending for ending in endings if ending in self.chosen]


def _can_hold(form: Form, field: model.Field) -> bool:
    if not isinstance(field.type, model.Vector):
        return False
    if form == "bytes":
        return field.type.element is model.Scalar.UINT8
    return form != "array" or isinstance(field.type.element, model.Scalar)
