"""Runs an executable on ONNX's kinds of value, for any number of threads at once."""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _runtime
from .._executable import Executable
from .._machine import run_options
from .._runtime import Cancelled, Error, Handle, VMEngine
from .._tensors import numpy_dtype
from .._types import Type
from .._values import ADT, Boundary
from ._errors import InvalidArgument, RunFailed, Terminated
from ._options import RunOptions
from ._profile import Profile
from ._values import OrtValue

# Each machine of a session has random numbers of its own. Any large odd step would do.
SEED_STEP = 0xD1342543DE82EF95
# A machine that a burst of calls left unused for this long is dropped, with its memory.
IDLE_SECONDS = 1.0


def _from_onnx(value: Any, type: Type) -> Any:
    """A list stands for a sequence or a tensor, and None for an empty optional."""
    if isinstance(value, OrtValue):
        value = value._value
    if type.name == "OnnxOptional":
        if value is None:
            return ADT("OnnxNone")
        return ADT("OnnxSome", [_from_onnx(value, type.parts[0])])
    if type.name == "OnnxSequence" and isinstance(value, list | tuple):
        sequence = ADT("OnnxEmpty")
        for item in value:
            sequence = ADT("OnnxAppend", [sequence, _from_onnx(item, type.parts[0])])
        return sequence
    if type.dtype and isinstance(value, list):
        # ONNX Runtime converts as NumPy does. What that refuses goes on, to be refused by name.
        with contextlib.suppress(OverflowError, TypeError, ValueError):
            return np.array(value, numpy_dtype(type.dtype))
    return value


def rank_of(value: Any, type_name: str) -> int:
    """Of a tensor, or of those in a sequence. Any rank would do for an empty one."""
    if isinstance(value, OrtValue):
        value = value._value
    if "seq(" in type_name and isinstance(value, list | tuple):
        return rank_of(value[0], type_name.partition("seq(")[2]) if value else 1
    try:
        return int(np.ndim(value))
    except ValueError:  # It is ragged, and the run will say so.
        return 1


def _to_onnx(value: Any, type: Type) -> Any:
    if type.name == "OnnxOptional":
        return _to_onnx(value[0], type.parts[0]) if value.fields else None
    if type.name == "OnnxSequence":
        items = []
        while value.fields:
            value, item = value
            items.append(_to_onnx(item, type.parts[0]))
        return items[::-1]
    return value


def _failure(error: Error) -> Error:
    if isinstance(error, Cancelled):
        return Terminated(str(error))
    return (InvalidArgument if str(error).startswith("@main expects") else RunFailed)(str(error))


class Program:
    def __init__(self, executable: Executable, threads: int, seed: int) -> None:
        self.executable = executable
        self.main = main = executable._interface.function("main")
        self.input_names = {port.name for port in main.inputs}
        self._threads = threads
        # With each input, the class of value that needs no conversion.
        self._inputs = [
            (name, type, np.ndarray if type.dtype else None) for name, type in main.inputs
        ]
        self._positions = {port.name: i for i, port in enumerate(main.outputs)}
        self._output_types = [port.type for port in main.outputs]
        self._result_is_output = self._output_types == [main.result]
        self._has_data_outputs = any(type.kind == "data" for type in self._output_types)
        self._seeds = itertools.count(seed + SEED_STEP, SEED_STEP)
        # The machine used last is on the right, with the time at which it became idle.
        self._idle = deque([(*self._new_machine(seed), 0.0)])

    def _new_machine(self, seed: int) -> tuple[VMEngine, Boundary]:
        engine = _runtime.virtual_machine(
            self.executable._native, self._threads, [], run_options(seed=seed)
        )
        return engine, Boundary(self.executable._interface, engine)

    def _put_back(self, engine: VMEngine, boundary: Boundary) -> None:
        now = time.monotonic()
        try:
            while self._idle and now - self._idle[0][2] > IDLE_SECONDS:
                self._idle.popleft()
        except IndexError:  # Another thread took the last one.
            pass
        self._idle.append((engine, boundary, now))

    def _call_with_profile(
        self, engine: VMEngine, handles: list[Handle], profile: Profile
    ) -> Handle:
        start = profile.now()
        engine.start_tracing()
        try:
            return engine.call(self.main._index, handles)
        finally:
            profile.add_run(start, engine.stop_tracing())

    def run(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        profile: Profile | None,
    ) -> list[Any]:
        """`feed` must have each of `input_names`."""
        for name in output_names or ():
            if name not in self._positions:
                raise InvalidArgument(
                    f"there is no output {name!r}; there are {', '.join(self._positions)}"
                )
        if options is not None and not isinstance(options, RunOptions):
            raise InvalidArgument(
                f"expected relay_vm.onnxruntime's RunOptions, not {type(options)}"
            )
        values = [
            value if type(value := feed[name]) is ready else _from_onnx(value, wanted)
            for name, wanted, ready in self._inputs
        ]
        try:
            engine, boundary, _ = self._idle.pop()
        except IndexError:
            engine, boundary = self._new_machine(next(self._seeds) % 2**64)
        try:
            if options is not None:
                options._running.add(engine)
                if options._terminate:
                    raise Cancelled("the run was cancelled, since its options have terminate set")
            handles = boundary.pack("@main", self.main.inputs, values)
            if profile is None:
                handle = engine.call(self.main._index, handles)
            else:
                handle = self._call_with_profile(engine, handles, profile)
            result = boundary.unpack(handle, self.main.result)
        except Error as error:
            raise _failure(error) from None
        finally:
            try:
                if options is not None:
                    options._running.remove(engine)
                self._put_back(engine, boundary)
            except KeyError:  # `terminate` has taken the engine, and cancels it for good.
                pass
        outputs = [result] if self._result_is_output else list(result)
        if self._has_data_outputs:
            outputs = list(map(_to_onnx, outputs, self._output_types))
        if output_names:
            return [outputs[self._positions[name]] for name in output_names]
        return outputs
