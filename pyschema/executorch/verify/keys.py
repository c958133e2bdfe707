"""The keys that a program's tensors and delegates ask for, looked up as the runtime does it."""

from __future__ import annotations

from contextlib import suppress

from pyschema import DecodeError
from pyschema import schema as s
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import item_at
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.verify.problem import Problem, Problems, under


class KeyCheck:
    """Looks up the keys of a program. Running `problems` also records what could not be checked."""

    def __init__(self, pte: ProgramFile) -> None:
        self.pte = pte
        self.unchecked: dict[str, None] = {}
        """The keys that could not be checked because no data file was given, in order."""
        self.unchecked_backends: dict[str, str] = {}
        self._files = ", ".join(file.path for file in pte.data.files)
        self._own_sizes = {
            entry.key: segment.size
            for entry in reversed(pte.program.named_data)  # Of two equal keys, the runtime finds the first.
            if (segment := item_at(pte.program.segments, entry.segment_index))
        }

    def problems(self) -> Problems:
        if self._files and not self.pte.data:
            yield Problem("", "its data files have no keys, which the runtime refuses; leave them out")
        for method, index, tensor in stored_tensors(self.pte.program):
            if storage_of(tensor) in EXTERNAL and (key := name_of(tensor)) is not None:
                yield from under(f"execution_plan[{method}].values[{index}].val", self._tensor(key, tensor))
        for place, delegate in self.pte.delegates():
            yield from under(place.removeprefix("Program."), self._delegate(place, delegate))

    def _tensor(self, key: str, tensor: s.Tensor) -> Problems:
        """Check an external tensor. The runtime looks for it only in the data files."""
        if not self._files:
            self.unchecked[key] = None
        elif key not in self.pte.data:
            yield Problem("", f"the external tensor {key!r} is not in {self._files}")
        elif (found := self.pte.data.get_tensor_layout(key)) != (wanted := TensorLayout.of(tensor)):
            yield Problem("", f"{key!r} is {wanted} here, but {found or 'a blob'} in its data file")

    def _delegate(self, place: str, delegate: s.BackendDelegate) -> Problems:
        if not self._has_payload(delegate):
            return  # Reported with the program's tables.
        try:
            description = self.pte.describe_delegate(delegate)
        except DecodeError as error:
            yield Problem(error.path.removeprefix(place).lstrip("."), error.reason)
            return
        if description.unchecked:
            self.unchecked_backends.setdefault(description.backend, description.unchecked)
        for key, wanted in description.keys.items():
            yield from self._blob(key, wanted)

    def _has_payload(self, delegate: s.BackendDelegate) -> bool:
        with suppress(DecodeError):
            self.pte.delegate_payload(delegate)
            return True
        return False

    def _blob(self, key: str, wanted: int) -> Problems:
        """Check a delegate's key. A backend looks for it in the data files, and then in the program."""
        size = len(self.pte.data.get_data(key)) if key in self.pte.data else self._own_sizes.get(key)
        if size is None and not self._files:
            self.unchecked[key] = None
        elif size is None:
            yield Problem("", f"its data {key!r} is not in {self._files}")
        elif size < wanted:
            yield Problem("", f"its data {key!r} has {size} bytes, but the backend reads {wanted}")
