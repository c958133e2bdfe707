"""Dividing a file among the owners that claim ranges of it, so that each byte is counted once."""

from __future__ import annotations

from array import array
from typing import NamedTuple

import numpy as np


class Division(NamedTuple):
    """For each owner, how many ranges and bytes it got, and how many of those bytes were claimed again.

    The gaps are the ranges that nobody claimed.
    """

    counts: list[int]
    sizes: list[int]
    shared: list[int]
    gap_starts: list[int]
    gap_ends: list[int]


class Claims:
    """Ranges of a file, each with the number of its owner. They may repeat and overlap."""

    def __init__(self) -> None:
        self._ranges = array("q")
        self._patterns: list[tuple[array[int], list[tuple[int, int, int]]]] = []

    def add(self, start: int, size: int, owner: int) -> None:
        self._ranges.extend((start, size, owner))

    def add_pattern(self, ranges: list[tuple[int, int, int]]) -> array[int]:
        """Returns an array of positions. `ranges` are claimed relative to each that the caller appends."""
        positions = array("q")
        self._patterns.append((positions, ranges))
        return positions

    def divide(self, file_size: int, owners: int) -> Division:
        """A byte that several ranges cover goes to the one that starts first, or else was claimed first."""
        starts, sizes, owner = self._sorted()
        covered = np.maximum.accumulate(starts + sizes)
        covered_before = np.append(0, covered[:-1])
        won = covered - np.maximum(starts, covered_before)
        is_repeated = np.append(starts[1:] == starts[:-1], False)
        gap_starts, gap_ends = np.append(0, covered), np.append(starts, file_size)
        is_gap = gap_starts < gap_ends
        return Division(
            np.bincount(owner[won > 0], minlength=owners).tolist(),
            np.bincount(owner, won, owners).astype(np.int64).tolist(),
            np.bincount(owner, won * is_repeated, owners).astype(np.int64).tolist(),
            gap_starts[is_gap].tolist(),
            gap_ends[is_gap].tolist(),
        )

    def _sorted(self) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
        """A row of all starts in ascending order, a row of the sizes, and a row of the owners."""
        blocks = [np.asarray(self._ranges).reshape(-1, 3)]
        for positions, ranges in self._patterns:
            block = np.tile(np.array(ranges, np.int64), (len(positions), 1))
            block[:, 0] += np.repeat(positions, len(ranges))
            blocks.append(block)
        table = np.concatenate(blocks)
        blocks.clear()
        return table[np.argsort(table[:, 0], kind="stable")].T
