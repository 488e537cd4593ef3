"""ONNX Runtime's interface, so that a script switches by changing its import."""

import contextlib
import itertools
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Unpack

from . import _runtime
from ._compile import CompileOptions, Model, compile
from ._executable import Executable, load
from ._machine import Machine, run_options
from ._runtime import Error
from ._types import Port, Type
from ._values import ADT

# Each machine of a session has random numbers of its own. Any large odd step would do.
SEED_STEP = 0xD1342543DE82EF95
# A machine that a burst of calls left unused for this long is dropped, with its memory.
IDLE_SECONDS = 1.0


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Any attribute may be set. Only these two have an effect."""

    intra_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """ONNX Runtime's own settings mean nothing here."""


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


def _type_name(type: Type) -> str:
    if type.dtype:
        return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(type.dtype, type.dtype) })"
    container = {"OnnxSequence": "seq", "OnnxOptional": "optional"}.get(type.name or "")
    return f"{container}({_type_name(type.parts[0])})" if container else str(type)


def _describe(ports: Sequence[Port]) -> list[NodeArg]:
    return [NodeArg(name, _type_name(type), list(type.shape)) for name, type in ports]


def _from_onnx(value: Any, type: Type) -> Any:
    """A list stands for a sequence, and None for an empty optional."""
    if type.name == "OnnxOptional":
        if value is None:
            return ADT("OnnxNone")
        return ADT("OnnxSome", [_from_onnx(value, type.parts[0])])
    if type.name == "OnnxSequence" and isinstance(value, list | tuple):
        sequence = ADT("OnnxEmpty")
        for item in value:
            sequence = ADT("OnnxAppend", [sequence, _from_onnx(item, type.parts[0])])
        return sequence
    return value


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


class InferenceSession:
    """Compiles a model, or loads a .rvm file. Several threads may call `run` at once."""

    def __init__(
        self,
        path_or_bytes: Model | Executable,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        *,
        seed: int = 0,
        **options: Unpack[CompileOptions],
    ) -> None:
        settings = sess_options or SessionOptions()
        model = path_or_bytes
        if isinstance(model, str | os.PathLike) and os.fspath(model).lower().endswith(".rvm"):
            model = load(model)
        if not isinstance(model, Executable):
            options.setdefault("opt_level", min(int(settings.graph_optimization_level), 3))
            model = compile(model, **options)
        elif options:
            raise Error(f"the model is already compiled, so {', '.join(options)} cannot apply")
        self.executable = model
        self._threads = max(settings.intra_op_num_threads, 0)
        self._main = main = model._interface.function("main")
        self._positions = {port.name: i for i, port in enumerate(main.outputs)}
        self._result_is_output = [port.type for port in main.outputs] == [main.result]
        self._data_inputs = [port for port in main.inputs if port.type.kind == "data"]
        self._has_data_outputs = any(port.type.kind == "data" for port in main.outputs)
        self._seeds = itertools.count(seed + SEED_STEP, SEED_STEP)
        # The machine used last is on the right, with the time at which it became idle.
        self._idle = deque([(self._new_machine(seed), 0.0)])

    def _new_machine(self, seed: int) -> Machine:
        options = run_options(seed=seed)
        engine = _runtime.virtual_machine(self.executable._native, self._threads, [], options)
        return Machine(self.executable._interface, engine)

    def _put_back(self, machine: Machine) -> None:
        now = time.monotonic()
        with contextlib.suppress(IndexError):  # Another thread took the last one.
            while self._idle and now - self._idle[0][1] > IDLE_SECONDS:
                self._idle.popleft()
        self._idle.append((machine, now))

    def get_inputs(self) -> list[NodeArg]:
        return _describe(self._main.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _describe(self._main.outputs)

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs, or all of them."""
        for name in output_names or ():
            if name not in self._positions:
                raise Error(f"there is no output {name!r}; there are {', '.join(self._positions)}")
        feed = dict(input_feed)
        for name, type in self._data_inputs:
            if name in feed or type.name == "OnnxOptional":
                feed[name] = _from_onnx(feed.get(name), type)
        try:
            machine, _ = self._idle.pop()
        except IndexError:
            machine = self._new_machine(next(self._seeds) % 2**64)
        try:
            result = machine._call(self._main, (), feed)
        finally:
            self._put_back(machine)
        outputs = [result] if self._result_is_output else list(result)
        if self._has_data_outputs:
            outputs = list(map(_to_onnx, outputs, [port.type for port in self._main.outputs]))
        if output_names:
            return [outputs[self._positions[name]] for name in output_names]
        return outputs
