"""`split` moves a program's weights to data files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from pyschema.errors import DecodeError, Error
from pyschema.executorch.data.any_format import Weights, read_weights
from pyschema.executorch.data.checkpoint import Checkpoint, read_checkpoint
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.format.container import FileKind, file_kind
from pyschema.executorch.format.contents import Entry, same_contents
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.place import Place
from pyschema.executorch.program.tensors import Storage
from pyschema.executorch.weights.embedding import (
    CONSTANT_ALIGNMENT,
    PAGE,
    constant_alignment,
    embedded_tensors,
)
from pyschema.executorch.weights.holdings import Holdings, account_for
from pyschema.executorch.weights.inventory import places_of
from pyschema.executorch.weights.key_lists import matches
from pyschema.executorch.weights.matching import arrays_of
from pyschema.executorch.weights.merge import refuse_clash
from pyschema.executorch.weights.tensor_names import named_tensors, view_key, viewed_key
from pyschema.executorch.weights.weight_map import WeightMap, given_map
from pyschema.schema import ExtraTensorInfo, TensorDataLocation
from pyschema.support.files import StrPath, refuse_overwrite

_Constant = list[Place]
"""The values of all methods that stand for one constant."""


class SplitResult(NamedTuple):
    tensors: int
    """Constants moved to data files."""
    blobs: int
    """Keys of the program's own named data moved there."""
    keys: int
    """All keys in the data files."""
    recovered: int
    """Constants named after the checkpoint."""
    ambiguous: int
    """Constants whose values are in the checkpoint, but that are not certain to be one of its tensors."""
    elsewhere: list[str]
    """Keys that were external already, and that the data files do not have."""
    files: dict[str, int]
    """The number of keys in each data file."""


def split(
    source: StrPath,
    output: StrPath,
    data: StrPath,
    *,
    map: WeightMap | StrPath | None = None,
    names: Checkpoint | None = None,
    send: Mapping[str, StrPath] | None = None,
    progress: Progress | None = None,
) -> SplitResult:
    """Move a program's constants and its delegates' named data to .ptd files. Initial state stays.

    Args:
        source: The program, which `output` may replace.
        output: The program to write.
        data: The data file to write. If it exists and `source` may need it, all that it holds is kept.
        map: What `map_weights` has found of the program, or its file. The constants are named by it.
        names: Without a map, a checkpoint in which to find the constants' names by content.
        send: Other data files for the keys that match patterns, such as `{"*lora*": "adapter.ptd"}`. The
            first pattern that matches counts. A delegate's weight goes by its name in the checkpoint.
        progress: Called with the bytes written and the bytes in all.
    """
    routes = {pattern: os.fspath(path) for pattern, path in (send or {}).items()}
    paths = list(dict.fromkeys([os.fspath(data), *routes.values()]))
    weight_map = given_map(map, names)
    checkpoint = None if names is None else read_checkpoint(names)
    for position, path in enumerate(paths):
        refuse_overwrite(path, [source, output], "the program")
        refuse_overwrite(path, paths[:position], "another data file")
    for written in (output, *paths):
        refuse_overwrite(written, checkpoint.files if checkpoint else (), "the checkpoint")
        refuse_overwrite(written, [weight_map.path] if weight_map else (), "the weight map")
    with open_to_rewrite(source) as pte:
        needed, blobs = pte.needed_keys(), entries_of(pte.own_data)
        files = {path: _data_in_use(pte, path, needed) for path in paths}
        pte.data = open_data(*(path for path, file in files.items() if file.entries))
        kept = entries_of(pte.data)
        refuse_clash(pte, kept)
        methods = named_tensors(pte, needed)
        tensors = [place for places in methods for place in places.values()]
        constants, holdings = _constants(tensors), Holdings([])
        if weight_map:
            holdings = weight_map.holdings(pte, places_of(pte, methods))
        elif checkpoint is not None:
            arrays, places = arrays_of(checkpoint.entries), places_of(pte, methods)
            holdings = account_for(places, arrays.keys() & {place.own_name for place in places}, arrays)
            if not holdings.sources and not all(uses[0].name for uses in constants):
                raise Error(f"no constant of {pte.path} equals a tensor of {checkpoint.name}")
        taken = {*needed, *blobs, *(place.key for place in tensors)}
        recovered, ambiguous = _name_constants(constants, holdings, taken)
        _keep_apart(constants, kept, [*needed, *blobs])

        draft, alignment = pte.draft(), constant_alignment(pte)
        moved = {str(uses[0].key): Entry(uses[0].layout, uses[0].content, alignment) for uses in constants}
        if first := next(iter(moved), None):  # The data starts where the constants did, such as on a page.
            moved[first] = moved[first]._replace(alignment=max(alignment, draft.alignment))
        if alignment >= PAGE and any(len(uses[0].content) % alignment for uses in constants[:-1]):
            files[paths[0]].metadata[CONSTANT_ALIGNMENT] = str(alignment)
        files[paths[0]].entries |= {key: entry for key, entry in (moved | blobs).items() if key not in kept}
        _send(files, routes, holdings)
        with draft.rearranging():
            for place in tensors:
                if (tensor := place.tensor) and place.storage is Storage.CONSTANT:
                    info = tensor.extra_tensor_info = tensor.extra_tensor_info or ExtraTensorInfo()
                    info.fully_qualified_name, info.location = place.key, TensorDataLocation.EXTERNAL
                    tensor.data_buffer_idx = 0
            draft.embed(embedded_tensors(pte))
            draft.program.named_data = []
        images = [(path, file.image()) for path, file in files.items()]
        save_images([(output, pte.image_for(output, draft)), *images], progress)
    counts = {path: len(file.entries) for path, file in files.items()}
    elsewhere = [key for key in needed if key not in kept]
    return SplitResult(len(moved), len(blobs), sum(counts.values()), recovered, ambiguous, elsewhere, counts)


def _data_in_use(pte: ProgramFile, path: str, needed: list[str]) -> Weights:
    """Return what is in the file at `path` if the program may need any of it, so that it must not be lost."""
    may_need_any, kind = bool(pte.unchecked_backends()), None
    with suppress(DecodeError):  # Any other kind of file is replaced, but a damaged data file is an error.
        kind = (needed or may_need_any) and os.path.isfile(path) and file_kind(path, FileKind.DATA)
    old = read_weights(path) if kind else Weights()
    return old if may_need_any or any(key in old.entries for key in needed) else Weights()


def _constants(tensors: Sequence[Place]) -> list[_Constant]:
    by_key: dict[str | None, _Constant] = defaultdict(list)
    for place in tensors:
        if place.storage is Storage.CONSTANT:
            by_key[place.key].append(place)
    return list(by_key.values())


def _name_constants(
    constants: Sequence[_Constant], holdings: Holdings, taken: set[str | None]
) -> tuple[int, int]:
    """Rename each constant that is certain to be a key as it is, since `replace` goes by those names.

    Returns how many were renamed, and how many were not although they have a key's values.
    """
    found = [uses for uses in constants if not uses[0].name and uses[0] in holdings.sources]
    claims: dict[str, list[_Constant]] = defaultdict(list)
    for uses in found:
        # A constant that methods share must be the same key in each.
        first, *others = (holdings.by_value.get(use, True) and holdings.sources.get(use) for use in uses)
        if first and first[0].is_plain and all(other == first for other in others):
            claims[first[0].key].append(uses)
    renamed = 0
    for key, claimants in claims.items():
        form = holdings.forms[key]
        claimants = [uses for uses in claimants if uses[0].array().dtype.name == form.dtype]
        whole = [uses for uses in claimants if uses[0].array().shape == form.shape]
        # Two constants of its shape are two layers that are still equal, or one and a frozen copy.
        if key not in taken and len(whole) == 1:
            views = [uses for uses in claimants if uses is not whole[0]]
            for number, uses in enumerate(whole + views):
                for place in uses:
                    place.key = place.name = view_key(key, number) if number else key
            renamed += len(claimants)
    return renamed, len(found) - renamed


def _keep_apart(constants: Sequence[_Constant], kept: Mapping[str, Entry], taken: Sequence[str]) -> None:
    """See that no constant takes a key that has another value in a data file that is kept."""
    used = {*kept, *taken, *(uses[0].key for uses in constants)}
    for uses in constants:
        first, old = uses[0], kept.get(str(uses[0].key))
        if old is None or (old.layout == first.layout and same_contents(old.array(), first.array())):
            continue
        if first.name:
            raise Error(
                f"the data file has another value for {first.key!r}, which the program may need; "
                "choose another name for the data file"
            )
        key = next(free for number in count(1) if (free := f"{first.key}.{number}") not in used)
        used.add(key)
        for place in uses:
            place.key = key


def _send(files: Mapping[str, Weights], routes: Mapping[str, str], holdings: Holdings) -> None:
    """Move each key that matches a pattern to that pattern's file."""
    if not routes:
        return
    # What has no name of its own goes by those that it may have in the checkpoint.
    aliases: dict[str | None, dict[str, None]] = defaultdict(dict)
    for place, sources in holdings.sources.items():
        aliases[place.key] |= dict.fromkeys(source.key for source in sources)
    unused = dict(routes)
    for path, key in [(path, key) for path, file in files.items() for key in file.entries]:
        own = _first_match(routes, viewed_key(key) or key) or _first_match(routes, key)
        patterns = {name: own or _first_match(routes, name) for name in aliases.get(key) or [key]}
        homes = {routes[pattern] if pattern else path: name for name, pattern in patterns.items()}
        if len(homes) > 1:
            first, second, *_ = homes.values()
            raise Error(
                f"{key!r} has the value of both {first!r} and {second!r}, which go to different files; "
                "export the model when their values differ, or send both to one file"
            )
        for pattern in patterns.values():
            unused.pop(pattern or "", None)
        if path not in homes:
            files[next(iter(homes))].entries[key] = files[path].entries.pop(key)
    for pattern, path in unused.items():
        hint = "" if aliases else "; most weights have names only with --map or --names"
        hint += "; keys that are external already are moved only if --data names the file that has them"
        raise Error(f"no key is left for {path} by the pattern {pattern!r}{hint}")


def _first_match(routes: Mapping[str, str], name: str) -> str | None:
    return next((pattern for pattern in routes if matches(name, pattern)), None)
