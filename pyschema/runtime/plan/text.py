"""`Text` is the kind of a string, which is stored as UTF-8 behind an offset."""

from __future__ import annotations

import re
from typing import Final, final

from pyschema.errors import EncodeError
from pyschema.runtime.mirror.markers import NonUtf8Str
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Indirect

_NO_BYTE: Final = r"[\ud800-\udc7f\udd00-\udfff]"
"""The surrogates that stand for no stray byte."""
_HINT: Final = "; if you edited a string that was read with allow_non_utf8, write type(original)(edited)"


@final
class Text(Indirect):
    def __init__(self, is_far: bool, is_shared: bool = False) -> None:
        super().__init__(is_far)
        self.is_shared = is_shared
        """Whether the schema asks for equal strings to be stored once."""


def as_utf8(value: object) -> bytes:
    """Return the bytes that a string is stored as."""
    if not isinstance(value, str):
        raise faults.wrong_type("a str", value)
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        if is_non_utf8(value) and not re.search(_NO_BYTE, value):
            return value.encode("utf-8", "surrogateescape")
        raise EncodeError(
            f"character {error.start} is a lone surrogate, which UTF-8 cannot hold{_HINT}"
        ) from None


def is_non_utf8(text: str) -> bool:
    """Tell whether a string with surrogates was read with `allow_non_utf8`, and is no mistake."""
    return isinstance(text, NonUtf8Str)
