"""AVX-512 kernels on an emulated CPU. `.ci/long avx512` fetches what this needs and runs it.

Other tests run first, here, and check their own results. Each of their runs is then repeated on
the emulator, compiled for x86-64-v4, and must give the same results. Random ONNX graphs must give
ONNX Runtime's. An argument selects tests, as pytest's -k does. The files stay in build/bochs/run.
"""

import itertools
import re
import shlex
import shutil
import sys
from pathlib import Path

import bochs
import harness
import pytest
from random_graphs import random_graph

from tools.benchmarks.command_line import input_flags
from tools.benchmarks.compare import write_arrays

SUITES = [
    "hazards",
    "onnx_operators",
    "passes",
    "quantized_operators",
    "spatial_operators",
    "tensor_operators",
    "detection_operators",
    "files",
]
RANDOM_GRAPHS = 150
MAX_BYTES = 1 << 20
# Bochs gives 0 for a mask shifted by 15, and refuses a vector of indices in registers 16 to 31.
MISEMULATED = re.compile(r"kshift[lr]w\s+\$15,|,%[xyz]mm(1[6-9]|[23]\d)(,\d)?\)")


def is_small(arrays):
    return sum(getattr(array, "nbytes", 0) for array in arrays) < MAX_BYTES


class Recorder:
    """A pytest plug-in. It notes each run of a model that was compiled for this machine."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.commands = {}
        self.left_out = 0

    def twin(self, relay, model, flags):
        """The name of the model's executable for AVX-512, or None."""
        if MISEMULATED.search(
            relay.relayc(model, *flags, "--target", "x86-64-v4", "--emit", "asm")
        ):
            self.left_out += 1
            return None
        name = f"{next(self.numbers)}.rvm"
        relay.relayc(model, *flags, "--target", "x86-64-v4", "-o", self.folder / name)
        return name

    def note(self, test, executable, inputs, results):
        folder = self.folder / str(next(self.numbers))
        folder.mkdir()
        flags = [str(flag).removeprefix(f"{self.folder}/") for flag in input_flags(inputs, folder)]
        write_arrays(folder / "expected.npz", {f"output_{i}": a for i, a in enumerate(results)})
        command = ["relay-vm", "run", executable, *flags, "--expect", f"{folder.name}/expected.npz"]
        self.commands[folder.name] = test, shlex.join(command)

    @pytest.fixture(autouse=True)
    def record(self, request, monkeypatch):
        compile_here, run_here, twins = harness.Relay.compile, harness.Relay.run, {}

        def compile(relay, model, *flags):
            source = relay.save(model)
            executable = compile_here(relay, source, *flags)
            if (
                "--target" not in flags
                and "-O0" not in flags
                and executable.stat().st_size < MAX_BYTES
            ):
                twins[executable] = self.twin(relay, source, flags)
            return executable

        def run(relay, executable, inputs=(), *flags):
            results = run_here(relay, executable, inputs, *flags)
            arrays = [*(inputs.values() if isinstance(inputs, dict) else inputs), *results]
            if twins.get(executable) and is_small(arrays) and set(flags[::2]) <= {"--threads"}:
                self.note(request.node.name, twins[executable], inputs, results)
            return results

        monkeypatch.setattr(harness.Relay, "compile", compile)
        monkeypatch.setattr(harness.Relay, "run", run)


def note_random_graphs(recorder, relay):
    for seed in range(RANDOM_GRAPHS):
        graph = random_graph(seed)
        if executable := recorder.twin(relay, relay.save(graph.model), []):
            for inputs, expected in graph.runs:
                if is_small([*inputs, *expected]):
                    recorder.note(f"random graph {seed}", executable, inputs, expected)


def main(selection="test"):
    folder = bochs.DEBIAN.with_name("run")
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "root/runs").mkdir(parents=True)
    recorder = Recorder(folder / "root/runs")
    files = [str(Path(__file__).with_name(f"test_{suite}.py")) for suite in SUITES]
    selection = f"({selection}) and not interpreter and not O0"
    if pytest.main(["--quiet", "--assert=plain", "-k", selection, *files], [recorder]) != 0:
        return 1
    note_random_graphs(recorder, harness.Relay(folder))
    script = "".join(
        f"{command} >log 2>&1 && echo run {name} agrees || cat log\n"
        for name, (_, command) in recorder.commands.items()
    )
    console = bochs.run_on_skylake(folder, script + "dmesg | grep relay-vm\n")
    passed = set(re.findall(r"run (\d+) agrees", console))
    print(re.sub(r"run \d+ agrees\s+", "", console))
    for name, (test, command) in recorder.commands.items():
        if name not in passed:
            print(f"{test} failed: {command}")
    print(
        f"{len(passed)} of {len(recorder.commands)} runs agree; {recorder.left_out} programs were left out"
    )
    return 0 if passed and passed == recorder.commands.keys() else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
