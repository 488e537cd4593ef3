"""Values other than tensors, and their way in and out of the runtime."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import _runtime
from ._runtime import Error, Handle
from ._tensors import to_tensor
from ._types import Interface, Port, Type

T = TypeVar("T")
# A recursive function that yields its calls, so that no length of a list overflows the stack.
Steps: TypeAlias = Generator[Any, Any, T]
SHOWN_DEPTH = 20


def _finish(steps: Steps[T]) -> T:
    stack = [steps]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result  # type: ignore[no-any-return]


class ADT(Sequence[Any]):
    """A constructor's value: `ADT("Cons", [1, ADT("Nil")])`, which is also how it is matched."""

    __slots__ = ("_constructor", "_fields", "_tag")
    __match_args__ = ("constructor", "fields")

    def __init__(
        self, constructor: str, fields: Iterable[Any] = (), tag: int | None = None
    ) -> None:
        self._constructor = constructor
        self._fields = tuple(fields)
        self._tag = tag

    @property
    def constructor(self) -> str:
        return self._constructor

    @property
    def fields(self) -> tuple[Any, ...]:
        return self._fields

    @property
    def tag(self) -> int | None:
        """The constructor's number in the program that made the value. Only the name passes in."""
        return self._tag

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: Any) -> Any:
        return self._fields[index]

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle and deepcopy recurse on nesting, and a list nests as deep as it is long.
        nodes: list[_Node] = []
        _finish(_flatten(self, nodes, {}))
        return _unflatten, (nodes,)

    def __repr__(self) -> str:
        return self._show(SHOWN_DEPTH)

    def _show(self, depth: int) -> str:
        if not self._fields:
            return f"ADT({self._constructor!r})"
        if depth == 0:
            return "..."
        fields = (f._show(depth - 1) if isinstance(f, ADT) else repr(f) for f in self._fields)
        return f"ADT({self._constructor!r}, [{', '.join(fields)}])"


# A constructor, or None for a tuple; a tag; the fields; and which fields are numbers of earlier nodes.
_Node: TypeAlias = tuple[str | None, int | None, list[Any], list[int]]


def _flatten(
    value: ADT | tuple[Any, ...], nodes: list[_Node], numbers: dict[int, int]
) -> Steps[int]:
    """Lists the value after its parts, each once, and gives its number."""
    if id(value) not in numbers:
        fields = list(value.fields if isinstance(value, ADT) else value)
        nested = [i for i, field in enumerate(fields) if type(field) in (ADT, tuple)]
        for i in nested:
            fields[i] = yield _flatten(fields[i], nodes, numbers)
        numbers[id(value)] = len(nodes)
        name, tag = (value.constructor, value.tag) if isinstance(value, ADT) else (None, None)
        nodes.append((name, tag, fields, nested))
    return numbers[id(value)]


def _unflatten(nodes: list[_Node]) -> Any:
    values: list[Any] = []
    for constructor, tag, stored, nested in nodes:
        fields = list(stored)
        for i in nested:
            fields[i] = values[fields[i]]
        values.append(tuple(fields) if constructor is None else ADT(constructor, fields, tag))
    return values[-1]


class Closure:
    """A function that a run returned. It is called on the machine that made it."""

    def __init__(self, handle: Handle, type: Type, boundary: "Boundary") -> None:
        self.type = type
        self._handle = handle
        self._boundary = boundary

    def __call__(self, *arguments: Any) -> Any:
        *parameters, result = self.type.parts
        if len(arguments) != len(parameters):
            raise Error(f"the closure is {self.type}, but got {len(arguments)} inputs")
        ports = [Port(f"p{i}", type) for i, type in enumerate(parameters)]
        boundary = self._boundary
        assert boundary.engine is not None
        handles = boundary.pack("the closure", ports, arguments)
        returned = boundary.engine.call_closure(self._handle, self.type._id, handles)
        return boundary.unpack(returned, result)

    def __repr__(self) -> str:
        return f"<Closure {self.type}>"


class Reference:
    """A mutable cell. Once it has passed in or out of a run, Python and the program share it."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._cell: _Cell | None = None

    @property
    def value(self) -> Any:
        cell = self._cell
        return cell.boundary.unpack(cell.handle.read(), cell.content) if cell else self._value

    @value.setter
    def value(self, value: Any) -> None:
        if (cell := self._cell) is None:
            self._value = value
            return
        [handle] = cell.boundary.pack("the reference", [Port("value", cell.content)], [value])
        cell.boundary.interface.native.check_content(cell.content._id, handle)
        cell.handle.write(handle)

    def __eq__(self, other: object) -> bool:
        """Whether the two are one cell."""
        if isinstance(other, Reference) and self._cell and other._cell:
            return self._cell.handle.address() == other._cell.handle.address()
        return self is other

    def __repr__(self) -> str:
        return f"<Reference to {self._cell.content}>" if self._cell else "<Reference>"


@dataclass(frozen=True)
class _Cell:
    handle: Handle
    content: Type
    boundary: "Boundary"


@dataclass(frozen=True, slots=True)
class Boundary:
    """Converts values by the types of one program."""

    interface: Interface
    engine: _runtime.Engine | None = None

    def pack(self, callee: str, ports: Sequence[Port], values: Sequence[Any]) -> list[Handle]:
        """The runtime goes on to check the element types and shapes."""
        handles = []
        packer = None
        for (name, wanted), value in zip(ports, values, strict=True):
            handle = _runtime.tensor(value) if type(value) is np.ndarray else None
            if handle is None:
                packer = packer or _Packer(self)
                try:
                    handle = _finish(packer.pack(value, wanted))
                except Error as error:
                    raise Error(f"{callee} expects %{name} to be {wanted}, but {error}") from None
            handles.append(handle)
        if packer:
            for reference, cell in packer.cells.values():
                reference._value, reference._cell = None, cell
        return handles

    def host_function(self, function: Callable[..., Any], type: Type) -> Handle:
        *parameters, result = type.parts

        def call(arguments: list[Handle]) -> Handle:
            returned = function(*map(self.unpack, arguments, parameters))
            is_ignored = result.kind == "tuple" and not result.parts
            ports = [Port("result", result)]
            return self.pack("the program", ports, [() if is_ignored else returned])[0]

        return _runtime.host_function(self.interface.native, type._id, call)

    def unpack(self, handle: Handle, type: Type) -> Any:
        if type.kind == "tensor":
            return handle.numpy()
        if type.kind == "tuple" and type._only_tensors:
            return tuple(map(self.unpack, handle.fields(), type.parts))
        return _finish(self._unpack(handle, type, {}))

    def _unpack(self, handle: Handle, type: Type, done: dict[tuple[int, Type], Any]) -> Steps[Any]:
        if type.kind == "function":
            return Closure(handle, type, self)
        if type.kind == "reference":
            reference = Reference(None)
            reference._cell = _Cell(handle, type.parts[0], self)
            return reference
        key = handle.address(), type
        if key not in done:
            constructor = type._by_tag[handle.tag()] if type.kind == "data" else None
            parts = constructor.fields if constructor else type.parts
            fields = []
            for field, part in zip(handle.fields(), parts, strict=True):
                if part.kind == "tensor":
                    fields.append(field.numpy())
                else:
                    fields.append((yield self._unpack(field, part, done)))
            done[key] = (
                ADT(constructor.name, fields, constructor.tag) if constructor else tuple(fields)
            )
        return done[key]


class _Packer:
    """Converts the inputs of one call. Shared parts stay shared."""

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary
        self.done: dict[tuple[int, Type], Handle | None] = {}
        # New references join their cells only once every input is converted.
        self.cells: dict[int, tuple[Reference, _Cell]] = {}

    def pack(self, value: Any, wanted: Type) -> Steps[Handle]:
        match wanted.kind, value:
            case "tensor", _:
                return to_tensor(value, wanted.dtype)
            case "tuple", tuple() | list():
                return (yield from self.pack_fields(value, wanted, 0, wanted.parts))
            case "data", ADT(name):
                if name not in wanted.constructors:
                    known = ", ".join(wanted.constructors)
                    raise Error(f"{wanted} has no constructor {name!r}; it has {known}")
                _, tag, parts = wanted.constructors[name]
                return (yield from self.pack_fields(value, wanted, tag, parts))
            case "function", Closure():
                self.check_origin("closure", value._boundary, value.type, wanted)
                return value._handle
            case "function", _ if callable(value):
                return self.boundary.host_function(value, wanted)
            case "reference", Reference():
                return (yield from self.pack_reference(value, wanted.parts[0]))
        raise Error(f"it has a value of type {type(value).__name__} in place of {wanted}")

    def pack_fields(
        self, value: Sequence[Any], wanted: Type, tag: int, parts: Sequence[Type]
    ) -> Steps[Handle]:
        key = id(value), wanted
        if key in self.done:
            if (known := self.done[key]) is None:
                raise Error("it holds itself")
            return known
        if len(value) != len(parts):
            what = value.constructor if isinstance(value, ADT) else wanted
            raise Error(f"it gives {len(value)} fields to {what}, which has {len(parts)}")
        self.done[key] = None
        fields = []
        for field, part in zip(value, parts, strict=True):
            fields.append((yield self.pack(field, part)))
        handle = self.done[key] = _runtime.adt(tag, fields)
        return handle

    def pack_reference(self, reference: Reference, content: Type) -> Steps[Handle]:
        cell = self.cells[id(reference)][1] if id(reference) in self.cells else reference._cell
        if cell:
            self.check_origin("reference", cell.boundary, cell.content, content)
            return cell.handle
        handle = _runtime.empty_reference()
        self.cells[id(reference)] = reference, _Cell(handle, content, self.boundary)
        handle.write((yield self.pack(reference._value, content)))
        return handle

    def check_origin(self, what: str, origin: Boundary, given: Type, wanted: Type) -> None:
        if origin.interface is not self.boundary.interface and not given._only_tensors:
            raise Error(f"it holds a {what} from another executable")
        if given._outline != wanted._outline:
            raise Error(f"it holds a {what} of {given} in place of {wanted}")
