"""Times small models of one operator each beside ONNX Runtime, to find what we do badly.

Both engines run on one thread of this process, by turns, and each is charged its CPU time. A figure
is the median of the best round.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path

import onnx

import relay_vm

from ..compare import mismatch, write_arrays
from ..peers import load_onnxruntime
from ..report import machine, table
from .operator_models import Model, models

CLIFF = 1.3
CALLS_PER_ROUND = 3


@dataclass(frozen=True)
class Result:
    name: str
    ours_ms: float
    peer_ms: float
    compile_ms: float
    problem: str | None

    @property
    def ratio(self) -> float:
        return self.ours_ms / self.peer_ms


def cpu_ms(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return (time.process_time() - start) * 1e3


def round_ms(action: Callable[[], object], least_ms: float) -> float:
    times: list[float] = []
    while len(times) < CALLS_PER_ROUND or sum(times) < least_ms:
        times.append(cpu_ms(action))
    return statistics.median(times)


def measure(model: Model, path: Path, rounds: int, least_ms: float) -> Result:
    inputs = model.inputs
    start = time.process_time()
    executable = relay_vm.compile(path)
    compile_ms = (time.process_time() - start) * 1e3
    vm, peer = relay_vm.VirtualMachine(executable, threads=1), load_onnxruntime(path)
    got = vm.run(**inputs)
    problem = mismatch(got if isinstance(got, tuple) else [got], model.expected or peer(inputs))
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(round_ms(lambda: vm.run(**inputs), least_ms))
        theirs.append(round_ms(lambda: peer(inputs), least_ms))
    return Result(model.name, min(ours), min(theirs), compile_ms, problem)


def cells(result: Result) -> list[str]:
    figures = (result.ours_ms, result.peer_ms, result.ratio)
    return [result.name, *(f"{figure:.3g}" for figure in figures), f"{result.compile_ms:.0f}"]


def report(results: list[Result]) -> str:
    head = ["Model", "Relay VM, ms", "ONNX Runtime, ms", "Ratio", "Compile, ms"]
    worst_first = sorted(results, key=lambda result: -result.ratio)
    mean = statistics.geometric_mean(result.ratio for result in results)
    cliffs = sum(result.ratio > CLIFF for result in results)
    summary = f"Geometric mean {mean:.2f}. {cliffs} of {len(results)} ratios are over {CLIFF}."
    wrong = [f"WRONG {result.name}: {result.problem}" for result in results if result.problem]
    return "\n\n".join([machine(), table(head, map(cells, worst_first)), summary, *wrong])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help="the cases whose names start with one of these; * is a wildcard")
    add("--rounds", type=int, default=3)
    add("--round-ms", type=float, default=15, help="the least time for one engine's round")
    add("--keep", type=Path, help="leave the models and their inputs in this folder")
    add("--json", type=Path, help="write every measurement to this file")
    options = parser.parse_args()

    def wanted(name: str) -> bool:
        return any(fnmatch(name, f"{pattern}*") for pattern in options.cases or [""])

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for model in models(wanted):
            path = folder / f"{model.name.replace('/', '.')}.onnx"
            onnx.save(model.proto, path)
            if options.keep:
                write_arrays(path.with_suffix(".npz"), model.inputs)
            results.append(measure(model, path, options.rounds, options.round_ms))
            print(f"{model.name}: {results[-1].ratio:.2f}", file=sys.stderr)
    if not results:
        parser.error("no case has such a name")
    print(report(results))
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return 1 if any(result.problem for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
