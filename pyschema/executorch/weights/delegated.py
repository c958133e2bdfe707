"""Putting new weights into delegates.

A weight that has a key is named by its hash, and the runtime caches packed weights by that name. So a new
value gets a new key, and the payload is rewritten to ask for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from io import BytesIO

from pyschema.errors import Error
from pyschema.executorch.backends import known as backends
from pyschema.executorch.backends.description import StoredBytes
from pyschema.executorch.format.alignment import TENSOR_ALIGNMENT
from pyschema.executorch.format.container import at
from pyschema.executorch.format.contents import Content, Entry, same_contents, sha256_of, size_of
from pyschema.executorch.format.writing import Image
from pyschema.executorch.program.draft import Draft, Segment
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.weights.places import Place
from pyschema.schema import BackendDelegate, BackendDelegateInlineData, DataLocation


def update_delegates(
    pte: ProgramFile,
    draft: Draft,
    changes: Mapping[Place, Content],
    stores: Sequence[dict[str, Entry]],
    tensor_keys: Set[str],
) -> None:
    """Change the draft's payloads, and the keys in `stores`: the data files, then the program's own."""
    by_delegate: dict[int, list[tuple[StoredBytes, Content]]] = defaultdict(list)
    for place in {place.storage: place for place in changes}.values():
        if place.stored:
            by_delegate[id(place.delegate)].append((place.stored.data, changes[place]))
    # Methods that share a weight have the same object for it, which is hashed once.
    keyed = {id(new): new for each in by_delegate.values() for stored, new in each if stored.key}
    hashes = {identity: sha256_of(content) for identity, content in keyed.items()}

    successors: dict[str, dict[str, Content]] = defaultdict(dict)
    still_needed = set(tensor_keys)
    payloads: list[tuple[BackendDelegate, object, Image]] = []
    for path, delegate in pte.delegates():
        keys: dict[int, tuple[str, int]] = {}
        inline: list[tuple[StoredBytes, Content]] = []
        for stored, content in by_delegate.get(id(delegate), ()):
            if stored.key is not None and stored.number is not None:
                keys[stored.number] = hashes[id(content)], size_of(content)
                successors[stored.key][hashes[id(content)]] = content
            else:
                inline.append((stored, content))
        constants = pte.describe_delegate(delegate).constants
        still_needed.update(each.key for each in constants if each.key and each.number not in keys)
        if (keys or inline) and (old := delegate.processed):
            _refuse_overlap(pte, path, constants, [stored for stored, _ in inline])
            with at(path):
                image = _payload(delegate.id or "", pte.delegate_payload(delegate), keys, inline)
            identity = (
                old.location,
                old.index,
                *keys.items(),
                *((each.number, id(new)) for each, new in inline),
            )
            payloads.append((delegate, identity, image))
    if pte.unchecked_backends():  # They may ask for the old keys too.
        still_needed.update(successors)
    _rename(stores, successors, still_needed)
    _store_payloads(pte, draft, payloads)


def _refuse_overlap(
    pte: ProgramFile, path: str, constants: Sequence[StoredBytes], changed: Sequence[StoredBytes]
) -> None:
    """Refuse constants that overlap in a payload, since replacing one in place would change the other."""
    for stored in changed:
        if (start := stored.offset) is None:
            raise Error(f"{pte.path}: {path} has the layout of ExecuTorch 0.1: export the model again")
        for other in constants:
            if other is stored or other.offset is None:
                continue
            if max(start, other.offset) < min(start + stored.size, other.offset + other.size):
                raise Error(f"{pte.path}: {path}: constants {stored.number} and {other.number} overlap")


def _payload(
    backend: str,
    payload: memoryview,
    keys: Mapping[int, tuple[str, int]],
    inline: Sequence[tuple[StoredBytes, Content]],
) -> Image:
    """A payload with other keys and sizes for some constants, and other bytes for some that it holds."""
    head, constants = backends.with_keys(backend, payload, keys)
    parts: dict[int, Content] = {0: head}
    end = 0
    for start, content in sorted(((each.offset or 0, new) for each, new in inline), key=lambda part: part[0]):
        parts[len(head) + end] = constants[end:start]
        parts[len(head) + start] = content
        end = start + size_of(content)
    parts[len(head) + end] = constants[end:]
    return Image(list(parts), list(parts.values()), len(head) + len(constants))


def _rename(
    stores: Sequence[dict[str, Entry]],
    successors: Mapping[str, Mapping[str, Content]],
    still_needed: Set[str],
) -> None:
    """Put each new key where the old one was. A key that weights shared may have several successors."""
    present = {
        key: entry
        for store in reversed(stores)
        for key, entry in store.items()
        if key not in successors or key in still_needed
    }
    for store in stores:
        entries = {}
        usual = min((entry.alignment for entry in store.values() if size_of(entry.content)), default=1)
        for key, entry in store.items():
            if key not in successors or key in still_needed:
                entries[key] = entry
            for new_key, content in successors.get(key, {}).items():
                if new_key not in present:
                    entries[new_key] = present[new_key] = Entry(None, content, usual)
                elif present[new_key].content is not content and not same_contents(
                    present[new_key].stored, content
                ):
                    raise Error(f"the key {new_key!r} is in use, and holds other bytes than its name says")
        store.clear()
        store.update(entries)


def _store_payloads(
    pte: ProgramFile, draft: Draft, payloads: Sequence[tuple[BackendDelegate, object, Image]]
) -> None:
    """Point delegates at their new payloads. Those of the same identity share one, as they did before."""
    indices: dict[object, int] = {}
    inline = draft.program.backend_delegate_data
    inline_count = len(inline)
    for delegate, identity, image in payloads:
        assert delegate.processed is not None
        old = delegate.processed
        if identity in indices:
            pass
        elif old.location == DataLocation.SEGMENT:
            alignment = max(draft.segments[old.index].alignment, TENSOR_ALIGNMENT)
            indices[identity] = draft.add_segment(Segment(*image, alignment))
        else:
            image.write(stream := BytesIO())
            indices[identity] = len(inline)
            inline.append(BackendDelegateInlineData(stream.getvalue()))
        delegate.processed = replace(old, index=indices[identity])
    if len(inline) > inline_count:
        references = [each.processed for _, each in pte.delegates() if each.processed]
        references = [each for each in references if each.location == DataLocation.INLINE]
        used = {
            index: position for position, index in enumerate(dict.fromkeys(each.index for each in references))
        }
        inline[:] = [inline[index] for index in used]
        for reference in references:
            reference.index = used[reference.index]
