import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._devices import OrtDevice, require_cpu
from ._element_types import dtype_of
from ._errors import Fail, InvalidArgument
from ._options import RunOptions
from ._values import OrtValue, checked_shape

if TYPE_CHECKING:
    from ._session import InferenceSession


def _at_address(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    dtype, lengths = dtype_of(element_type), checked_shape(shape)
    if not (size := math.prod(lengths) * dtype.itemsize):
        return OrtValue(np.empty(lengths, dtype))
    if address <= 0:
        raise InvalidArgument(f"a buffer cannot be at the address {address}")
    return OrtValue(np.asarray(_Memory(address, size)).view(dtype).reshape(lengths))


class _Memory:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (int(address), False),
        }


class IOBinding:
    """The inputs and outputs of runs. Inputs are read where they are, and results are copied to bound buffers.

    Memory that is bound by its address must outlive the runs.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        # None where the run makes the tensor.
        self._buffers: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._session._check_input_name(name)
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _at_address(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument(f"the buffer for {name!r} needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, _at_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return [self._results.get(name) or OrtValue(None) for name in self._buffers]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            value.numpy().copy() if value.is_tensor() else value._value
            for value in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """The CPU has nothing to wait for."""

    @property
    def _iobinding(self) -> Self:
        return self

    def _run(self, options: RunOptions | None) -> None:
        if not self._buffers:
            raise Fail("no output is bound")
        values = self._session.run_with_ort_values(list(self._buffers), self._inputs, options)
        results = dict(zip(self._buffers, values, strict=True))
        # All are checked first, so that a failed run writes to no buffer.
        buffers = {name: buffer for name, buffer in self._buffers.items() if buffer is not None}
        for name, buffer in buffers.items():
            made, room = results[name].numpy(), buffer.numpy()
            is_single = made.size == room.size == 1
            if made.dtype != room.dtype or not (is_single or made.shape == room.shape):
                raise InvalidArgument(
                    f"the output {name!r} is {made.dtype} of shape {list(made.shape)}, "
                    f"but its buffer is {room.dtype} of shape {list(room.shape)}"
                )
        for name, buffer in buffers.items():
            buffer.update_inplace(results[name])
        self._results = results | buffers
