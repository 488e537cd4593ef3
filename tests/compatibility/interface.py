"""Lists what programs may rely on, a fact a line: python -m tests.compatibility.interface

That is whatever the programs, the C header and the package offer, and the docs show. An addition
that breaks no caller adds lines. Any other change loses one.
"""

import dataclasses
import enum
import importlib
import inspect
import re
import sys
import typing
from unittest import mock

from tests.compatibility.promises import is_shown
from tools.benchmarks.command_line import RELAY_VM, RELAYC, ROOT, call

PUBLIC_DUNDERS = ["__call__", "__enter__", "__exit__", "__getitem__", "__len__", "__version__"]


def flags(program, *command):
    text = call(program, *command, "--help")
    name = " ".join([program.name, *command])
    for spellings, value in re.findall(r"^ {2,4}(-[-\w,]+)(?: (\S+))?", text, re.MULTILINE):
        for flag in spellings.split(","):
            yield f"{name} {flag}"
            choices = value.split("|") if "|" in value else []
            yield from (f"{name} {flag} {choice}" for choice in choices)
    for subcommand in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2], re.MULTILINE):
        yield from flags(program, subcommand)


def c_header():
    text = re.sub(r"/\*.*?\*/", "", (ROOT / "vm/c_api/relay_vm.h").read_text(), flags=re.DOTALL)
    yield from (f"C #define {macro}" for macro in re.findall(r"#define (\w+ \d+)", text))
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    for function in re.findall(r"RELAY_API (.*?);", text):
        yield "C " + re.sub(r" \w+(?=[,)])", "", function)
    for kind, name, body in re.findall(r"(enum|struct) (\w+) \{(.*?)\}", text):
        for index, member in enumerate(re.findall(r"\w[^,;]*\w", body)):
            yield f"C {kind} {name}: {member}" + (f" at {index}" if kind == "struct" else "")


def python_function(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"{name} needs ({', '.join(p.name for p in named if p.default is p.empty)})"
    for index, p in enumerate(parameters):
        if typing.get_origin(p.annotation) is typing.Unpack:
            yield from (
                f"{name} takes {key}=" for key in typing.get_args(p.annotation)[0].__annotations__
            )
        elif p not in named:
            yield f"{name} takes {'*' if p.kind == p.VAR_POSITIONAL else '**'}"
        else:
            default = "" if p.default is p.empty else repr(p.default)
            yield f"{name} takes {p.name}={default}" + (
                "" if p.kind == p.KEYWORD_ONLY else f" at {index}"
            )


def is_ours(value):
    return getattr(value, "__module__", "").startswith("relay_vm")


def python_class(name, cls):
    yield from (
        f"{name} is a {base.__name__}" for base in cls.__mro__[1:-1] if issubclass(cls, Exception)
    )
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in cls)
        return
    if issubclass(cls, tuple):
        yield from (f"{name}.{field} at {index}" for index, field in enumerate(cls._fields))
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(cls) if f.name[0] != "_")
    # Users are given instances of a class whose constructor takes private types.
    elif inspect.isfunction(cls.__init__) and not re.search(
        r"_runtime|Boundary", str(inspect.signature(cls))
    ):
        yield from python_function(name, cls.__init__)
    for owner in filter(is_ours, cls.__mro__):
        for member in vars(owner):
            if member[0] != "_" or member in PUBLIC_DUNDERS:
                yield from python_object(f"{name}.{member}", getattr(cls, member))


def python_object(name, value):
    yield name
    if inspect.isclass(value) and is_ours(value):
        yield from python_class(name, value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield from python_function(name, value)


def python_package():
    modules = [
        importlib.import_module(name)
        for name in ["relay_vm", "relay_vm.backend", "relay_vm.onnxruntime", "relay_vm.stepping"]
    ]
    with mock.patch.dict(sys.modules, ray=mock.Mock()):  # Only the long checks install Ray.
        modules.append(importlib.import_module("relay_vm.ray"))
    for module in modules:
        for name in [*module.__all__, *(vars(module).keys() & PUBLIC_DUNDERS)]:
            yield from python_object(f"{module.__name__}.{name}", getattr(module, name))


def offered():
    return {*flags(RELAYC), *flags(RELAY_VM), *c_header(), *python_package()}


def facts():
    manual = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    return {fact for fact in offered() if is_shown(fact, manual)}


if __name__ == "__main__":
    print("\n".join(sorted(facts())))
