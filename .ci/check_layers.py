"""Checks that the given files, named from the root, include or import only what their layer may."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
IMPORT_OF_TESTS = re.compile(r"\s*(from|import)\s+tests\b")

# Headers that start with these prefixes may be included only from these folders.
RULES = {
    ("vm/",): ("vm/", "compiler/", "tools/", "tests/", "examples/"),
    ("compiler/",): ("compiler/", "tools/", "tests/"),
    ("tools/",): ("tools/", "tests/"),
    ("tests/",): ("tests/",),
    ("llvm/", "llvm-c/", "lld/"): ("compiler/llvm/",),
    ("google/protobuf/", "onnx/"): ("compiler/onnx/",),
}

# The subfolders of compiler/, lowest first. Each may include its own headers and those of earlier
# entries, but not those of a folder beside it.
COMPILER_ORDER = [
    ["support"],
    ["shape"],
    ["tir"],
    ["ir"],
    ["ops"],
    ["types", "interpreter"],
    ["text", "onnx"],
    ["passes"],
    ["schedule", "bytecode"],
    ["llvm"],
    ["tuning"],
    ["driver"],
]
HEIGHTS = {folder: height for height, folders in enumerate(COMPILER_ORDER) for folder in folders}


def compiler_folder(path: str) -> str | None:
    return Path(path).parts[1] if path.startswith("compiler/") else None


def includes(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            yield number, match[1]


def reached_from(header: str) -> set[str]:
    """The header and all that it includes, following our own headers."""
    reached, unread = set(), [header]
    while unread:
        name = unread.pop()
        if name not in reached:
            reached.add(name)
            if Path(name).is_file():
                unread += [included for _, included in includes(Path(name))]
    return reached


def python_violations(file: str) -> Iterator[str]:
    for number, line in enumerate(Path(file).read_text("utf-8").splitlines(), 1):
        if IMPORT_OF_TESTS.match(line) and not file.startswith("tests/"):
            yield f"{file}:{number}: tests may be imported only in tests/"


def cpp_violations(file: str) -> Iterator[str]:
    own = compiler_folder(file)
    if own and own not in HEIGHTS:
        yield f"{file}: give compiler/{own} a place in COMPILER_ORDER"
        return
    for number, header in includes(Path(file)):
        other = compiler_folder(header)
        if own and other and other != own and HEIGHTS.get(other, len(HEIGHTS)) >= HEIGHTS[own]:
            yield f"{file}:{number}: compiler/{other} is not below compiler/{own}"
        if ".." in Path(header).parts:
            yield f"{file}:{number}: name {header} from the root of the repository"
            continue
        reached = sorted(reached_from(header))
        for prefixes, folders in RULES.items():
            barred = [name for name in reached if name.startswith(prefixes)]
            if barred and not file.startswith(folders):
                yield f"{file}:{number}: {barred[0]} may be included only in {', '.join(folders)}"


def violations(file: str) -> Iterator[str]:
    return python_violations(file) if file.endswith(".py") else cpp_violations(file)


def main() -> int:
    found = [violation for file in sys.argv[1:] for violation in violations(file)]
    print("\n".join(found) or f"{len(sys.argv) - 1} files keep to their layers")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
