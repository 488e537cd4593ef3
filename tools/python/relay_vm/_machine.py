from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, TypedDict, Unpack

from . import _runtime
from ._executable import Executable
from ._runtime import Error
from ._types import Interface, Signature
from ._values import Boundary, Closure


class Limits(TypedDict, total=False):
    """For each run; a timeout or a memory limit of 0 means none. The seed starts one sequence of
    random numbers, which goes on from run to run."""

    timeout: float
    max_memory: int
    max_depth: int
    seed: int


def run_options(
    *,
    timeout: float = 0,
    max_memory: int = 0,
    max_depth: int = _runtime.MAX_DEPTH,
    seed: int = 0,
    check_finite: bool = False,
) -> _runtime.RunOptions:
    if not (timeout >= 0 and max_memory >= 0 and seed >= 0 and max_depth >= 1):
        raise Error("timeout, max_memory and seed must be 0 or more, and max_depth at least 1")
    if max(max_memory, seed) >= 2**64 or max_depth >= 2**63:
        raise Error("max_memory, max_depth and seed must fit in 64 bits")
    return _runtime.RunOptions(max_depth, max_memory, timeout, seed, bool(check_finite))


def _in_order(
    function: Signature, names: list[str], inputs: Sequence[Any], named: dict[str, Any]
) -> list[Any]:
    rest = names[len(inputs) :]
    if len(inputs) + len(named) == len(names):
        try:
            return [*inputs, *[named[name] for name in rest]]
        except KeyError:
            pass
    if len(inputs) > len(names):
        problem = f"takes {len(names)} input{'s' * (len(names) != 1)}, but got {len(inputs)}"
    elif extra := [name for name in named if name not in rest]:
        problem = f"got %{extra[0]} twice" if extra[0] in names else f"has no input %{extra[0]}"
    else:
        problem = "needs a value for " + ", ".join(f"%{name}" for name in rest if name not in named)
    raise Error(f"@{function.name} {problem}\n  its signature is {function._text}")


class Machine:
    """What the VM and the interpreter share. One thread uses it at a time."""

    def __init__(self, interface: Interface, engine: _runtime.Engine) -> None:
        self._interface = interface
        self._engine = engine
        self._boundary = Boundary(interface, engine)

    @property
    def functions(self) -> Mapping[str, Signature]:
        """The functions that can be called, by name."""
        return MappingProxyType(self._interface.functions)

    def run(self, /, *inputs: Any, **named: Any) -> Any:
        """Calls @main, with inputs by position or by name."""
        interface = self._interface
        main = interface.functions.get("main") or interface.function("main")
        return self._call(main, inputs, named)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        """Another function, to be called as `run` is."""
        return partial(self._call_with, self._interface.function(name))

    def start(self, /, *state: Any, **named: Any) -> "Stream":
        """A new stream of a model that was compiled with `state`: from zeros, or from the given state."""
        if "start_from" not in self.functions:
            raise Error("the model has no streams: compile it with a state")
        return Stream(self, self["start_from" if state or named else "start"](*state, **named))

    def cancel(self) -> None:
        """From any thread, makes the run in progress raise Cancelled."""
        self._engine.cancel()

    def _call_with(self, function: Signature, /, *inputs: Any, **named: Any) -> Any:
        return self._call(function, inputs, named)

    def _call(self, function: Signature, inputs: Sequence[Any], named: dict[str, Any]) -> Any:
        if named or len(inputs) != len(function.inputs):
            inputs = _in_order(function, [port.name for port in function.inputs], inputs, named)
        handles = self._boundary.pack("@" + function.name, function.inputs, inputs)
        return self._boundary.unpack(self._engine.call(function._index, handles), function.result)


class Stream:
    """Calls @main, and keeps its state for the next call. A call that fails leaves the state as it was."""

    def __init__(self, machine: Machine, closure: Closure) -> None:
        self._machine = machine
        self.closure = closure

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Takes the inputs that are not state, by position or by name, and gives the other outputs."""
        if not named:
            return self.closure(*inputs)
        functions = self._machine.functions
        state = {port.name for port in functions["start_from"].inputs}
        main = self._machine._interface.function("main")
        names = [port.name for port in main.inputs if port.name not in state]
        return self.closure(*_in_order(main, names, inputs, named))

    @property
    def length(self) -> int:
        """How far the state has grown; 0 if no part of it grows."""
        return int(self._machine["stream_length"](self.closure))

    def copy(self) -> "Stream":
        """A stream that goes on from here by itself."""
        return Stream(self._machine, self._machine["copy_stream"](self.closure))

    def cut(self, length: int) -> None:
        """Goes back to an earlier length."""
        self._machine["cut_stream"](self.closure, length)


class VirtualMachine(Machine):
    """Runs an executable. `threads` counts the caller; 0 means one for each of `cpus`, or for each
    CPU available. With `check_finite`, a run fails where it first makes a NaN or an infinity."""

    def __init__(
        self,
        executable: Executable,
        threads: int = 0,
        *,
        cpus: Sequence[int] = (),
        check_finite: bool = False,
        **limits: Unpack[Limits],
    ) -> None:
        if not isinstance(executable, Executable):
            raise TypeError("expected an Executable, from relay_vm.compile or relay_vm.load")
        if threads < 0:
            raise Error(f"threads must be 0 or more, not {threads}")
        options = run_options(**limits, check_finite=check_finite)
        engine = _runtime.virtual_machine(executable._native, threads, list(cpus), options)
        super().__init__(executable._interface, engine)
        self.executable = executable

    @property
    def threads(self) -> int:
        return self._engine.threads()


class Interpreter(Machine):
    """The reference interpreter, from `relay_vm.interpreter`."""
