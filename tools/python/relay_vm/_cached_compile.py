"""Compiles through the compile cache. Finding a model there does not load the compiler."""

import contextlib
import functools
import importlib.util
import itertools
import json
import operator
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from . import _runtime
from ._cache_entries import Compiled, add_entry, find_entry
from ._cache_folder import CacheFolder, NotPrivate, is_enabled, location, size_limit
from ._compile import (
    DEFAULT_CHOICES,
    CompileOptions,
    Findings,
    Model,
    Overrides,
    _compile,
    groups_of,
    serialized,
    source_of,
)
from ._digests import digest_of_bytes, digest_of_file, digest_of_tensor
from ._executable import Executable
from ._runtime import Error, Handle
from ._tensors import StrPath, named_tensors

# These ask for the work of compiling, not only for its result.
UNCACHED_OPTIONS = ("tune", "print_ir_after", "time_passes")
# The lines of /proc/cpuinfo by which tuning records are chosen.
CPU_FIELDS = ("cpu family", "model", "CPU implementer", "CPU part")

# Writes a Relay program that imports the model at a path, to be compiled in its place.
Wrap = Callable[[Path], str]


@functools.cache
def _build() -> list[str]:
    """The compiler's extension, and the modules that decide what it is given."""
    names = ["_compiler", "_compile", "_decoder_program", "_cache_entries", "_cached_compile"]
    specs = [importlib.util.find_spec(f"{__package__}.{name}") for name in names]
    return [digest_of_file((spec and spec.origin) or "") for spec in specs]


def _cpu_model() -> list[str]:
    with Path("/proc/cpuinfo").open() as lines:
        return [
            line for line in itertools.takewhile(str.strip, lines) if line.startswith(CPU_FIELDS)
        ]


def _plain(value: Any) -> object:
    """For JSON. Raises TypeError for a value that cannot be part of a key."""
    if isinstance(value, Handle):
        return digest_of_tensor(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, frozenset):
        return sorted(value)
    return value.hex() if isinstance(value, bytes) else operator.index(value)


class _Key(NamedTuple):
    digest: str
    model_digest: str
    change_times: list[int]
    """Of the files that the key covers. They show a change that was undone, and are no part of the digest."""


class _Request:
    def __init__(
        self,
        model: StrPath | bytes,
        options: CompileOptions,
        overrides: Overrides,
        wrap: Wrap | None,
    ) -> None:
        self.model, self.options, self.overrides, self.wrap = model, options, overrides, wrap
        self.form, self.source = source_of(model)
        self.path = Path(os.fsdecode(self.source)) if self.form == "path" else None
        # An ONNX model names its data from its own folder, so it keeps its entry when that moves.
        is_movable = self.path and self.path.suffix == ".onnx" and not overrides.data_folder
        self.base = self.path.parent if self.path and is_movable else Path()

    def _name_of(self, path: StrPath) -> str:
        return str(Path(path) if self.base == Path() else Path(path).relative_to(self.base))

    def key(self) -> _Key | None:
        """None if the request cannot be cached. If it is a mistake, the compiler will say so."""
        change_times = []

        def contents(path: StrPath) -> list[str]:
            change_times.append(Path(path).stat().st_ctime_ns)
            return [Path(path).suffix, digest_of_file(path)]

        options: dict[str, Any] = {**DEFAULT_CHOICES, **self.options}
        try:
            options["params"] = [
                named_tensors(group) if isinstance(group, Mapping) else contents(group)
                for group in groups_of(options.get("params", ()))
            ]
            if records := options.get("records"):
                options["records"] = [contents(records), _cpu_model()]
            model = contents(self.path)[1] if self.path else digest_of_bytes(self.source)
            parts = {
                "model": [self.form, self.path and self._name_of(self.path), model],
                "wrap": self.wrap and self.wrap.__name__,
                "options": options,
                "overrides": self.overrides,
                "target": _runtime.native_target(),
                "build": _build(),
            }
            text = json.dumps(parts, sort_keys=True, default=_plain)
        except (OSError, TypeError, ValueError, Error):
            return None
        return _Key(digest_of_bytes(text.encode()), model, change_times)

    def compile(self) -> tuple[Compiled, Findings]:
        found = Findings()
        model = self.wrap(self.path) if self.wrap and self.path else self.model
        executable = _compile(model, self.options, self.overrides, found)
        assert isinstance(executable, Executable)
        digests = [digest for _, digest in found.files]
        return Compiled(executable, found.description, found.warnings, digests), found

    def other_files(self, key: _Key, found: Findings) -> dict[str, str] | None:
        """The digests of the files that the key does not cover. None if anything changed during the compile."""
        own_name = self._name_of(self.path) if self.path else ""
        files = {own_name: key.model_digest}
        for path, digest in found.files:
            if files.setdefault(self._name_of(path), digest) != digest:
                return None
        del files[own_name]
        return files if self.key() == key else None


def _open_folder() -> CacheFolder | None:
    try:
        path = location()
        if not path.is_dir():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.mkdir(0o700, exist_ok=True)
        return CacheFolder(path)
    except NotPrivate as error:
        warnings.warn(f"the compile cache {path} is not used, since {error.strerror}", stacklevel=1)
    except OSError:
        pass
    return None


def _find(folder: CacheFolder, key: _Key, request: _Request) -> Compiled | None:
    compiled = find_entry(folder, key.digest, request.base)
    for message in compiled.warnings if compiled else ():
        warnings.warn(message, stacklevel=1)
    return compiled


def _find_or_add(folder: CacheFolder, key: _Key, request: _Request) -> Compiled:
    limit = size_limit()
    if compiled := _find(folder, key, request):
        return compiled
    with folder.turn(key.digest):
        # Whoever had the turn may have added it.
        if compiled := _find(folder, key, request):
            return compiled
        compiled, found = request.compile()
        with contextlib.suppress(OSError, Error):  # A full or read-only disk costs only time.
            if (files := request.other_files(key, found)) is not None:
                label = str(request.path.absolute()) if request.path else "(from memory)"
                add_entry(folder, key.digest, files, compiled, label, limit)
        return compiled


def compile_with_cache(
    model: Model,
    options: CompileOptions,
    overrides: Overrides | None = None,
    wrap: Wrap | None = None,
) -> Compiled:
    if "params" in options:  # They are read more than once.
        options = options | {"params": groups_of(options["params"])}
    with serialized(model) as source:
        request = _Request(source, options, overrides or Overrides(), wrap)
        is_cached = is_enabled() and not any(map(options.get, UNCACHED_OPTIONS))
        if is_cached and (key := request.key()) and (folder := _open_folder()):
            with folder:
                return _find_or_add(folder, key, request)
        return request.compile()[0]
