"""C programs outside the tree, built against an installed copy of the library."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT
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
"""
PIPELINE = {
    "modules": [{"name": "add", "path": "program.rvm", "function": "add"}],
    "inputs": {"x": "add.x"},
    "params": {"weights": "add"},
    "outputs": {"sum": "add"},
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which an installed copy is found."""
    prefix = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", BIN.parent, "--prefix", prefix)
    assert (prefix / "bin/relayc").exists() and (prefix / "bin/relay-vm").exists()
    libraries = next(prefix.rglob("librelay_vm.so")).parent
    return {
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
    }


@pytest.mark.parametrize("page", ["c_api.md", "streams.md"])
def test_the_manuals_examples_run(tmp_path, installed, page):
    path = f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    check_page(page, tmp_path, PATH=path, PYTHONPATH=str(BIN.parent / "python"), **installed)


def test_a_c_program_uses_every_kind_of_value(relay, installed):
    relay.compile(PROGRAM).rename(relay.folder / "program.rvm")
    (relay.folder / "pipeline.json").write_text(json.dumps(PIPELINE))
    command = """cc -std=c11 -Wall -Wextra -pedantic -pthread "$SOURCE" -o client \
                 $(pkg-config --cflags --libs relay_vm) && ./client"""
    source = str(ROOT / "tests/e2e/c_api_client.c")
    assert shell(command, relay.folder, SOURCE=source, **installed) == "done\n"


def test_the_library_exports_the_header_and_needs_no_compiler(installed):
    library = f"{installed['LD_LIBRARY_PATH']}/librelay_vm.so"
    header = (ROOT / "vm/c_api/relay_vm.h").read_text()
    declared = re.findall(r"^RELAY_API [^(]*?(\w+)\(", header, re.MULTILINE)
    exported = re.findall(r" [A-Z] (\w+)@", call("nm", "--dynamic", "--defined-only", library))
    assert sorted(exported) == sorted(declared)
    assert not re.search("LLVM|protobuf", call("ldd", library))
