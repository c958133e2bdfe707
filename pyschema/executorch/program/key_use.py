"""`KeyUse` says which keys a program may look for, also if some of its payloads are damaged."""

from __future__ import annotations

from pyschema.errors import DecodeError
from pyschema.executorch.backends.description import DelegateDescription
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import external_names
from pyschema.schema import BackendDelegate


def readable_description(pte: ProgramFile, delegate: BackendDelegate) -> DelegateDescription:
    """Describe a delegate. A damaged payload makes the description `unchecked`, and raises no error."""
    try:
        return pte.describe_delegate(delegate)
    except DecodeError as error:
        return DelegateDescription(delegate.id or "", f"damaged payload: {error.reason}")


class KeyUse:
    """What is known of the keys that a program uses, as its tables stand when this is made."""

    def __init__(self, pte: ProgramFile) -> None:
        self.delegates = [readable_description(pte, delegate) for _, delegate in pte.delegates()]
        self.is_opaque = any(delegate.unchecked for delegate in self.delegates)
        """Whether there is a delegate whose keys are not known."""
        self.asked = dict.fromkeys(key for delegate in self.delegates for key in delegate.keys)
        """The keys that delegates are known to ask for."""
        own = {entry.key for entry in pte.program.named_data}
        blobs = (key for key in self.asked if key not in own)
        self.external = list(dict.fromkeys([*external_names(pte.program), *blobs]))
        """The keys that data files must supply, for tensors and for delegates."""

    def may_need(self, key: str | None) -> bool:
        return self.is_opaque or key in self.asked
