"""Reading and writing .safetensors files in place. The library copies tensors, so it only checks a file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from pyschema.errors import DecodeError, EncodeError
from pyschema.executorch.format.alignment import align_up
from pyschema.executorch.format.container import by_key
from pyschema.executorch.format.contents import Entry
from pyschema.executorch.format.dtypes import Array, scalar_type_of
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.format.writing import Image
from pyschema.scalar_type import ScalarType
from pyschema.support.files import StrPath

METADATA = "__metadata__"

_MAX_HEADER = 100_000_000
_SCALAR_TYPES = {
    "BOOL": ScalarType.BOOL,
    "U8": ScalarType.BYTE,
    "I8": ScalarType.CHAR,
    "F8_E5M2": ScalarType.FLOAT8E5M2,
    "F8_E4M3": ScalarType.FLOAT8E4M3FN,
    "F8_E5M2FNUZ": ScalarType.FLOAT8E5M2FNUZ,
    "F8_E4M3FNUZ": ScalarType.FLOAT8E4M3FNUZ,
    "I16": ScalarType.SHORT,
    "U16": ScalarType.UINT16,
    "F16": ScalarType.HALF,
    "BF16": ScalarType.BFLOAT16,
    "I32": ScalarType.INT,
    "U32": ScalarType.UINT32,
    "F32": ScalarType.FLOAT,
    "F64": ScalarType.DOUBLE,
    "I64": ScalarType.LONG,
    "U64": ScalarType.UINT64,
}
_CODES = {scalar_type: code for code, scalar_type in _SCALAR_TYPES.items()}


def read_safetensors(path: StrPath, buffer: memoryview) -> tuple[dict[str, Entry | str], dict[str, str]]:
    """Return each tensor in stored order, or the reason that it cannot be used, and the metadata."""
    from safetensors import SafetensorError, safe_open

    try:
        file: Any = safe_open(path, "numpy")
    except SafetensorError as error:
        raise DecodeError(f"not a sound .safetensors file: {error}") from None
    base = 8 + int.from_bytes(buffer[:8], "little")
    header = json.loads(bytes(buffer[8:base]), object_pairs_hook=lambda pairs: by_key(pairs, DecodeError))
    metadata = header.pop(METADATA, None) or {}
    # The library gives no offsets. It also accepts the three facts of a tensor as a list.
    spans = {key: info[2] if isinstance(info, list) else info["data_offsets"] for key, info in header.items()}
    found: dict[str, Entry | str] = {}
    for key, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        tensor = file.get_slice(key)
        dtype, shape = tensor.get_dtype(), tuple(tensor.get_shape())
        if dtype in _SCALAR_TYPES:
            layout = TensorLayout(_SCALAR_TYPES[dtype], shape, tuple(range(len(shape))))
            found[key] = Entry(layout, buffer[base + start : base + end])
        else:
            found[key] = f"ExecuTorch's schema has no scalar type for dtype {dtype}"
    return found, metadata


def safetensors_image(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> Image:
    if METADATA in arrays:
        raise EncodeError("a .safetensors file keeps this key for itself", METADATA)
    # The format allows no padding between tensors. Widest elements first keeps all of them aligned.
    keys = sorted(arrays, key=lambda key: -arrays[key].itemsize)
    offsets = list(accumulate((arrays[key].nbytes for key in keys), initial=0))
    header: dict[str, Any] = {METADATA: metadata} if metadata else {}
    for index, key in enumerate(keys):
        code = _CODES[scalar_type_of(arrays[key].dtype)]
        header[key] = {"dtype": code, "shape": arrays[key].shape, "data_offsets": offsets[index : index + 2]}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text = text.ljust(align_up(len(text), 8))
    if len(text) > _MAX_HEADER:
        raise EncodeError(f"a .safetensors header holds {_MAX_HEADER} bytes, and this one needs {len(text)}")
    head = len(text).to_bytes(8, "little") + text
    *positions, size = (len(head) + offset for offset in offsets)
    return Image([0, *positions], [head, *(arrays[key] for key in keys)], size)
