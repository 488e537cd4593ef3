"""Times a second start of each model, from the compile cache, beside a start of ONNX Runtime.

Each start is a process of its own, and the engines take turns. A time runs from before the engine's
import until the session is ready, or until its first result. Memory is the peak of the whole process.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from .command_line import call
from .compare import Array, mismatch, read_arrays, type_mismatch
from .models.catalogue import MODELS, Model, named_model
from .report import machine, table

OURS, PEER = "relay_vm.onnxruntime", "onnxruntime"
FIGURES = {"ready_ms": "Ready, ms", "answered_ms": "First result, ms", "peak_mb": "Peak, MB"}

Start = dict[str, float]


def start(engine: str, model: Model, threads: int, folder: Path) -> Start:
    environment = os.environ | {
        "XDG_CACHE_HOME": str(folder),
        "RELAY_COMPILE_CACHE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    # An installed package has its bytecode, as the peer does.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    files = [model.path(), model.inputs_path(next(iter(model.samples))), folder / f"{engine}.npz"]
    script = Path(__file__).with_name("start_once.py")
    report: Start = json.loads(
        call(sys.executable, "-P", script, engine, *files, threads, env=environment)
    )
    return report


def results(engine: str, folder: Path) -> list[Array]:
    return list(read_arrays(folder / f"{engine}.npz").values())


def measure(model: Model, threads: int, rounds: int) -> list[str]:
    """A row of the table."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = start(OURS, model, threads, folder)
        compiled_results = results(OURS, folder)
        starts: dict[str, list[Start]] = {OURS: [], PEER: []}
        for _ in range(rounds):
            for engine, reports in starts.items():
                reports.append(start(engine, model, threads, folder))
        # Two right engines round a quantised model differently.
        compare = type_mismatch if model.float_original else mismatch
        got = results(OURS, folder)
        if problem := mismatch(got, compiled_results) or compare(got, results(PEER, folder)):
            sys.exit(f"{model.name} gives a wrong result: {problem}")
    if any(report["has_llvm"] for report in starts[OURS]):
        sys.exit(f"a second start of {model.name} loaded LLVM")
    medians = [
        statistics.median(report[figure] for report in reports)
        for figure in FIGURES
        for reports in starts.values()
    ]
    return [model.name, *(f"{value:.0f}" for value in [first["ready_ms"], *medians])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=named_model, help="default: all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="the table has their medians")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = []
    for model in options.models or MODELS.values():
        rows.append(measure(model, options.threads, options.rounds))
        print(*rows[-1], file=sys.stderr)
    head = [cell for title in FIGURES.values() for cell in (title, "ONNX Runtime")]
    print(machine(), table(["Model", "First start, ms", *head], rows), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
