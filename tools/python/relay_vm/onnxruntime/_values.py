from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._tensors import Array
from ._devices import OrtDevice, OrtMemoryInfo, require_cpu
from ._element_types import NUMBERS, dtype_of, tensor_type_name
from ._errors import InvalidArgument


class _Capsule:
    """NumPy takes a DLPack capsule only from an object that offers it."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: object) -> object:
        return self._capsule


class OrtValue:
    """A tensor, which shares the memory of a dense NumPy array. A run may also give a sequence, or nothing."""

    def __init__(self, value: Any, type_name: str | None = None) -> None:
        self._value: Any = value._value if isinstance(value, OrtValue) else value
        self._type_name = type_name

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: Array,
        /,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray):
            raise InvalidArgument(f"expected a NumPy array, not {type(numpy_obj).__name__}")
        return cls(np.asarray(numpy_obj, dtype_of(numpy_obj.dtype), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Takes the array's bits for elements of another type."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"an array of {data.dtype} cannot hold the bits of {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        require_cpu(memory_info.name if memory_info else device_type)
        return cls(np.zeros(checked_shape(shape), dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        array = np.from_dlpack(data if hasattr(data, "__dlpack__") else _Capsule(data))  # type: ignore[arg-type]
        if not array.flags.c_contiguous:
            raise InvalidArgument("only a contiguous tensor can be shared")
        return cls.ortvalue_from_numpy(array)

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise InvalidArgument("this value is not a tensor")
        return self._value

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return self._type_name or tensor_type_name(self.numpy().dtype.name)

    def element_type(self) -> int:
        return NUMBERS[self.numpy().dtype.name]

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data if self.numpy().size else 0

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source, target = np.asarray(data), self.numpy()
        if source.dtype != target.dtype or source.size != target.size:
            raise InvalidArgument(
                f"a value of {target.size} {target.dtype} cannot take {source.size} {source.dtype}"
            )
        if not target.flags.writeable:
            raise InvalidArgument("this value's memory is read-only")
        np.copyto(target, source.reshape(target.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    # ONNX Runtime wraps a native object, which libraries reach in these ways.
    def _get_c_value(self) -> Self:
        return self

    _ortvalue = property(_get_c_value)


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    lengths = tuple(map(int, shape))
    if min(lengths, default=0) < 0:
        raise InvalidArgument(f"a tensor cannot have the shape {list(lengths)}")
    return lengths


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise InvalidArgument(f"cannot copy {len(src)} tensors to {len(dst)}")
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
