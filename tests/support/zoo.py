"""The mirror of zoo.fbs, and seeded values for it."""

import dataclasses
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pyschema
from pyschema.runtime.mirror.classes import describe

SCHEMA = Path(__file__).with_name("zoo.fbs")


@cache
def zoo():
    mirror = pyschema.load(SCHEMA)
    names = ["Tint", "Feature", "Pair", "Grid", "Rank", "Word", "Leaf", "Empty", "Item", "Note", "Twin"]
    return SimpleNamespace(**{name: mirror[name] for name in names})


def random_item(rng, depth=1, density=0.5):
    z = zoo()

    def several(make):
        return rng.choice([pyschema.absent(), [], *([make() for _ in range(n)] for n in (1, 2, 5))])

    def text():
        return "".join(rng.choices("abé重🍵", k=rng.randrange(6)))

    def pair():
        return z.Pair(rng.randint(-128, 127), rng.random())

    def tint():
        return rng.choice(list(z.Tint))

    def part():
        return rng.choice(
            [z.Leaf(rng.randint(-1, 1)), z.Twin(2**40), z.Empty(), pair(), z.Note(text()), None]
        )

    makers = {
        "on": lambda: True,
        "tiny": lambda: rng.randint(-128, 127),
        "octet": lambda: rng.randrange(256),
        "half": lambda: rng.randrange(65536),
        "count": lambda: rng.randint(-(2**31), 2**31 - 1),
        "big": lambda: rng.getrandbits(64),
        "ratio": lambda: rng.randrange(8) / 4,
        "exact": lambda: rng.choice([-0.0, rng.random(), float("inf")]),
        "maybe": lambda: rng.randrange(2),
        "tint": tint,
        "features": lambda: z.Feature(rng.randrange(16)),
        "name": text,
        "locale": text,
        "pair": pair,
        "grid": lambda: z.Grid([1, -2, rng.randrange(99)], [pair(), pair()], tint(), True),
        "leaf": lambda: z.Leaf(rng.getrandbits(63)),
        "part": part,
        "ints": lambda: several(lambda: rng.randint(-999, 999)),
        "longs": lambda: several(lambda: -rng.getrandbits(63)),
        "shorts": lambda: several(lambda: rng.randint(-999, 999)),
        "bools": lambda: several(lambda: rng.random() < 0.5),
        "tints": lambda: several(tint),
        "raw": lambda: rng.choice([pyschema.absent(bytes), rng.randbytes(rng.randrange(7))]),
        "aligned": lambda: rng.randbytes(rng.randrange(20)),
        "floats": lambda: several(lambda: rng.randrange(64) / 8),
        "names": lambda: several(text),
        "pairs": lambda: several(pair),
        "ranks": lambda: [z.Rank(n) for n in range(rng.randrange(4))],
        "words": lambda: pyschema.keep_order(z.Word(text(), n) for n in range(rng.randrange(4))),
        "parts": lambda: several(part),
        "letter": lambda: z.Leaf(rng.randrange(9)),
        "old": lambda: rng.randrange(3, 6),
        "olds": lambda: [1] * rng.randrange(3),
        "children": lambda: several(lambda: random_item(rng, depth - 1, density)) if depth else [],
        "next": lambda: random_item(rng, depth - 1, density) if depth else None,
    }
    assert len(makers) == len(describe(z.Item).bindings)
    return z.Item(**{name: make() for name, make in makers.items() if rng.random() < density})


def exactly(value):
    """A form of a value in which classes, markers, signed zeros and NaN count for `==`."""
    if dataclasses.is_dataclass(value):
        return type(value), [exactly(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return type(value), [exactly(item) for item in value] if isinstance(value, list) else repr(value)
