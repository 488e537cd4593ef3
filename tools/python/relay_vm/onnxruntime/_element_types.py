"""Element types, as NumPy and ONNX name and number them."""

from typing import Any

import numpy as np

from .._tensors import numpy_dtype
from ._errors import InvalidArgument

# The numbers are those of TensorProto.DataType.
NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}


def tensor_type_name(dtype: str) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype, dtype) })"


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """From ONNX's number, ONNX Runtime's name of a tensor type, or anything that NumPy takes for a type."""
    if isinstance(element_type, int | np.integer):
        names = [name for name, number in NUMBERS.items() if number == element_type]
    elif isinstance(element_type, str) and "(" in element_type:
        names = [name for name in NUMBERS if tensor_type_name(name) == element_type]
    else:
        names = [name for name in [np.dtype(element_type).name] if name in NUMBERS]
    if not names:
        raise InvalidArgument(f"Relay VM has no tensors of the type {element_type!r}")
    return numpy_dtype(names[0])
