"""New weights are put into the payloads and keys of delegates here.

A weight that has a key is named by its hash, and the runtime caches packed weights by that name. So a new
value gets a new key, and the payload is rewritten to ask for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from pyschema.errors import Error
from pyschema.executorch.backends.description import StoredBytes
from pyschema.executorch.backends.known import backend_named
from pyschema.executorch.backends.payload import payload_head
from pyschema.executorch.format.alignment import TENSOR_ALIGNMENT
from pyschema.executorch.format.container import at
from pyschema.executorch.format.contents import Content, Entry, same_contents, sha256_of, size_of
from pyschema.executorch.format.writing import Image
from pyschema.executorch.program.draft import Draft, Segment
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place
from pyschema.executorch.program.tensors import external_names
from pyschema.schema import BackendDelegate, BackendDelegateInlineData, DataLocation

_Changes = Mapping[int, Content]
"""The new bytes of a delegate's constants, by their numbers."""


def update_delegates(
    pte: ProgramFile, draft: Draft, changes: Mapping[Place, Content], stores: Sequence[dict[str, Entry]]
) -> None:
    """Change the draft's payloads, and the keys in `stores`: the data files, then the program's own."""
    by_delegate: dict[int, dict[int, Content]] = defaultdict(dict)
    hashes: dict[int, str] = {}  # Methods that share a weight have one object for it, which is hashed once.
    successors: dict[str, dict[str, Content]] = defaultdict(dict)
    for place, content in changes.items():
        if place.stored and place.stored.data.number is not None:
            by_delegate[id(place.delegate)][place.stored.data.number] = content
            if place.key is not None:
                hashes[id(content)] = hashes.get(id(content)) or sha256_of(content)
                successors[place.key][hashes[id(content)]] = content
    # A backend that cannot be read may ask for any of the old keys.
    still_needed = {*external_names(pte.program), *(successors if pte.unchecked_backends() else ())}
    payloads: list[tuple[BackendDelegate, object, Image]] = []
    for path, delegate in pte.delegates():
        new = by_delegate[id(delegate)]
        constants = pte.describe_delegate(delegate).constants
        still_needed.update(stored.key for stored in constants if stored.key and stored.number not in new)
        if new and (old := delegate.processed):
            _refuse_overlap(f"{pte.path}: {path}", constants, new)
            with at(path):
                image = _payload(pte, delegate, new, hashes)
            marks = [(number, hashes.get(id(content), id(content))) for number, content in new.items()]
            payloads.append((delegate, (old.location, old.index, *marks), image))
    _rename(stores, successors, successors.keys() - still_needed)
    _store_payloads(draft, payloads)


def _refuse_overlap(owner: str, constants: Sequence[StoredBytes], changes: _Changes) -> None:
    """Refuse constants that overlap in a payload, since replacing one in place would change the other."""
    for stored in (constants[number] for number in changes if constants[number].key is None):
        if (start := stored.offset) is None:
            raise Error(f"{owner} has the layout of ExecuTorch 0.1: export the model again")
        for other in constants:
            if other is stored or other.offset is None:
                continue
            if max(start, other.offset) < min(start + stored.size, other.offset + other.size):
                raise Error(f"{owner}: constants {stored.number} and {other.number} overlap")


def _payload(
    pte: ProgramFile, delegate: BackendDelegate, changes: _Changes, hashes: Mapping[int, str]
) -> Image:
    """Lay out a payload with new constants. Raises `EncodeError` if newer fields would be lost."""
    backend = backend_named(delegate.id or "")
    constants = pte.describe_delegate(delegate).constants
    graph, old = backend.read(pte.delegate_payload(delegate))
    inline: dict[int, Content] = {}
    for number, content in changes.items():
        if (offset := constants[number].offset) is None:
            backend.set_key(graph, number, hashes[id(content)], size_of(content))
        else:
            inline[offset] = content
    # A copy of the root forgets any padding that followed the FlatBuffer.
    flatbuffer = replace(graph).to_bytes() if len(inline) < len(changes) else bytes(old.graph)
    tail, end = old.constants or memoryview(b""), 0
    head = payload_head(backend.magic, flatbuffer, len(tail))
    parts: dict[int, Content] = {0: head}
    for start in sorted(inline):
        parts[len(head) + end] = tail[end:start]
        parts[len(head) + start] = inline[start]
        end = start + size_of(inline[start])
    parts[len(head) + end] = tail[end:]
    return Image(list(parts), list(parts.values()), len(head) + len(tail))


def _rename(
    stores: Sequence[dict[str, Entry]], successors: Mapping[str, Mapping[str, Content]], dropped: Set[str]
) -> None:
    """Put each new key where the old one was. A key that weights shared may have several successors."""
    entries = {key: entry for store in reversed(stores) for key, entry in store.items()}
    present = {key: entry.stored for key, entry in entries.items() if key not in dropped}
    for store in stores:
        usual = min((entry.alignment for entry in store.values() if size_of(entry.content)), default=1)
        before = dict(store)
        store.clear()
        for key, entry in before.items():
            if key not in dropped:
                store[key] = entry
            for new_key, content in successors.get(key, {}).items():
                if new_key not in present:
                    store[new_key], present[new_key] = Entry(None, content, usual), content
                elif present[new_key] is not content and not same_contents(present[new_key], content):
                    raise Error(f"the key {new_key!r} is in use, and holds other bytes than its name says")


def _store_payloads(draft: Draft, payloads: Sequence[tuple[BackendDelegate, object, Image]]) -> None:
    """Point delegates at their new payloads. Those of the same identity share one, as they did before."""
    indices: dict[object, int] = {}
    inline = draft.program.backend_delegate_data
    for delegate, identity, image in payloads:
        old = delegate.processed
        assert old is not None
        if identity not in indices and old.location == DataLocation.SEGMENT:
            alignment = max(draft.segments[old.index].alignment, TENSOR_ALIGNMENT)
            indices[identity] = draft.add_segment(Segment(*image, alignment))
        elif identity not in indices:
            indices[identity] = len(inline)
            inline.append(BackendDelegateInlineData(image.to_bytes()))
        delegate.processed = replace(old, index=indices[identity])
    if payloads:
        draft.share_inline_payloads()
