import json
import math
import os
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from . import _runtime
from ._runtime import Error
from ._tensors import Params, StrPath, named_tensors
from ._types import Interface, Port
from ._values import Boundary

# Waits are cut into pieces, between which Python notices Ctrl-C.
WAIT_SECONDS = 0.05


class StageStatistics(NamedTuple):
    module: str
    threads: int
    items: int
    busy_seconds: float


def _ports(rows: list[tuple[str, "_runtime.Executable", int]]) -> list[tuple[Port, Boundary]]:
    boundaries = [Boundary(Interface(row[1].interface())) for row in rows]
    return [
        (Port(name, boundary.interface.types[type_id]), boundary)
        for (name, _, type_id), boundary in zip(rows, boundaries, strict=True)
    ]


class Pipeline:
    """Runs several executables as a graph, each on its own threads, on a stream of items.

    `config` is a JSON file, or a dict of the same form whose paths start from the working folder.
    """

    def __init__(self, config: StrPath | Mapping[str, Any]) -> None:
        if not hasattr(_runtime, "Pipeline"):
            raise Error("this package was built without the pipeline executor")
        if isinstance(config, Mapping):
            self._native = _runtime.Pipeline.parse(json.dumps(dict(config), default=os.fspath))
        else:
            self._native = _runtime.Pipeline.load(os.fsencode(config))
        self._inputs = _ports(self._native.inputs())
        self._outputs = _ports(self._native.outputs())
        self._feeding = threading.RLock()
        self._collecting = threading.RLock()
        self._submitted = 0
        self._collected = 0

    @property
    def inputs(self) -> list[Port]:
        return [port for port, _ in self._inputs]

    @property
    def outputs(self) -> list[Port]:
        return [port for port, _ in self._outputs]

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    def set_input(self, name: str, value: Any) -> None:
        """Sets an input for the items from now on. It is copied, so its buffer may be reused."""
        port, boundary = self._inputs[self._native.input_index(name)]
        with self._holding(self._feeding):
            self._native.set_input(name, boundary.pack("the pipeline", [port], [value])[0])

    def get_input(self, name: str) -> Any:
        """The value last set, or None."""
        port, boundary = self._inputs[self._native.input_index(name)]
        with self._holding(self._feeding):
            handle = self._native.get_input(name)
        return None if handle is None else boundary.unpack(handle, port.type)

    def set_params(self, group: str, params: Params) -> None:
        """Sets a parameter group for the items from now on, from a file or from tensors by name."""
        with self._holding(self._feeding):
            self._native.set_params(group, dict(named_tensors(params)))

    def run(self, /, **inputs: Any) -> int:
        """Sets any inputs given, submits an item and returns its number. A full queue waits."""
        with self._holding(self._feeding):
            for name, value in inputs.items():
                self.set_input(name, value)
            while not self._native.wait_for_room(WAIT_SECONDS):
                pass
            item = self._native.run()
            self._submitted = item + 1
            return item

    def get_output(self) -> list[Any] | None:
        """Waits for the oldest uncollected item, and returns its outputs or raises its Error.

        Returns None, at once, if every item has been collected.
        """
        with self._holding(self._collecting):
            while not self._native.wait_for_output(0):
                if self._collected >= self._submitted:
                    return None
                self._native.wait_for_output(WAIT_SECONDS)
            self._collected += 1
            handles = self._native.get_output()
        assert handles is not None
        pairs = zip(self._outputs, handles, strict=True)
        return [boundary.unpack(handle, port.type) for (port, boundary), handle in pairs]

    def wait(self, timeout: float = math.inf) -> bool:
        """Whether a result is ready in time, even of an item that is not yet submitted.

        False at once when the pipeline is stopped and every result has been collected.
        """
        deadline = time.monotonic() + timeout
        while True:
            start = time.monotonic()
            seconds = max(0, min(WAIT_SECONDS, deadline - start))
            if self._native.wait_for_output(seconds):
                return True
            # Only a stopped pipeline gives up early.
            if seconds < WAIT_SECONDS or time.monotonic() - start < seconds:
                return False

    def stop(self, drain: float = math.inf) -> None:
        """Lets the submitted items finish for up to `drain` seconds, and cancels the rest."""
        self._native.stop(drain)

    def statistics(self) -> list[StageStatistics]:
        return [StageStatistics(*row) for row in self._native.statistics()]

    def _holding(self, lock: "threading.RLock") -> "threading.RLock":
        # In a child of fork, a thread of the parent may hold the lock for ever.
        self._native.check_process()
        return lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if not self._native.is_inherited():
            self.stop(0 if error_type else math.inf)
