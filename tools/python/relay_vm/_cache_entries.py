"""The entries of the compile cache.

A *key* stands for all that is known before a compile. Which other files the model needs is known
only afterwards, so KEY.files lists them, if there are any. An entry's *stem* is a digest of the key
and of those files' names and contents: a list that is stale or damaged leads to no entry, never to
a wrong one. STEM.rvm is the executable. STEM.json is written last, and vouches for it.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ._cache_folder import CacheFolder
from ._digests import digest_of_bytes, digest_of_file, digest_of_open_file
from ._executable import Executable, load
from ._runtime import Error


class Compiled(NamedTuple):
    executable: Executable
    description: dict[str, Any] | None
    warnings: list[str]
    digests: list[str]
    """Of the model's files."""


def _stem(key: str, files: Mapping[str, str]) -> str:
    return digest_of_bytes(json.dumps([key, sorted(files.items())]).encode())


def _seal(name: str, text: bytes) -> bytes:
    return digest_of_bytes(name.encode() + text).encode()


def _write_record(folder: CacheFolder, name: str, value: object) -> None:
    text = json.dumps(value).encode()
    folder.write(name, _seal(name, text) + b"\n" + text)


def read_record(folder: CacheFolder, name: str) -> Any:
    """None if it is missing or damaged."""
    try:
        seal, _, text = folder.read(name).partition(b"\n")
    except OSError:
        return None
    return json.loads(text) if seal == _seal(name, text) else None


def find_entry(folder: CacheFolder, key: str, base: Path) -> Compiled | None:
    """The names of the model's other files start from `base`."""
    try:
        names = read_record(folder, f"{key}.files") or []
        stem = _stem(key, {name: digest_of_file(base / name) for name in names})
        if (record := read_record(folder, f"{stem}.json")) is None:
            return None
        with folder.open(f"{stem}.rvm") as file:
            # Reading it piece by piece checks every byte, and leaves in memory only what runs will use.
            if digest_of_open_file(file) != record["executable"]:
                return None
            same_file = Path(f"/proc/self/fd/{file.fileno()}")
            file.seek(0)
            executable = load(same_file, mmap=True) if same_file.exists() else load(file.readall())
    except (OSError, Error):
        return None
    folder.mark_used(f"{stem}.json")
    folder.mark_used(f"{key}.files")
    return Compiled(executable, record["description"], record["warnings"], record["digests"])


def add_entry(
    folder: CacheFolder,
    key: str,
    files: Mapping[str, str],
    compiled: Compiled,
    label: str,
    limit: int,
) -> None:
    """`files` has the digest of each of the model's other files, by its name."""
    stem = _stem(key, files)
    record = {
        "model": label,
        "description": compiled.description,
        "warnings": compiled.warnings,
        "digests": compiled.digests,
    }
    size = compiled.executable._native.size()
    if size + len(json.dumps(record)) > limit:
        return
    folder.trim(limit - size)
    with folder.create(f"{stem}.rvm") as file:
        compiled.executable.save(f"/dev/fd/{file.fileno()}")
        record["executable"] = digest_of_open_file(file)
    _write_record(folder, f"{stem}.json", record)
    if files:
        _write_record(folder, f"{key}.files", list(files))
    folder.trim(limit)
