"""C and C++ programs outside the tree, built against an installed copy of the library."""

import json
import re

import numpy as np
import pytest
from dlpack_capsules import Library
from harness import ROOT, assert_matches, i32
from installation import SYSTEM_LIBRARIES, needed_by
from manual import check_page, shell

from tools.benchmarks.command_line import BIN, call

PROGRAM = """
type Stack { Push(int32, Stack), Empty, }
def @total(%s: Stack) -> int32 {
  match (%s) { Push(%top, %rest) => %top + @total(%rest), Empty => 0, }
}
def @push_total(%s: Stack) -> Stack { Push(@total(%s), %s) }
def @adder(%k: int32) -> fn(int32) -> int32 { fn(%v: int32) { %v + %k } }
def @bump(%cell: ref(int32)) -> () { ref_write(%cell, ref_read(%cell) + 1) }
def @differences(%first: Tensor[(?), float32]) {
  let %last = ref(%first);
  fn(%x: Tensor[(?), float32]) { let %d = %x - ref_read(%last); ref_write(%last, %x); %d }
}
def @draw() { random_key() }
def @spin(%n: int32) -> int32 { if (%n == 1) { 0 } else { @spin(%n + 2) } }
def @divide(%pair: (int32, int32)) -> int32 { %pair.0 / %pair.1 }
def @add(%x: int32, %y: int32) -> int32 { %x + %y }
def @main(%x: Tensor[(n, 2), float32]) { (%x, %x + %x) }
def @fold(%step: fn(int32, int32) -> int32, %n: int32, %total: int32) -> int32 {
  if (%n == 0) { %total } else { @fold(%step, %n - 1, %step(%n, %total)) }
}
def @in_tail_position(%step: fn(int32, int32) -> int32, %n: int32, %total: int32) -> int32 {
  %step(%n, %total)
}
def @hold(%step: fn(int32, int32) -> int32) { fn(%v: int32) { %step(%v, %v) } }
def @count_down(%n: int32, %tell: fn(int32) -> ()) -> () {
  if (%n == 1) { %tell(%n) } else { %tell(%n); @count_down(%n - 1, %tell) }
}
"""
PIPELINE = {
    "modules": [{"name": "add", "path": "program.rvm", "function": "add"}],
    "inputs": {"x": "add.x"},
    "params": {"weights": "add"},
    "outputs": {"sum": "add"},
}


WARNINGS = "-Wall -Wextra -pedantic -Wshadow -Werror"
LINKINGS = {
    "shared": "$(pkg-config --cflags --libs relay_vm)",
    "static": "-static $(pkg-config --static --cflags --libs relay_vm)",
}


@pytest.fixture
def run_client(relay, installed):
    """run_client(compiler, source, flags) builds and runs a program that loads program.rvm."""
    relay.compile(PROGRAM).rename(relay.folder / "program.rvm")
    (relay.folder / "pipeline.json").write_text(json.dumps(PIPELINE))
    np.savez_compressed(relay.folder / "weights.npz", y=i32(2000))

    def run(compiler, source, flags):
        command = f'{compiler} {WARNINGS} -pthread "$SOURCE" -o client {flags} && ./client'
        return shell(command, relay.folder, SOURCE=str(ROOT / "tests/e2e" / source), **installed)

    return run


@pytest.mark.parametrize("page", ["c_api.md", "cpp_api.md", "streams.md"])
def test_the_manuals_examples_run(tmp_path, installed, page):
    check_page(page, tmp_path, PYTHONPATH=str(BIN.parent / "python"), **installed)


@pytest.mark.parametrize("linking", LINKINGS)
def test_a_c_program_uses_every_kind_of_value(run_client, linking):
    assert run_client("cc -std=c11", "c_api_client.c", LINKINGS[linking]) == "done\n"


def test_a_cpp_program_uses_the_wrapper(run_client):
    # The sanitizer finds what the wrapper leaks or frees twice.
    compiler = "c++ -std=c++17 -fsanitize=address"
    assert run_client(compiler, "cpp_api_client.cpp", LINKINGS["shared"]) == "done\n"


def test_the_libraries_export_the_header_and_nothing_else(installed):
    library = f"{installed['LD_LIBRARY_PATH']}/librelay_vm"
    header = (ROOT / "vm/c_api/relay_vm.h").read_text()
    declared = sorted(re.findall(r"^RELAY_API [^(]*?(\w+)\(", header, re.MULTILINE))
    shared = call("nm", "--dynamic", "--defined-only", f"{library}.so")
    assert sorted(re.findall(r" [A-Z] (\w+)@", shared)) == declared
    static = call("nm", "--extern-only", "--defined-only", f"{library}.a")
    assert sorted(re.findall(r" (\w \S+)", static)) == [f"T {name}" for name in declared]


def test_the_runtime_needs_only_the_c_and_cpp_libraries(installed):
    for file in [f"{installed['LD_LIBRARY_PATH']}/librelay_vm.so", BIN / "relay-vm"]:
        assert "libc.so.6" in needed_by(file)
        assert all(re.fullmatch(SYSTEM_LIBRARIES, name) for name in needed_by(file)), file


def test_the_header_needs_no_dlpack_on_the_machine(tmp_path, installed):
    (tmp_path / "user.c").write_text("#include <relay_vm.h>\nDLManagedTensorVersioned tensor;\n")
    builtin = "-ffreestanding -nostdinc -isystem $(cc -print-file-name=include)"
    command = f"cc {builtin} $(pkg-config --cflags relay_vm) -fsyntax-only user.c && echo done"
    assert shell(command, tmp_path, **installed) == "done\n"


def test_versioned_tensors_pass_to_and_from_numpy(installed):
    library = Library(installed)
    matrix = np.arange(12, dtype=np.float32).reshape(3, 4)
    shared = np.from_dlpack(library.tensor_from(matrix))
    assert shared.ctypes.data == matrix.ctypes.data and not shared.flags.writeable
    for strided in [matrix.T, matrix[::-1, 1::2], (matrix > 4)[:, ::2], matrix[:0]]:
        copied = np.from_dlpack(library.tensor_from(strided))
        assert copied.flags.writeable
        assert_matches([copied], [strided])
