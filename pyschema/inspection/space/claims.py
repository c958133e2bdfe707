"""Dividing a file among the owners that claim ranges of it, so that each byte is counted once."""

from __future__ import annotations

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


def divide(spans: bytes, file_size: int, owners: int) -> Division:
    """Each span is a start, a size and an owner's number, as 64-bit integers. They may repeat and overlap.

    A byte that several cover goes to the one that starts first, or else comes first.
    """
    table = np.frombuffer(spans, "<i8").reshape(-1, 3)
    starts, sizes, owner = table[np.argsort(table[:, 0], kind="stable")].T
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
