"""The folder of the compile cache: private to its user, limited in size, and shared by processes.

Its files hold native code. The folder is opened once and checked, and files are opened relative to
that, so whoever can rename it or a folder above it cannot put other code in its place.
"""

import contextlib
import errno
import fcntl
import io
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from ._runtime import Error

SWITCH = "RELAY_COMPILE_CACHE"
LIMIT = "RELAY_COMPILE_CACHE_SIZE"
DEFAULT_LIMIT = "8G"
# Nothing else in the folder is ever removed. The files that share a stem are removed together.
OWN_FILE = re.compile(r"([0-9a-f]{32})\.(rvm|json|files|tmp)")
# A process may have stopped while it holds a turn.
LONGEST_WAIT_SECONDS = 300
POLL_SECONDS = 0.05


class NotPrivate(OSError):
    """Someone else could have written it."""


class Group(NamedTuple):
    last_use: float
    bytes: int
    stem: str
    files: list[str]


def is_enabled() -> bool:
    setting = os.environ.get(SWITCH) or "1"
    if setting not in ("0", "1"):
        raise Error(f"{SWITCH} must be 0 or 1, not {setting!r}")
    return setting == "1"


def size_limit() -> int:
    setting = os.environ.get(LIMIT) or DEFAULT_LIMIT
    if not (size := re.fullmatch(r"([0-9]{1,20})([KMG]?)", setting.upper())):
        raise Error(f"{LIMIT} must be a size such as 500M or 8G, not {setting!r}")
    return int(size[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[size[2]]


def location() -> Path:
    for base in [os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")]:  # noqa: PTH111
        if Path(base).is_absolute():
            return Path(base, "relay_vm")
    raise FileNotFoundError(errno.ENOENT, "there is no home folder, and XDG_CACHE_HOME is not set")


def _check_private(descriptor: int) -> None:
    """Closes the descriptor if it fails."""
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid():
        problem = "another user owns it"
    elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        problem = "others can write to it"
    else:
        return
    os.close(descriptor)
    raise NotPrivate(errno.EPERM, problem)


class CacheFolder:
    """Whatever goes wrong with the disk is an OSError."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        _check_private(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def _open(self, name: str, flags: int) -> int:
        descriptor = os.open(
            name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._descriptor
        )
        _check_private(descriptor)
        return descriptor

    def open(self, name: str) -> io.FileIO:
        return io.FileIO(name, opener=self._open)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.readall()

    def mark_used(self, name: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(name, dir_fd=self._descriptor)

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[io.FileIO]:
        """A file that appears under its name once it is whole."""
        temporary = f"{os.urandom(16).hex()}.tmp"
        try:
            with io.FileIO(temporary, "x+", opener=self._open) as file:
                yield file
            os.replace(temporary, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
        finally:
            self._remove(temporary)

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file, io.BufferedWriter(file) as writer:
            writer.write(data)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._descriptor)

    @contextlib.contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """Waits while another process has the key's turn. It only saves work, so it may go ahead without."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                lock = self._open("lock", os.O_RDWR | os.O_CREAT)
                stack.callback(os.close, lock)
                deadline = time.monotonic() + LONGEST_WAIT_SECONDS
                while time.monotonic() < deadline:
                    try:
                        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(key[:15], 16))
                        break
                    except (BlockingIOError, PermissionError):
                        time.sleep(POLL_SECONDS)
            yield

    def groups(self) -> list[Group]:
        """The one used last comes first."""
        groups: dict[str, Group] = {}
        for name in os.listdir(self._descriptor):  # noqa: PTH208
            if own := OWN_FILE.fullmatch(name):
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(name, dir_fd=self._descriptor, follow_symlinks=False)
                    used, size, stem, files = groups.get(own[1], Group(0, 0, own[1], []))
                    groups[stem] = Group(
                        max(used, status.st_mtime), size + status.st_size, stem, [*files, name]
                    )
        return sorted(groups.values(), reverse=True)

    def trim(self, limit: int) -> None:
        """Removes what was used longest ago, until the rest fits. A process that has mapped a file keeps it."""
        total = 0
        for group in self.groups():
            total += max(group.bytes, 1)
            if total > limit:
                for name in group.files:
                    self._remove(name)
