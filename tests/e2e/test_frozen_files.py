"""Files that earlier releases wrote. They are never changed, and must always work."""

import json

import numpy as np
import pytest
from harness import ROOT

from tests.compatibility.freeze import call_flags
from tools.benchmarks.command_line import RELAY_VM, call

FROZEN = ROOT / "tests/compatibility"
EXECUTABLES = sorted(FROZEN.glob("format_*/*.rvm"))


def assert_gives_its_results(relay, executable, relay_vm):
    entries = json.loads(executable.with_suffix(".json").read_text())
    assert entries
    for entry in entries:
        command = [*relay_vm, "run", executable, *call_flags(entry["function"], entry["inputs"])]
        if "error" in entry:
            assert entry["error"] in relay.refusal(call, *command)
        else:
            (relay.folder / "expected.json").write_text(json.dumps(entry["result"]))
            call(*command, "--threads", 2, "--expect", relay.folder / "expected.json")


@pytest.mark.parametrize("executable", EXECUTABLES, ids=lambda path: path.stem)
def test_an_old_executable_gives_its_results(relay, executable):
    relay.vm("info", executable, "--verify")
    assert_gives_its_results(relay, executable, [RELAY_VM])


@pytest.mark.parametrize("executable", EXECUTABLES, ids=lambda path: path.stem)
def test_its_source_still_compiles_to_the_same_results(relay, executable):
    (source,) = (p for p in map(executable.with_suffix, [".relay", ".onnx"]) if p.exists())
    fresh = relay.compile(source)
    fresh.with_suffix(".json").write_bytes(executable.with_suffix(".json").read_bytes())
    assert_gives_its_results(relay, fresh, [RELAY_VM])


def test_a_newer_executable_is_refused(relay):
    contents = bytearray(EXECUTABLES[0].read_bytes())
    contents[8] = 200
    (relay.folder / "newer.rvm").write_bytes(contents)
    for command in ["run", "info", "disasm"]:
        assert "has format version 200" in relay.refusal(relay.vm, command, "newer.rvm")


def test_an_old_pipeline_configuration_runs(relay):
    (relay.folder / "items").mkdir()
    (relay.folder / "items/one.json").write_text("10")
    relay.vm("pipeline", FROZEN / "format_1/pipeline.json", "-i", "items", "-o", "results")
    # The tenth Fibonacci number is 55.
    assert dict(np.load(relay.folder / "results/one.npz")) == {"fib": 55, "common": 5}
