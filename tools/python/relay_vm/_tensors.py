"""Python's tensors, numbers and lists as the runtime's tensors."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _runtime
from ._runtime import Error, Handle

Array = NDArray[Any]
StrPath = str | os.PathLike[str]
Params = StrPath | Mapping[str, Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name)


def _from_numbers(value: object, dtype: str) -> Array:
    """Python's numbers have no width, so they take the declared type if it can hold their kind."""
    wanted = numpy_dtype(dtype)
    try:
        given = np.asarray(value)
        kinds = {"b": "b", "i": "biu", "u": "biu"}.get(wanted.kind, "biuf")
        if given.size and given.dtype.kind not in kinds and given.dtype != wanted:
            # NumPy makes floats or objects of a list with an integer beyond int64.
            exact = np.array(value, object)
            if "i" not in kinds or not all(isinstance(item, int) for item in exact.flat):
                raise Error(f"it holds {given.dtype.name}")
            given = exact
        return np.array(given.tolist(), wanted).reshape(given.shape)
    except (OverflowError, TypeError, ValueError) as error:
        raise Error(f"it cannot be converted: {error}") from None


def _from_array(array: Array) -> Handle | None:
    dense = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    if dense.dtype.name == "bfloat16":
        return _runtime.bfloat16_tensor(dense.view(np.uint16))
    return _runtime.tensor(dense)


def to_tensor(value: Any, dtype: str | None = None) -> Handle:
    """Shares the memory of a dense tensor. An Error's text continues "..., but "."""
    torch = sys.modules.get("torch")
    if dtype and isinstance(value, int | float | list | tuple):
        value = _from_numbers(value, dtype)
    elif torch and isinstance(value, torch.Tensor):
        if not value.is_cpu:
            raise Error(f"it is on the device {value.device}")
        # DLPack cannot express a gradient or a pending negation.
        value = value.detach().resolve_neg().contiguous()
    if isinstance(value, np.ndarray | np.generic):
        handle = _from_array(np.asarray(value))
    elif not hasattr(value, "__dlpack__"):
        raise Error(f"it is of type {type(value).__name__}")
    elif (handle := _runtime.tensor(value)) is None:
        try:
            handle = _from_array(np.from_dlpack(value))
        except (BufferError, RuntimeError) as error:
            raise Error(f"it cannot be read: {error}") from None
    if handle is None:
        raise Error(f"it holds {value.dtype}")
    return handle


def named_tensors(params: Params) -> list[tuple[str, Handle]]:
    if not isinstance(params, Mapping):
        return _runtime.read_tensors(os.fsencode(params))
    named = []
    for name, value in params.items():
        try:
            named.append((name, to_tensor(value)))
        except Error as error:
            raise Error(f"the parameter {name!r} must be a tensor, but {error}") from None
    return named


def bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
