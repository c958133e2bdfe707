"""Checkpoints as people have them: one file, shards, an index of shards, a folder, or arrays in memory."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from pyschema.errors import DecodeError, Error
from pyschema.executorch.data.any_format import Weights, read_weights
from pyschema.executorch.format.container import at, by_key, in_file
from pyschema.executorch.format.contents import Entry, same_entries
from pyschema.support.files import StrPath

Checkpoint: TypeAlias = "StrPath | Mapping[str, Any] | Iterable[StrPath | Mapping[str, Any]]"
"""A file, index or folder, values by key, or several of those."""

_INDEX_SUFFIX = ".safetensors.index.json"
_SUFFIXES = (_INDEX_SUFFIX, ".safetensors", ".npz", ".ptd")  # In a folder, the first that occurs is taken.
_SHARD = re.compile(r"(.*)-(\d{1,6})-of-(\d{1,6})(\.\w+)")
_LARGEST_INDEX = 100_000_000


def read_checkpoint(checkpoint: Checkpoint) -> Weights:
    """Map all parts of a checkpoint as one. Raises `Error` if two have different values for one key."""
    sources = [checkpoint] if isinstance(checkpoint, str | os.PathLike | Mapping) else checkpoint
    whole = Weights()
    origins: dict[str, str] = {}
    for part in (part for source in sources for part in _parts(source)):
        origin = next(iter(part.files), part.name)
        for key in part.entries.keys() & whole.entries.keys():
            if not same_entries(part.entries[key], whole.entries[key]):
                raise Error(f"{origins[key]} and {origin} have different values for the key {key!r}")
        origins |= dict.fromkeys(part.entries, origin)
        whole.entries |= part.entries
        whole.metadata |= part.metadata
        whole.unusable |= part.unusable
        whole.files |= part.files
        whole.newer += part.newer
    return whole


def _parts(source: StrPath | Mapping[str, Any]) -> Iterator[Weights]:
    if isinstance(source, Mapping):
        entries = {}
        for key, value in source.items():
            with at(key):
                entries[key] = Entry.of(value)
        yield Weights(entries)
    elif os.path.isdir(source):
        for path in _files_in(Path(source)):
            yield from _parts(path)
    elif os.fspath(source).lower().endswith(".json"):
        yield from _shards(Path(source))
    else:
        yield read_weights(source)


def _files_in(folder: Path) -> list[Path]:
    """Find a folder's index, or else its weights. Hidden files, such as macOS leaves, do not count."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())
    for suffix in _SUFFIXES:
        if found := [path for path in files if path.name.lower().endswith(suffix)]:
            break
    else:
        raise Error(f"{folder}: this folder has no .safetensors, .npz or .ptd file")
    if suffix == _INDEX_SUFFIX:
        # An index stands for the file that it is named after, and other loaders prefer that file.
        whole = found[0].name.lower().removesuffix(".index.json")
        rivals = found[1:] or [path for path in files if path.name.lower() in (whole, "model.safetensors")]
        if rivals and (found[1:] or rivals[0].name not in _read_index(found[0]).values()):
            raise Error(f"{folder} has both {found[0].name} and {rivals[0].name}; name one of them")
    _refuse_missing_shards(found)
    return found


def _refuse_missing_shards(files: list[Path]) -> None:
    numbers: dict[tuple[str, str, str], set[int]] = {}
    for match in filter(None, (_SHARD.fullmatch(path.name) for path in files)):
        numbers.setdefault((match[1], match[3], match[4]), set()).add(int(match[2]))
    for (stem, total, suffix), found in numbers.items():
        # Shards that are numbered from 0 may state their last number, not their count.
        first = 0 if 0 in found else 1
        wanted = range(first, max(first + int(total), max(found) + 1))
        if missing := [number for number in wanted if number not in found]:
            raise Error(
                f"{files[0].parent} lacks number {missing[0]} of the shards {stem}-*-of-{total}{suffix}"
            )


def _shards(index: Path) -> Iterator[Weights]:
    homes = _read_index(index)
    listed: dict[str, list[str]] = {}
    for key, name in homes.items():
        listed.setdefault(name, []).append(key)
    for name, keys in listed.items():
        shard = read_weights(index.parent / name)
        for key in keys:
            if key not in shard.entries and key not in shard.unusable:
                raise Error(f"{index} puts the key {key!r} in {name}, which does not have it")
        shard.entries = {key: entry for key, entry in shard.entries.items() if homes.get(key, name) == name}
        shard.files[str(index)] = None
        yield shard


def _read_index(path: Path) -> dict[str, str]:
    """Return the name of the shard that holds each key."""
    with in_file(path):
        if path.stat().st_size > _LARGEST_INDEX:
            raise DecodeError(f"an index of shards may have {_LARGEST_INDEX} bytes at most")
        try:
            index = json.loads(path.read_bytes(), object_pairs_hook=lambda pairs: by_key(pairs, DecodeError))
        except DecodeError:
            raise
        except (ValueError, RecursionError) as error:
            raise DecodeError(f"not the JSON of an index of shards: {error}") from None
        homes = index.get("weight_map") if isinstance(index, dict) else None
        if not (isinstance(homes, dict) and homes):
            raise DecodeError('not an index of shards: it has no "weight_map" from keys to files')
        for key, name in homes.items():
            parts = PurePosixPath(name.replace("\\", "/")).parts if isinstance(name, str) else ()
            if not parts or not name.isprintable() or parts[0].endswith(("/", ":")) or ".." in parts:
                raise DecodeError(f"{name!r} is not a file in the index's folder", f"weight_map.{key}")
    return homes
