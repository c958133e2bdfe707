"""tests/support/zoo.fbs as a team might keep it, with many habits that mirrors do not have."""

import array
import enum
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Tint(enum.Enum):
    Warm = 0
    Cool = 3


class Feature(enum.Flag):
    Dim = 1
    Timer = 2
    Remote = 4


class Name(str):
    pass


@dataclass(frozen=True)
class Pair:
    small: int
    wide: float


@dataclass(frozen=True, slots=True)
class Grid:
    cells: tuple[int, int, int]
    pairs: tuple[Pair, ...]
    tint: Tint
    on: bool


@dataclass
class Rank:
    place: int


@dataclass
class Word:
    text: str
    page: int = 0


@dataclass(frozen=True)
class Leaf:
    n: int = 0


@dataclass(frozen=True)
class Twin(Leaf):
    pass


@dataclass
class Empty:
    pass


Part = Leaf | Empty | Pair | str | Twin


@dataclass
class Item:
    on: bool = False
    tiny: int = -1
    octet: int = 0
    half: int | None = None
    count: int = 0
    big: int = 0
    ratio: float = 0.5
    exact: float | str = 0.0
    maybe: int | None = None
    tint: Tint = Tint.Cool
    features: Feature = Feature(0)  # noqa: RUF009
    name: Name | None = None
    locale: str = "en"
    pair: Pair | None = None
    grid: Grid | None = None
    leaf: Leaf | None = None
    part: Part | None = None
    ints: list[int] | None = None
    longs: tuple[int, ...] = ()
    shorts: array.array | None = None
    bools: Any = None
    tints: list[Tint] = field(default_factory=list)
    raw: list[int] = field(default_factory=list)
    aligned: bytearray = field(default_factory=bytearray)
    floats: np.ndarray | None = None
    names: list[str] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    ranks: list[Rank] = field(default_factory=list)
    words: tuple[Word, ...] = ()
    parts: list[Part] = field(default_factory=list)
    letter: bytes = b""
    children: list["Item"] = field(default_factory=list)
    next: "Item | None" = None
    _cache: dict = field(default_factory=dict)
