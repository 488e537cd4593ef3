"""Writes a typed module, as native/export_module.cpp describes it, as Python.

Every value is assigned once, and there are no loops, so Python's closures capture as Relay's do.
"""

import keyword
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import stepping
from ._listed_weights import ListedWeights
from ._runtime import Error
from ._tensors import Array

CLASSES = ["ADT", "Error", "Reference"]
RESERVED = {
    *keyword.kwlist,
    *CLASSES,
    *stepping.__all__,
    "float",
    "int",
    "max",
    "min",
    "str",
    "_weights",
}
MAX_LISTED_ELEMENTS = 64
# Python refuses 100 levels of indentation.
MAX_INDENT = 98


class Names:
    """Hands out distinct identifiers. None starts with an underscore, unless the prefix does."""

    def __init__(self) -> None:
        self.taken = set(RESERVED)
        self.counts: Counter[str] = Counter()

    def take(self, wanted: str, fallback: str, prefix: str = "") -> str:
        plain = re.sub(r"\W", "_", wanted, flags=re.ASCII).lstrip("_")
        if not plain or plain.isdigit():
            stem, name = prefix + fallback, ""
        else:
            name = prefix + (fallback + plain if plain[0].isdigit() else plain)
            stem = name + "_"
        while not name or name in self.taken:
            name = f"{stem}{self.counts[stem]}"
            self.counts[stem] += 1
        self.taken.add(name)
        return name


def tuple_text(items: Iterable[str]) -> str:
    fields = list(items)
    return f"({', '.join(fields)}{',' * (len(fields) == 1)})"


def literal(array: Array) -> str | None:
    """None if the tensor is large, or if numbers would not keep its shape or its bits."""
    if not 0 < array.size <= MAX_LISTED_ELEMENTS or not np.isfinite(array).all():
        return None
    return f"tensor({array.tolist()!r}, {array.dtype.name!r})"


class ModuleWriter:
    def __init__(self, functions: list[Any], seed: int, weights: ListedWeights) -> None:
        self.seed = seed
        self.weights = weights
        self.names = Names()
        self.bodies = [self.names.take(function[0], "f", "_") for function in functions]
        self.definitions = [f"_weights = {weights.source}"] if weights.source else []
        self.defined: dict[object, str] = {}

    def define(self, key: object, name: str, text: str) -> str:
        if key not in self.defined:
            self.defined[key] = self.names.take(name, "constant", "_")
            self.definitions.append(f"{self.defined[key]} = {text}")
        return self.defined[key]


class FunctionWriter:
    def __init__(self, module: ModuleWriter, values: list[str], sizes: dict[str, str]) -> None:
        self.module = module
        self.source_names = values
        self.names = Names()
        self.values: dict[int, str] = {}
        self.source_sizes = sizes
        self.sizes: dict[str, str] = {}
        self.lines: list[str] = []
        self.depth = 0

    def value(self, value: int) -> str:
        if value not in self.values:
            self.values[value] = self.names.take(self.source_names[value], "v")
        return self.values[value]

    def symbol(self, key: str) -> str:
        if key not in self.sizes:
            self.sizes[key] = self.names.take(self.source_sizes[key], "d")
        return self.sizes[key]

    def expression(self, item: Any) -> str:
        """Of a size or an attribute."""
        match item:
            case tuple(("size", text)):
                return re.sub(r"\{(\w+)\}", lambda found: self.symbol(found[1]), text)
            case list():
                return f"[{', '.join(map(self.expression, item))}]"
            case float() if not math.isfinite(item):
                return f"float('{item}')"
        return repr(item)

    def call(self, callee: str, arguments: list[str], named: dict[str, Any] | None = None) -> str:
        keywords = [
            f"**{{{key!r}: {self.expression(item)}}}"
            if keyword.iskeyword(key) or not key.isidentifier()
            else f"{key}={self.expression(item)}"
            for key, item in (named or {}).items()
        ]
        return f"{callee}({', '.join(arguments + keywords)})"

    def failure(self, pieces: list[Any]) -> str:
        parts = (repr(p) if isinstance(p, str) else f"str({self.expression(p)})" for p in pieces)
        return f"raise Error({' + '.join(parts)})"

    def pattern(self, pattern: Any) -> str:
        if pattern is None or isinstance(pattern, int):
            return "_" if pattern is None else self.value(pattern)
        constructor, fields = pattern
        inner = [self.pattern(field) for field in fields]
        if constructor is None:
            return tuple_text(inner)
        return f"ADT({constructor!r}, [{', '.join(inner)}])" if inner else f"ADT({constructor!r})"

    def write(self, line: str, place: str = "") -> None:
        # A place is a name from the model, which must not end the comment.
        comment = f"  # {ascii(place.rpartition('/')[2])[1:-1]}" if place else ""
        self.lines.append("    " * self.depth + line + comment)

    @contextmanager
    def nested(self, head: str, place: str = "") -> Iterator[None]:
        if self.depth == MAX_INDENT:
            raise Error(f"{place}: Python cannot nest more than {MAX_INDENT} blocks")
        self.write(head, place)
        self.depth += 1
        yield
        self.depth -= 1

    def function(self, name: str, parameters: list[int], body: Any, place: str = "") -> None:
        with self.nested(f"def {self.call(name, [self.value(p) for p in parameters])}:", place):
            self.block(body, "return ")

    def block(self, block: Any, target: str) -> None:
        """`target` is "return " or an assignment, and gets the block's result."""
        bindings, result = block
        for binding in bindings:
            is_last = binding is bindings[-1] and binding[0] == result
            if is_last and binding[2][0] not in ("constant", "lambda"):
                self.statement(binding, target)
                return
            self.statement(binding, None)
        self.write(target + self.value(result))

    def statement(self, binding: Any, target: str | None) -> None:
        result, argument_ids, node, place = binding
        arguments = [self.value(argument) for argument in argument_ids]

        def assignment() -> str:
            return target or f"{self.value(result)} = "

        match node:
            case "constant", handle:
                self.constant(result, handle.address(), handle.numpy())
            case "lambda", parameters, body:
                self.function(self.value(result), parameters, body, place)
            case "if", then, otherwise:
                with self.nested(f"if {arguments[0]}:", place):
                    self.block(then, assignment())
                if target == "return ":
                    self.block(otherwise, target)
                else:
                    with self.nested("else:", place):
                        self.block(otherwise, assignment())
            case "match", clauses, complete:
                with self.nested(f"match {arguments[0]}:", place):
                    self.clauses(clauses, complete, assignment(), place)
            case ("ref_write",):
                self.write(f"{arguments[0]}.value = {arguments[1]}", place)
                self.write(assignment() + "()")
            case "axis", symbol, axis:
                self.write(f"{self.expression(symbol)} = {arguments[0]}.shape[{axis}]")
            case "integer", symbol:
                self.write(f"{self.expression(symbol)} = int({arguments[0]})")
            case "check", condition, message:
                with self.nested(f"if not ({self.expression(condition)}):", place):
                    self.write(self.failure(message))
            case "fail", message:
                self.write(self.failure(message), place)
            case _:
                self.write(assignment() + self.computation(node, arguments), place)

    def constant(self, value: int, address: int, array: Array) -> None:
        text = literal(array)
        if text is None:
            encoded = (
                f"decode({array.dtype.name!r}, {array.shape}, {self.module.weights.data(array)})"
            )
            self.values[value] = self.module.define(address, self.source_names[value], encoded)
        elif array.ndim == 0:
            self.values[value] = text
        else:
            self.write(f"{self.value(value)} = {text}")

    def clauses(self, clauses: list[Any], complete: bool, target: str, place: str) -> None:
        for pattern, body in clauses:
            with self.nested(f"case {self.pattern(pattern)}:"):
                self.block(body, target)
            if not isinstance(pattern, tuple):
                return  # Python allows no clause after one that fits everything.
        if not complete or not clauses:
            with self.nested("case _:", place):
                self.write("raise Error('no clause of the match fits the value')")

    def computation(self, node: Any, arguments: list[str]) -> str:
        match node:
            case "op", name, attributes:
                return self.call("op", [repr(name), *arguments], attributes)
            case "kernel", name, spelling, source, sizes:
                kernel = self.module.define(spelling, name, f"Kernel({spelling!r}, {source!r})")
                return self.call(kernel, arguments, sizes)
            case "construct", name, tag:
                return f"ADT({name!r}, [{', '.join(arguments)}], tag={tag})"
            case ("untagged",):
                return arguments[0]
            case "project", index:
                return f"{arguments[0]}[{index}]"
            case "call", function:
                return self.call(self.module.bodies[function], arguments)
            case "function", function:
                return str(self.module.bodies[function])
            case ("tuple",):
                return tuple_text(arguments)
            case ("apply",):
                return self.call(arguments[0], arguments[1:])
            case ("ref",):
                return self.call("Reference", arguments)
            case ("stream" | "stream_controls" as helper,):
                return self.call(helper, arguments)
            case "print", label:
                return self.call("show", [repr(label), *arguments])
            case ("ref_read",):
                return f"{arguments[0]}.value"
            case ("random_key",):
                keys = self.module.define("keys", "keys", f"random_keys(seed={self.module.seed})")
                return f"random_key({keys})"
        raise AssertionError(f"unknown node {node[0]}")


def write_module(functions: list[Any], seed: int, weights: ListedWeights) -> str:
    module = ModuleWriter(functions, seed, weights)
    bodies, entries = [], []
    for own_name, function in zip(module.bodies, functions, strict=True):
        name, exported, values, sizes, parameters, types, body = function
        writer = FunctionWriter(module, values, sizes)
        writer.function(own_name, parameters, body)
        bodies.append("\n".join(writer.lines))
        if exported:
            arguments = ", ".join([own_name, *map(repr, types)])
            entries.append(f"{module.names.take(name, 'f')} = entry({arguments})")
    code = "\n\n\n".join(filter(None, [*bodies, "\n".join(entries), "\n".join(module.definitions)]))
    helpers = [name for name in stepping.__all__ if f"{name}(" in code]
    imports = f"from relay_vm import {', '.join(CLASSES)}\n"
    if helpers:
        imports += f"from relay_vm.stepping import {', '.join(helpers)}\n"
    return f"{imports}\n\n{code}\n"
