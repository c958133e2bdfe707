"""Reading and writing .npz files without loading them, and without pickle."""

from __future__ import annotations

import lzma
import mmap
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from math import prod
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from pyschema.errors import DecodeError, EncodeError
from pyschema.executorch.format.contents import Entry, chunks
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.format.writing import Progress
from pyschema.support.files import StrPath, replacing

_LOCAL_HEADER = struct.Struct("<26xHH")
_MAX_TEXT = 0xFFFF
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, tokenize.TokenError),
    *(EOFError, RuntimeError, SyntaxError, TypeError, ValueError, OverflowError),
)


def read_npz(path: StrPath, buffer: memoryview) -> tuple[dict[str, Entry | str], bytes]:
    """Return each array, or the reason that it cannot be used, and the archive's comment.

    Stored members are used where they lie. Compressed ones are unpacked into a mapped temporary file.
    """
    places: dict[str, tuple[bool, int, tuple[int, ...], bool, np.dtype[Any]]] = {}
    name = ""
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryFile() as scratch:
            if any(member.endswith("/data.pkl") for member in archive.namelist()):
                raise DecodeError(
                    "not an .npz file but a pickle from torch.save, which is never loaded; "
                    "save the state_dict with safetensors.torch.save_file, or pass it in Python"
                )
            for info in archive.infolist():
                if not info.filename.endswith(".npy"):
                    raise DecodeError(f"not an .npz file: its member {info.filename!r} is not a .npy array")
                name = info.filename.removesuffix(".npy")
                if name in places:
                    raise DecodeError(f"the key {name!r} is in the archive twice")
                if not 0 <= info.header_offset < len(buffer):
                    raise zipfile.BadZipFile("the member lies outside the archive")
                with archive.open(info) as member:
                    shape, fortran, dtype = _read_header(member)
                    if packed := info.compress_type != zipfile.ZIP_STORED:
                        start = scratch.tell()
                    else:
                        extra = sum(_LOCAL_HEADER.unpack_from(buffer, info.header_offset))
                        start = info.header_offset + _LOCAL_HEADER.size + extra + member.tell()
                    size = 0
                    while chunk := member.read(1 << 20):  # Reading to the end checks the CRC.
                        size += scratch.write(chunk) if packed else len(chunk)
                if not dtype.hasobject and (min(shape, default=0) < 0 or size < prod(shape) * dtype.itemsize):
                    raise DecodeError(f"{size} bytes cannot hold {dtype}{list(shape)}", name)
                places[name] = packed, start, shape, fortran, dtype
            scratch.flush()
            unpacked = mmap.mmap(scratch.fileno(), 0, access=mmap.ACCESS_READ) if scratch.tell() else b""
            comment = archive.comment
        found: dict[str, Entry | str] = {}
        for name, (packed, start, shape, fortran, dtype) in places.items():
            if dtype.hasobject:
                found[name] = "it holds pickled Python objects, which are never loaded"
                continue
            array = np.ndarray(
                shape, dtype, unpacked if packed else buffer, start, order="F" if fortran else "C"
            )
            try:
                found[name] = Entry.of(array)
            except EncodeError as error:
                found[name] = error.reason
    except DecodeError:
        raise
    except _DAMAGE as error:
        raise DecodeError(f"not a sound .npz file: {error}", name) from None
    return found, comment


def _read_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    return read(member)


def save_npz(path: StrPath, arrays: Mapping[str, Array], comment: bytes, progress: Progress | None) -> None:
    if len(comment) > _MAX_TEXT:
        raise EncodeError(f"an .npz file holds {_MAX_TEXT} bytes of metadata, and there are {len(comment)}")
    members = {}
    for key, array in arrays.items():
        members[key] = zipfile.ZipInfo(f"{key}.npy")
        if members[key].filename != f"{key}.npy" or len(f"{key}.npy".encode()) > _MAX_TEXT:
            raise EncodeError("an .npz file cannot hold this key", key)
        if f"{key}.npy" in arrays:
            raise EncodeError("numpy would read this array for the key with `.npy` added, too", key)
        if array.dtype.type.__module__ != "numpy":
            raise EncodeError(f"an .npz file cannot hold dtype {array.dtype}; use .safetensors", key)
    done, total = 0, sum(array.nbytes for array in arrays.values())
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.comment = comment
        for key, array in arrays.items():
            with archive.open(members[key], "w", force_zip64=True) as member:
                header = {
                    "descr": array.dtype.newbyteorder("<").str,
                    "fortran_order": False,
                    "shape": array.shape,
                }
                npy.write_array_header_1_0(member, header)
                for chunk in chunks(array):
                    done += member.write(chunk)
                    if progress:
                        progress(done, total)
