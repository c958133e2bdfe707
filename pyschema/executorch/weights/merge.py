"""`merge` puts data files into their program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pyschema.errors import Error
from pyschema.executorch.data.any_format import read_weights
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.format.alignment import SEGMENT_ALIGNMENT, TENSOR_ALIGNMENT
from pyschema.executorch.format.contents import Entry, same_contents, size_of
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.executorch.program.draft import Embedded
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.methods import tensor_size
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.weights.embedding import (
    CONSTANT_ALIGNMENT,
    PAGE,
    UPGRADED,
    constant_alignment,
    embedded_tensors,
)
from pyschema.schema import Tensor, TensorDataLocation
from pyschema.support.files import StrPath, refuse_overwrite
from pyschema.support.wording import listed


def merge(
    source: StrPath, data: StrPath | Iterable[StrPath], output: StrPath, *, progress: Progress | None = None
) -> int:
    """Put all that is in the data files into the program, and return the number of keys.

    External tensors become constants or initial state, and keep their names. Every other key joins the
    program's own named data, where delegates look too. Raises `Error` if a key is missing, which cannot be
    told for the backends that `ProgramFile.unchecked_backends` lists.
    """
    with open_to_rewrite(source, data) as pte:
        merge_into(pte, output, progress)
        return len(pte.data)


def merge_into(pte: ProgramFile, output: StrPath, progress: Progress | None) -> None:
    refuse_overwrite(output, (file.path for file in pte.data.files), "a data file")
    entries = entries_of(pte.data)
    refuse_clash(pte, entries)
    external = [tensor for *_, tensor in stored_tensors(pte.program) if storage_of(tensor) in EXTERNAL]
    available = _dropped_twins(pte, external, entries) | entries
    _refuse_missing(pte, available)
    tensor_keys = {name_of(tensor) for tensor in external}
    only_tensors = tensor_keys - pte.delegate_keys().keys()
    named = {key: entries[key] for key in entries if key not in only_tensors and key not in pte.own_data}
    embedded = embedded_tensors(pte)
    first, rest = _alignments(pte, [entry for key, entry in entries.items() if key in tensor_keys])

    draft = pte.draft()
    with draft.rearranging():
        for tensor in external:
            if (info := tensor.extra_tensor_info) and (key := info.fully_qualified_name) is not None:
                info.location = TensorDataLocation.SEGMENT
                embedded.append(Embedded(tensor, available[key].stored, rest if embedded else first))
        draft.embed(embedded)
        draft.add_named(named)
    save_images([(output, pte.image_for(output, draft))], progress)


def _alignments(pte: ProgramFile, tensors: list[Entry]) -> tuple[int, int]:
    """Give the alignment for the segment of the constants that come from data files, and for each of them."""
    found = [entry.alignment for entry in tensors if size_of(entry.content)]
    least = min(found, default=TENSOR_ALIGNMENT)
    notes = (read_weights(file.path).metadata for file in pte.data.files)
    if least >= PAGE and not any(CONSTANT_ALIGNMENT in note for note in notes):
        least = SEGMENT_ALIGNMENT  # In a data file every tensor is a segment, and so has a page.
    if (own := constant_alignment(pte)) < PAGE:
        least = max(least, own)
    return max([least, *found[:1]]), least


def _refuse_missing(pte: ProgramFile, available: Mapping[str, Entry]) -> None:
    if missing := [key for key in pte.needed_keys() if key not in available]:
        raise Error(
            f"{pte.path} needs the key {listed(map(repr, missing), 1)}, which the data files do not have"
        )
    for key, size in pte.delegate_keys().items():
        if key in pte.named_data and (found := len(pte.named_data.get_data(key))) < size:
            raise Error(f"{pte.path} needs {size} bytes under the key {key!r}, but there are only {found}")


def refuse_clash(pte: ProgramFile, entries: Mapping[str, Entry]) -> None:
    for key in pte.own_data:
        if key in entries and not same_contents(pte.own_data.get_data(key), entries[key].stored):
            raise Error(f"{pte.path} and the data file have different data under the key {key!r}")


def _dropped_twins(
    pte: ProgramFile, external: list[Tensor], entries: Mapping[str, Entry]
) -> dict[str, Entry]:
    """Give the keys that ExecuTorch 0.6 left out of a data file because an earlier tensor had the same bytes.

    Both have the same `data_buffer_idx`. That counts within one data file, and 0.6 takes only one.
    """
    files = pte.data.files
    if len(files) != 1 or not (files[0].legacy or bytes((files[0].spare or b"")[:64]) == UPGRADED):
        return {}
    earlier: dict[object, Entry] = {}
    positions: dict[object, int] = {}
    twins = {}
    for tensor in external:
        key = name_of(tensor) or ""
        place = storage_of(tensor), tensor.data_buffer_idx, tensor_size(tensor)
        if key not in entries:
            if place in earlier:
                twins[key] = earlier[place]
        elif pte.data.get_position(key) != positions.setdefault(place, pte.data.get_position(key)):
            return {}  # These numbers are not that exporter's.
        else:
            earlier[place] = entries[key]
    return twins
