"""`python -m relay_vm cache`"""

import argparse
import time

from ._cache_entries import read_record
from ._cache_folder import SWITCH, CacheFolder, is_enabled, location, size_limit
from ._runtime import Error


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.set_defaults(run=_act)


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:.1f} MiB"


def _rows(folder: CacheFolder) -> list[str]:
    rows = []
    for group in folder.groups():
        if f"{group.stem}.rvm" in group.files:
            record = read_record(folder, f"{group.stem}.json") or {"model": "(damaged)"}
            used = time.strftime("%Y-%m-%d %H:%M", time.localtime(group.last_use))
            rows.append(f"{_mebibytes(group.bytes):>12}  {used}  {record['model']}")
    return rows


def _act(options: argparse.Namespace) -> int:
    path, rows, size = None, [], 0
    try:
        path = location()
        if path.exists():
            with CacheFolder(path) as folder:
                rows, size = _rows(folder), sum(group.bytes for group in folder.groups())
                if options.action == "clear":
                    folder.trim(0)
    except OSError as error:
        raise Error(f"cannot use {path or 'the compile cache'}: {error.strerror}") from None
    total = f"{len(rows)} model{'s' * (len(rows) != 1)}, {_mebibytes(size)}"
    if options.action == "clear":
        print(f"removed {total}")
    else:
        state = "" if is_enabled() else f" (turned off by {SWITCH})"
        print(f"{path}{state}", *rows, f"{total} of {_mebibytes(size_limit())}", sep="\n")
    return 0
