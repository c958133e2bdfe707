"""`Forms` decides which Python type holds each vector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pyschema import model
from pyschema.emit.module_map import OptionError, Source

Form: TypeAlias = Literal["list", "bytes", "array"]
DefaultVectors: TypeAlias = Literal["absent", "empty"]
"""What a vector is when a constructor does not mention it."""

_NEEDS = {"list": "a vector", "bytes": "a vector of ubyte", "array": "a vector of numbers or bools"}


@dataclass(frozen=True)
class Style:
    """How one module holds the vectors that have no form of their own."""

    arrays: bool = False
    default_vectors: DefaultVectors = "absent"


class Forms:
    """The user's choices of form. Each holds for the fields whose qualified names end with its key.

    Where several keys fit, the longest wins.
    """

    def __init__(
        self,
        chosen: Mapping[str, Form],
        declarations: Iterable[model.Declaration],
        usual: Style,
        styles: Mapping[str, Style],
    ) -> None:
        if usual.default_vectors not in ("absent", "empty"):
            raise OptionError(
                f"default_vectors: expected `absent` or `empty`, found `{usual.default_vectors}`"
            )
        self._chosen, self._usual, self._styles = chosen, usual, styles
        matched = set()
        for table in declarations:
            for field in table.fields if chosen and isinstance(table, model.Table) else ():
                keys = self._keys(table, field)
                matched.update(keys)
                if keys and not _can_hold(chosen[keys[0]], field):
                    form = chosen[keys[0]]
                    subject = f"{table.name}.{field.name} is {field.type}"
                    raise OptionError(f'forms: {subject}, but "{form}" needs {_NEEDS[form]}')
        for key, form in chosen.items():
            if form not in _NEEDS:
                raise OptionError(f"forms: `{key}` cannot be `{form}`; the choices are {', '.join(_NEEDS)}")
            if key not in matched:
                raise OptionError(f"forms: no table has a vector field that `{key}` names")

    def style_of(self, source: Source) -> Style:
        return self._styles.get(source.module, self._usual)

    def chosen_for(self, table: model.Declaration, field: model.Field, style: Style) -> Form | None:
        if keys := self._keys(table, field):
            return self._chosen[keys[0]]
        is_numbers = _can_hold("array", field) and not _can_hold("bytes", field)
        return "array" if style.arrays and is_numbers else None

    def _keys(self, table: model.Declaration, field: model.Field) -> list[str]:
        endings = model.name_endings(f"{table.name}.{field.name}") if _can_hold("list", field) else ()
        return [ending for ending in endings if ending in self._chosen]


def _can_hold(form: Form, field: model.Field) -> bool:
    if not isinstance(field.type, model.Vector):
        return False
    if form == "bytes":
        return field.type.element is model.Scalar.UINT8
    return form != "array" or isinstance(field.type.element, model.Scalar)
