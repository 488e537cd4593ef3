"""Where the module that `to_python` writes gets its weights."""

import base64
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ._tensors import Array, StrPath, bytes_of

# So few bytes of weights always stand in the text, as they do in relayc's listings.
ALWAYS_IN_TEXT_BYTES = 64 << 10


def constants_in(functions: list[Any]) -> Iterator[Array]:
    """Of a module as native/export_module.cpp describes it: each distinct constant that has axes."""
    seen = set()
    blocks = [function[-1] for function in functions]
    while blocks:
        for _, _, node, _ in blocks.pop()[0]:
            match node:
                case "constant", handle if handle.address() not in seen:
                    seen.add(handle.address())
                    if (array := handle.numpy()).ndim:
                        yield array
                case "lambda", _, body:
                    blocks.append(body)
                case "if", then, otherwise:
                    blocks += [then, otherwise]
                case "match", clauses, _:
                    blocks += [body for _, body in clauses]


def checksum(arrays: Iterable[Array]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(bytes_of(array).data, total)
    return total


class ListedWeights:
    """`reload` is the arguments with which the model can be read again, if it is in a file."""

    def __init__(
        self, functions: list[Any], with_weights: bool | StrPath, reload: tuple[str, Any] | None
    ) -> None:
        self.arrays = list(constants_in(functions))
        self.numbers = {self.key(array): number for number, array in enumerate(self.arrays)}
        self.source: str | None = None
        if with_weights is True or sum(a.nbytes for a in self.arrays) <= ALWAYS_IN_TEXT_BYTES:
            return
        if with_weights is not False:
            with Path(with_weights).open("wb") as file:
                np.savez(file, *map(bytes_of, self.arrays))
            self.source = f"weights_in_file({os.path.abspath(with_weights)!r})"  # noqa: PTH100
        elif reload:
            self.source = f"weights_in_model({reload[0]!r}, {reload[1]!r}, {checksum(self.arrays)})"
        else:
            self.source = "weights_left_out()"

    @staticmethod
    def key(array: Array) -> tuple[int, int]:
        return array.ctypes.data, array.nbytes

    def data(self, array: Array) -> str:
        """An expression for the array's bytes, which `decode` takes."""
        if self.source is None or array.ndim == 0:
            return repr(base64.b64encode(array.tobytes()).decode())
        return f"_weights[{self.numbers[self.key(array)]}]"
