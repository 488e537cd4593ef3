import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from . import _runtime
from ._runtime import Error
from ._tensors import StrPath
from ._types import Interface, Signature


class Executable:
    """A compiled model, from `compile` or `load`. It is immutable, and threads may share it."""

    def __init__(self, native: _runtime.Executable) -> None:
        self._native = native
        self._interface = Interface(native.interface())

    @property
    def functions(self) -> Mapping[str, Signature]:
        """The functions that can be called, by name."""
        return MappingProxyType(self._interface.functions)

    def save(self, path: StrPath) -> None:
        """Writes a .rvm file, whole or not at all."""
        self._native.save(os.fsencode(path))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return self._native.to_bytes()

    def disassemble(self) -> str:
        return self._native.disassemble()

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Executable {', '.join(f'@{name}' for name in self.functions)}>"


def load(file: StrPath | bytes | bytearray | memoryview, *, mmap: bool = False) -> Executable:
    """Checks and copies a .rvm file or its bytes. It holds native code: load only what you trust.

    With `mmap`, processes share the file's weights. They are then not checked, and nothing may
    write into the file while it is in use.
    """
    if not isinstance(file, bytes | bytearray | memoryview):
        return Executable(_runtime.load(os.fsencode(file), bool(mmap)))
    if mmap:
        raise Error("mmap needs a file's path, not its bytes")
    return Executable(_runtime.from_bytes(bytes(file)))


# Pickles name this function, and must not depend on a private module.
load.__module__ = "relay_vm"
