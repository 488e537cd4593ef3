"""Digests of contents, by XXH3-128."""

import errno
import io
import os
import stat
from typing import Any

import numpy as np

from ._runtime import Digest, Handle
from ._tensors import StrPath, bytes_of

# Fits in a core's cache, and keeps a large file out of the process's memory.
PIECE_BYTES = 256 << 10


def digest_of_bytes(data: bytes | memoryview) -> str:
    digest = Digest()
    digest.update(np.frombuffer(data, np.uint8))
    return digest.hex()


def digest_of_tensor(tensor: Handle) -> list[Any]:
    array = tensor.numpy()
    return [array.dtype.name, array.shape, digest_of_bytes(bytes_of(array).data)]


def digest_of_open_file(file: io.FileIO) -> str:
    digest = Digest()
    piece = np.empty(PIECE_BYTES, np.uint8)
    file.seek(0)
    while count := file.readinto(piece.data):
        digest.update(piece[:count])
    return digest.hex()


def digest_of_file(path: StrPath) -> str:
    """Raises OSError unless the file is a regular one: a pipe can be read only once."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise OSError(errno.EINVAL, "not a regular file", path)
    with io.FileIO(path) as file:
        return digest_of_open_file(file)
