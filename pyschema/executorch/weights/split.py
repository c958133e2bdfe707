"""Moving a program's weights to data files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pyschema.errors import DecodeError, Error
from pyschema.executorch.data.any_format import Weights, read_weights
from pyschema.executorch.data.checkpoint import Checkpoint, read_checkpoint
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.format.container import FileKind, kind_of
from pyschema.executorch.format.contents import Entry, same_entries
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.tensor_names import EmbeddedTensor, embedded_weights, view_key, viewed_key
from pyschema.executorch.program.tensors import Storage
from pyschema.executorch.weights.arrangements import Source
from pyschema.executorch.weights.embedding import CONSTANT_ALIGNMENT, PAGE, as_embedded, constant_alignment
from pyschema.executorch.weights.holdings import Holdings, account_for
from pyschema.executorch.weights.key_lists import matches
from pyschema.executorch.weights.matching import arrays_of
from pyschema.executorch.weights.merge import refuse_clash
from pyschema.executorch.weights.places import places_of
from pyschema.executorch.weights.weight_map import WeightMap, given_map
from pyschema.schema import ExtraTensorInfo, TensorDataLocation
from pyschema.support.files import StrPath, refuse_overwrite
from pyschema.support.mapping import map_file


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
        weights = embedded_weights(pte, needed)
        constants = [weight for weight in weights if weight.storage is Storage.CONSTANT]
        holdings = Holdings([])
        if weight_map:
            holdings = weight_map.holdings(pte, places_of(pte, weights))
        elif checkpoint is not None:
            arrays = arrays_of(checkpoint.entries)
            places = places_of(pte, weights)
            holdings = account_for(places, arrays.keys() & {place.name for place in places}, arrays)
            if not holdings.sources and any(weight.made_up for weight in constants):
                raise Error(f"no constant of {pte.path} equals a tensor of {checkpoint.name}")
        recovered, ambiguous = _name(
            constants, holdings, {*needed, *blobs, *(weight.name for weight in weights)}
        )
        _keep_apart(constants, kept, [*needed, *blobs])

        draft, alignment = pte.draft(), constant_alignment(pte)
        moved = {weight.name: Entry(weight.layout, weight.data, alignment) for weight in constants}
        if constants:  # The data starts where the constants did, such as on a page.
            first = constants[0].name
            moved[first] = moved[first]._replace(alignment=max(alignment, draft.alignment))
        if alignment >= PAGE and any(weight.layout.nbytes % alignment for weight in constants[:-1]):
            files[paths[0]].metadata[CONSTANT_ALIGNMENT] = str(alignment)
        files[paths[0]].entries.update(
            {key: entry for key, entry in (moved | blobs).items() if key not in kept}
        )
        _send(files, routes, holdings, constants)
        with draft.rearranging():
            for weight in constants:
                for tensor in weight.tensors:
                    info = tensor.extra_tensor_info = tensor.extra_tensor_info or ExtraTensorInfo()
                    info.fully_qualified_name, info.location = weight.name, TensorDataLocation.EXTERNAL
                    tensor.data_buffer_idx = 0
            draft.embed(as_embedded(weight for weight in weights if weight.storage is Storage.STATE))
            draft.program.named_data = []
        images = [(path, file.image()) for path, file in files.items()]
        save_images([(output, pte.image_for(output, draft)), *images], progress)
    counts = {path: len(file.entries) for path, file in files.items()}
    elsewhere = [key for key in needed if key not in kept]
    return SplitResult(len(moved), len(blobs), sum(counts.values()), recovered, ambiguous, elsewhere, counts)


def _data_in_use(pte: ProgramFile, path: str, needed: list[str]) -> Weights:
    """What is in the file at `path` if the program may need any of it, so that it must not be lost."""
    may_need_any = bool(pte.unchecked_backends())
    if (needed or may_need_any) and _is_data_file(path):
        old = read_weights(path)
        if may_need_any or any(key in old.entries for key in needed):
            return old
    return Weights({}, {}, {})


def _is_data_file(path: str) -> bool:
    """Whether there is a .ptd file at `path`, be it sound or not."""
    with suppress(DecodeError):
        return os.path.isfile(path) and kind_of(map_file(path), FileKind.DATA) is FileKind.DATA
    return False


def _name(constants: Sequence[EmbeddedTensor], holdings: Holdings, taken: set[str]) -> tuple[int, int]:
    """Rename each constant that is certain to be a key as it is, since `replace` goes by those names.

    Returns how many were renamed, and how many were not although they have a key's values.
    """
    by_tensor = {id(place.tensor): place for place in holdings.sources}
    found = [weight for weight in constants if weight.made_up and id(weight.tensors[0]) in by_tensor]
    claims: dict[Source, list[EmbeddedTensor]] = defaultdict(list)
    for weight in found:
        places = [by_tensor.get(id(tensor)) for tensor in weight.tensors]
        # A constant that methods share must be the same key in each.
        first, *others = (
            place and holdings.by_value.get(place, True) and holdings.sources[place] for place in places
        )
        if first and first[0].is_plain and all(other == first for other in others):
            claims[first[0]].append(weight)
    renamed = 0
    for (key, *_), claimants in claims.items():
        dtype, shape = holdings.forms[key]
        claimants = [weight for weight in claimants if weight.layout.dtype.name == dtype]
        whole = [weight for weight in claimants if weight.layout.sizes == shape]
        # Two constants of its shape are two layers that are still equal, or one and a frozen copy.
        if key not in taken and len(whole) == 1:
            views = [weight for weight in claimants if weight is not whole[0]]
            for number, weight in enumerate(whole + views):
                weight.name, weight.made_up = view_key(key, number) if number else key, False
            renamed += len(claimants)
    return renamed, len(found) - renamed


def _keep_apart(constants: Sequence[EmbeddedTensor], kept: Mapping[str, Entry], taken: Sequence[str]) -> None:
    """See that no constant takes a key that has another value in a data file that is kept."""
    used = {*kept, *taken, *(weight.name for weight in constants)}
    for weight in constants:
        old = kept.get(weight.name)
        if old is None or (
            old.layout == weight.layout and same_entries(old, Entry(weight.layout, weight.data))
        ):
            continue
        if not weight.made_up:
            raise Error(
                f"the data file has another value for {weight.name!r}, which the program may need; "
                "choose another name for the data file"
            )
        numbered = (f"{weight.name}.{number}" for number in range(1, len(used) + 2))
        weight.name = next(name for name in numbered if name not in used)
        used.add(weight.name)


def _send(
    files: Mapping[str, Weights],
    routes: Mapping[str, str],
    holdings: Holdings,
    constants: Sequence[EmbeddedTensor],
) -> None:
    """Move each key that matches a pattern to that pattern's file."""
    if not routes:
        return
    # What has no name of its own goes by those that it may have in the checkpoint.
    aliases: dict[str | None, dict[str, None]] = defaultdict(dict)
    names = {id(tensor): weight.name for weight in constants for tensor in weight.tensors}
    for place, sources in holdings.sources.items():
        aliases[names.get(id(place.tensor), place.key)] |= dict.fromkeys(source.key for source in sources)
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
