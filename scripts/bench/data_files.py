"""Data files (.ptd) against safetensors, and against a plain write."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from pyschema.executorch import open_data, save_data
from scripts.bench.measure import Row, timed


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _tiny_tensors(Path(folder))
        yield _model_sized(Path(folder))
        yield from _gigabyte(Path(folder))


def _tiny_tensors(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    shapes = [(4, 4), (16,), (2, 3, 4), (8, 8)]
    arrays = {f"model.layers.{n}.weight": random.standard_normal(shapes[n % 4], "f4") for n in range(20_000)}
    ours, theirs = folder / "tiny.ptd", folder / "tiny.safetensors"
    work = ".ptd of 20,000 tiny tensors"

    def read_all() -> dict[str, Any]:
        with open_data(ours) as data:
            return dict(data)

    times = timed(lambda: save_data(ours, arrays), lambda: save_file(arrays, theirs))
    yield Row(f"{work}: write", "safetensors", times[0], times[1], 2)
    times = timed(read_all, lambda: load_file(theirs))
    yield Row(f"{work}: read all", "safetensors", times[0], times[1], 2)
    yield _read_one(work, ours, theirs, "model.layers.12345.weight", 2)


def _model_sized(folder: Path) -> Row:
    """A transformer's weights have a few shapes, and a tensor is small beside the whole file."""
    shapes = [(768, 768), (768, 768), (1408, 768), (768, 1408), (768,)]
    arrays = {
        f"model.layers.{n}.weight": np.random.default_rng(n).random(shapes[n % 5], "f4") for n in range(150)
    }
    ours, theirs = folder / "model.ptd", folder / "model.safetensors"
    save_data(ours, arrays)
    save_file(arrays, theirs)
    row = _read_one(".ptd of 400 MB in 150 tensors", ours, theirs, "model.layers.75.weight", 1)
    ours.unlink()
    theirs.unlink()
    return row


def _gigabyte(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    arrays = {f"layer{n}": random.random((2048, 2048), "f4") for n in range(64)}
    ours, plain, theirs = folder / "large.ptd", folder / "large.bin", folder / "large.safetensors"

    def write_plainly() -> None:
        """As safely: to a sibling that is synced and then renamed."""
        with open(sibling := plain.with_suffix(".tmp"), "wb") as stream:
            for array in arrays.values():
                stream.write(array.data)
            stream.flush()
            os.fsync(stream.fileno())
        sibling.replace(plain)

    times = timed(lambda: save_data(ours, arrays), write_plainly, rounds=9, wall=True)
    yield Row(".ptd of 1 GB: write", "plain write and fsync", times[0], times[1], 0.9)
    plain.unlink()
    save_file(arrays, theirs)
    yield _read_one(".ptd of 1 GB", ours, theirs, "layer40", 1)


def _read_one(work: str, ours: Path, theirs: Path, key: str, target: float) -> Row:
    """Both sides sum the tensor, so that mapping it is not taken for reading it."""

    def from_ours() -> object:
        with open_data(ours) as data:
            return data[key].sum()

    def from_theirs() -> object:
        with safe_open(theirs, "numpy") as data:
            return data.get_tensor(key).sum()

    times = timed(from_ours, from_theirs)
    return Row(f"{work}: open and read one", "safetensors", times[0], times[1], target)
