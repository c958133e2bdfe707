"""What differs between the blobs that two programs hold or find by key."""

from __future__ import annotations

from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import compare_by_key
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place, key_place
from pyschema.executorch.program.tensors import external_names
from pyschema.executorch.report.delegates import readable_description


class _KeyUse:
    """What is known of the keys that a program uses."""

    def __init__(self, pte: ProgramFile) -> None:
        delegates = [readable_description(pte, delegate) for _, delegate in pte.delegates()]
        self.pte = pte
        self.is_opaque = any(delegate.unchecked for delegate in delegates)
        """Whether there is a delegate whose keys are not known."""
        stored = (stored for delegate in delegates for stored in delegate.stored if stored.tensor)
        self.weights = {*external_names(pte.program), *(weight.data.key for weight in stored)}
        """The keys of weights, which are compared where they are used."""
        asked = (key for delegate in delegates for key in delegate.keys)
        self.candidates = dict.fromkeys([*pte.own_data, *asked, *(pte.data if self.is_opaque else ())])
        """All keys that the program holds or that a delegate may ask for."""

    def blobs(self, keys: list[str]) -> dict[str, Place]:
        """Give those of `keys` that the program has, or that it may have in a file which is not at hand."""
        data = self.pte.named_data
        may_have_any = self.is_opaque and not (self.pte.data.files or data)
        possible = (key for key in keys if may_have_any or key in data or key in self.candidates)
        return {key: key_place(data, key) for key in possible}


def compare_named_data(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare by key the blobs that were not already compared as weights of a method or a delegate."""
    old, new = _KeyUse(a), _KeyUse(b)
    is_opaque = old.is_opaque or new.is_opaque
    compared = old.weights | new.weights
    if is_opaque:  # Such a backend may also use a key that only one of the programs has as a weight.
        compared -= {key for key in old.weights ^ new.weights if key in a.named_data and key in b.named_data}
    keys = [key for key in old.candidates | new.candidates if key not in compared]
    compare_by_key(old.blobs(keys), new.blobs(keys), scope)
    if is_opaque and not (a.data.files or b.data.files):
        scope.found.note("a delegate that cannot be read may use data files; none was given")
