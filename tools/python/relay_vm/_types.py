"""The types and signatures of a program."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from . import _runtime

Kind = Literal["tensor", "tuple", "data", "function", "reference"]


class Constructor(NamedTuple):
    name: str
    tag: int
    fields: tuple["Type", ...]


@dataclass(eq=False, repr=False)
class Type:
    """The type of a value that passes in or out. `str` writes it as Relay does."""

    kind: Kind
    dtype: str | None
    """Of a tensor."""
    shape: tuple[int | str | None, ...]
    """Of a tensor: for each axis its length, its name, or None."""
    name: str | None
    """Of a data type, without its arguments."""
    parts: tuple["Type", ...]
    """A tuple's fields, a data type's arguments, a function's parameters and result, or a
    reference's content."""
    _id: int
    _text: str
    constructors: dict[str, Constructor] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _outline(self) -> object:
        """Equal for types that differ only in lengths, which a run checks as it goes."""
        parts = tuple(part._outline for part in self.parts)
        return self.kind, self.dtype, len(self.shape), self.name, parts

    @cached_property
    def _only_tensors(self) -> bool:
        """Whether its values mean the same to every program."""
        return self.kind not in ("data", "function") and all(p._only_tensors for p in self.parts)

    @cached_property
    def _by_tag(self) -> dict[int, Constructor]:
        return {constructor.tag: constructor for constructor in self.constructors.values()}


class Port(NamedTuple):
    name: str
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Signature:
    """Of a function that can be called. Its outputs are the fields of a tuple, or the result."""

    name: str
    inputs: tuple[Port, ...]
    result: Type
    outputs: tuple[Port, ...]
    _index: int
    _text: str

    def __repr__(self) -> str:
        return f"@{self.name}{self._text}"


class Interface:
    """What a host sees of one executable, or of one interpreted module."""

    def __init__(self, native: _runtime.Interface) -> None:
        self.native = native
        types: list[Type] = []
        rows = native.types()
        for kind, text, name, shape, parts, _ in rows:
            kind_name = get_args(Kind)[kind]
            dtype = name if kind_name == "tensor" else None
            data_name = name if kind_name == "data" else None
            inner = tuple(types[part] for part in parts)
            types.append(Type(kind_name, dtype, tuple(shape), data_name, inner, len(types), text))
        for owner, row in zip(types, rows, strict=True):
            for name, tag, fields in row[-1]:
                owner.constructors[name] = Constructor(name, tag, tuple(types[i] for i in fields))

        def ports(pairs: list[tuple[str, int]]) -> tuple[Port, ...]:
            return tuple(Port(name, types[i]) for name, i in pairs)

        self.types = types
        self.functions = {
            name: Signature(name, ports(inputs), types[result], ports(outputs), index, text)
            for index, name, inputs, result, outputs, text in native.functions()
        }

    def function(self, name: str) -> Signature:
        name = name.removeprefix("@")
        if name not in self.functions:
            names = ", ".join(f"@{known}" for known in self.functions) or "none"
            raise _runtime.Error(f"there is no function @{name}\n  the model has: {names}")
        return self.functions[name]
