"""A `WeightMap` holds what `map_weights` has proved of a program, and can be saved as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from pyschema.errors import DecodeError, Error
from pyschema.executorch.format.container import in_file
from pyschema.executorch.format.contents import json_digest, sha256_of
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place
from pyschema.executorch.weights.arrangements import Source, extremes
from pyschema.executorch.weights.holdings import Form, Holdings
from pyschema.executorch.weights.inventory import require_data
from pyschema.support.files import StrPath, replacing
from pyschema.support.mapping import map_file

_Value = TypeVar("_Value")

_FORMAT = 1
_LARGEST_FILE = 100_000_000


@dataclass(frozen=True, repr=False)
class WeightMap:
    """Where a program holds some keys of a checkpoint. Nothing else in the program depends on those keys."""

    program: str
    """The fingerprint of all of the program but `places`."""
    keys: dict[str, Form]
    """The keys that may get new values. The program does not use those that no place holds."""
    places: dict[str, tuple[Source, ...]]
    tried: dict[str, list[float]]
    """The least and greatest value that each place had in the exports."""
    tied: list[list[str]]
    """Groups of keys that are one tensor in the model."""
    fixed: dict[str, str]
    """The digest of each other key of the checkpoint, whose value must stay as it is."""
    path: str | None = field(default=None, compare=False)

    def save(self, path: StrPath) -> None:
        """Write the map as JSON, with a line for each key and each place."""
        content = {
            "format": _FORMAT,
            "program": self.program,
            "keys": {key: form._asdict() for key, form in self.keys.items()},
            "places": {label: list(map(_steps, sources)) for label, sources in self.places.items()},
            "tried": self.tried,
            "tied": self.tied,
            "fixed": self.fixed,
        }
        content["checksum"] = json_digest(content)
        with replacing(path) as stream:
            stream.write(f"{_json_lines(content, depth=2)}\n".encode())

    @classmethod
    def load(cls, path: StrPath) -> WeightMap:
        """Read a saved map. Raises `FormatError` if it is damaged, was edited, or is of a newer format."""
        with in_file(path):
            try:
                content = json.loads(bytes(map_file(path)[:_LARGEST_FILE]))
                if content["format"] != _FORMAT:
                    raise DecodeError(f"a weight map of format {content['format']!r}; upgrade pyschema")
                if content.pop("checksum") != json_digest(content):
                    raise DecodeError("this weight map is damaged or was edited; make it again")
                keys = {key: Form(**_tuples(form)) for key, form in content["keys"].items()}
                places = {
                    label: tuple(Source(**_tuples(steps)) for steps in sources)
                    for label, sources in content["places"].items()
                }
                tried, tied, fixed = content["tried"], content["tied"], content["fixed"]
                return cls(content["program"], keys, places, tried, tied, fixed, os.fspath(path))
            except DecodeError:
                raise
            except (ValueError, RecursionError) as error:
                raise DecodeError(f"not the JSON of a weight map: {error}") from None
            except (KeyError, TypeError, AttributeError):
                raise DecodeError("not a weight map as `map_weights` saves it") from None

    def holdings(self, pte: ProgramFile, places: Sequence[Place]) -> Holdings:
        """Apply the map to a program's places. Raises `Error` if it was made for another program."""
        # Only a job that has a map should pay for importing this.
        from pyschema.executorch.weights.fingerprint import fingerprint

        require_data(pte)
        if fingerprint(pte, (place for place in places if place.label not in self.places)) != self.program:
            raise Error(
                f"{self.path or 'the weight map'} was made for another program than {pte.path}, or for one "
                "with other values in the keys that it does not map; make a new one with map_weights. "
                "If methods were added, dropped or renamed, replace the weights before that edit"
            )
        sources = {place: self.places[place.label] for place in places if place.label in self.places}
        return Holdings(places, dict(sources), forms=self.keys, fixed=self.fixed)

    def untried(self, place: Place, values: Array) -> str | None:
        """Say why the map does not vouch for values in a place, if the exporter might clamp them."""
        if place.layout is None or place.label not in self.tried:
            return None
        low, high = self.tried[place.label]
        with np.errstate(all="ignore"):
            ends = np.array(extremes(values)).astype(place.layout.dtype).tolist()
        if not (ends[0] < low or ends[1] > high):
            return None
        return f"has values beyond {low:g} to {high:g}, and the map has not tried whether those are clamped"

    def with_ties(self, values: Mapping[str, _Value]) -> dict[str, _Value]:
        """Add the tied keys that a checkpoint has left out, as safetensors does."""
        filled = dict(values)
        for group in self.tied:
            if given := [values[key] for key in group if key in values]:
                filled = dict.fromkeys(group, given[0]) | filled
        return filled

    def __repr__(self) -> str:
        return f"<WeightMap of {len(self.keys)} keys in {len(self.places)} places>"


def value_digest(array: Array) -> str:
    return f"{Form.of(array)} {sha256_of(array)}"


def given_map(weight_map: WeightMap | StrPath | None, names: object = None) -> WeightMap | None:
    """Return the map that a caller has given, by itself or by its file."""
    if weight_map is not None and names is not None:
        raise Error("give --map or --names, not both; a map needs no old weights")
    return WeightMap.load(weight_map) if isinstance(weight_map, str | os.PathLike) else weight_map


def _steps(source: Source) -> dict[str, object]:
    return {name: step for name, step in source._asdict().items() if step or name == "key"}


def _tuples(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in members.items()}


def _json_lines(value: object, depth: int, indent: str = "") -> str:
    """Write JSON in which the members of objects down to `depth` have a line each."""
    if not (depth and value and isinstance(value, dict)):
        return json.dumps(value)
    inner = indent + "  "
    texts = {name: _json_lines(item, depth - 1, inner) for name, item in value.items()}
    lines = (f"{inner}{json.dumps(name)}: {text}" for name, text in texts.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
