"""Classes for kit.fbs with the containers that only `bind` reads into."""

from array import array
from dataclasses import dataclass
from enum import IntEnum


class Tint(IntEnum):
    Warm = 0
    Cool = 1


@dataclass
class Word:
    text: str


@dataclass
class Leaf:
    n: int


@dataclass
class Kit:
    tint: Tint
    locale: str
    legacy: str
    gains: tuple[float, ...]
    spare: array
    raw: bytearray
    words: tuple[Word, ...]
    leaf: Leaf | None
    part: Leaf | str | None
