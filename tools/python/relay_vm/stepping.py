"""What the modules that `to_python` writes are made of."""

import base64
import functools
import inspect
import itertools
import json
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import ADT, Error, Reference, VirtualMachine, compile
from ._compile import _load
from ._listed_weights import checksum, constants_in
from ._runtime import MAX_DEPTH
from ._tensors import Array, bytes_of, numpy_dtype, to_tensor

__all__ = [
    "Kernel",
    "broadcast",
    "decode",
    "entry",
    "equal",
    "floor_div",
    "floor_mod",
    "less",
    "op",
    "random_key",
    "random_keys",
    "select",
    "show",
    "stream",
    "stream_controls",
    "tensor",
    "weights_in_file",
    "weights_in_model",
    "weights_left_out",
]

# Each compiled operator holds a machine and its memory.
KEPT_OPERATORS = 256


def tensor(values: Any, dtype: str) -> Array:
    return np.array(values, numpy_dtype(dtype))


def decode(dtype: str, shape: tuple[int, ...], data: str | Array) -> Array:
    """A tensor from its bytes, which may be in base 64."""
    raw = base64.b64decode(data) if isinstance(data, str) else data
    return np.frombuffer(raw, numpy_dtype(dtype)).reshape(shape)


def weights_in_file(path: str) -> list[Array]:
    with np.load(path) as archive:
        return list(archive.values())


def weights_in_model(path: str, options: Any, expected_checksum: int) -> list[Array]:
    arrays = list(constants_in(_load(path, **options).export()))
    if checksum(arrays) != expected_checksum:
        raise Error(f"the weights of {path} have changed since this module was written")
    return [bytes_of(array) for array in arrays]


def weights_left_out() -> list[Array]:
    raise Error("this module was written without its weights: give to_python a with_weights")


def show(label: str, value: object) -> tuple[()]:
    """Relay's `print`."""
    print(f"{label}: {value}" if label else value, file=sys.stderr)
    return ()


@functools.lru_cache(KEPT_OPERATORS)
def _compiled(text: str) -> tuple[VirtualMachine, threading.Lock]:
    return VirtualMachine(compile(text), threads=1), threading.Lock()


def _attribute(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_attribute, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"{value}f" if isinstance(value, float) else str(value)


def _operand(value: Any) -> Array:
    """Python's numbers get the types of Relay's literals."""
    if isinstance(value, np.ndarray):
        return value
    dtype = {bool: "bool", int: "int32", float: "float32"}.get(type(value))
    return to_tensor(value, dtype).numpy()


def _run(call: Callable[[list[str]], str], inputs: tuple[Any, ...], definitions: str = "") -> Any:
    arrays = [_operand(value) for value in inputs]
    names = [f"%x{i}" for i in range(len(arrays))]
    parameters = ", ".join(
        f"{name}: Tensor[({', '.join(map(str, array.shape))}), {array.dtype}]"
        for name, array in zip(names, arrays, strict=True)
    )
    machine, lock = _compiled(f"{definitions}def @main({parameters}) {{ {call(names)} }}")
    with lock:
        return machine.run(*arrays)


def op(name: str, /, *inputs: Any, **attributes: Any) -> Any:
    """Runs an operator, which is compiled once for each set of attributes and shapes."""
    settings = [f"{key}={_attribute(value)}" for key, value in attributes.items()]
    return _run(lambda names: f"{name}({', '.join(names + settings)})", inputs)


class Kernel:
    """A kernel of the program, called with its inputs and its sizes."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source

    def __call__(self, /, *inputs: Any, **sizes: int) -> Any:
        settings = "".join(f", {key}={size}" for key, size in sizes.items())

        def call(names: list[str]) -> str:
            fields = ", ".join(names) + "," * (len(names) == 1)
            return f"call_tir({self.name}, ({fields}){settings})"

        return _run(call, inputs, f"kernel {self.name}{self.source}\n")


def random_keys(seed: int) -> Iterator[int]:
    """The states from which a VM with this seed makes its keys: see vm/random_key.h."""
    step = 0x9E3779B97F4A7C15
    return itertools.count(seed + step, step)


_process_keys = random_keys(0)


def random_key(keys: Iterator[int] | None = None) -> Array:
    """The next key of a module's sequence, or else of the process's."""
    key = next(keys or _process_keys) % 2**64
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
    return tensor(key ^ key >> 31, "uint64")


class _Stream(functools.partial[Any]):
    controls: Any


def stream(step: Callable[..., Any], controls: Any) -> Callable[..., Any]:
    """`step`, carrying the functions that copy it, cut it back and give its length."""
    made = _Stream(step)
    made.controls = controls
    return made


def stream_controls(step: Callable[..., Any]) -> Any:
    if not isinstance(step, _Stream):
        raise Error("this function is not a stream")
    return step.controls


def _copied(value: Any, for_host: bool, done: dict[int, Any]) -> Any:
    """`value` with arrays of its own, so that the host and the program may each keep theirs."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, _HostFunction):
        return value if for_host else value.function
    if callable(value):
        return _HostFunction(value) if for_host else value
    if id(value) in done:
        return done[id(value)][1]
    if isinstance(value, Reference) and not for_host:
        done[id(value)] = value, value
        value.value = _copied(value.value, for_host, done)
    elif isinstance(value, tuple | ADT):
        fields = [_copied(field, for_host, done) for field in value]
        copy = (
            ADT(value.constructor, fields, value.tag) if isinstance(value, ADT) else tuple(fields)
        )
        done[id(value)] = value, copy  # Holding the value keeps its id from being reused.
        return copy
    return value


class _HostFunction:
    """One of the program's functions as the host calls it. It may recurse as deeply as the VM."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        # Calls between Python functions take no room on the C stack.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, MAX_DEPTH))
        try:
            return _copied(self.function(*_copied(arguments, False, {})), True, {})
        finally:
            sys.setrecursionlimit(limit)


def _convert(value: Any, declared: Any) -> Any:
    if declared is None:
        return value
    if isinstance(declared, list):
        if len(value) != len(declared):
            raise Error(f"it has {len(value)} fields")
        return tuple(map(_convert, value, declared))
    dtype, shape = declared
    array = to_tensor(value, dtype).numpy()
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype.name != dtype or not fits:
        raise Error(f"it is {(array.dtype.name, array.shape)}")
    return array


def entry(function: Callable[..., Any], *types: Any) -> Callable[..., Any]:
    """`function` for a host to call: it checks the inputs first.

    A type is a tensor's (dtype, shape), a list of a tuple's types, or None for any other.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*inputs: Any, **named: Any) -> Any:
        arguments = []
        given = signature.bind(*inputs, **named).arguments
        for (name, value), declared in zip(given.items(), types, strict=True):
            try:
                arguments.append(_convert(value, declared))
            except Error as error:
                raise Error(f"%{name} must be {declared}, but {error}") from None
        return _HostFunction(function)(*arguments)

    return call


# Arithmetic on sizes, as compiler/shape/dim.h defines it.


def floor_div(a: int, b: int) -> int:
    return a // b if b else 0


def floor_mod(a: int, b: int) -> int:
    return a % b if b else a


def less(a: int, b: int) -> int:
    return int(a < b)


def equal(a: int, b: int) -> int:
    return int(a == b)


def select(condition: int, then: int, otherwise: int) -> int:
    return then if condition else otherwise


def broadcast(a: int, b: int) -> int:
    return b if a == 1 else a
