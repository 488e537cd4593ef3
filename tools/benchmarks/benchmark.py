"""Times Relay VM beside other engines, checks every result, and prints Markdown tables.

Each measurement has a process of its own, since idle workers spin. The engines take turns, for
several rounds, and each figure is the best of its rounds.
"""

import argparse
import dataclasses
import json
import os
import shlex
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from .command_line import RELAY_VM, ROOT, CommandError, call, compile_model
from .compare import Array, mismatch, read_arrays, relative_error, type_mismatch
from .report import Contest, Measurement, draw_chart, machine, markdown, threads_title, versions
from .rows import ENGINE_TITLES, OURS, ROWS, Workload

SHORTEST_S, LONGEST_S = 0.25, 2.0


class Budget:
    """Shares the time that is left among the measurements that are left."""

    def __init__(self, seconds: float, measurements: int) -> None:
        self.start = time.monotonic()
        self.seconds, self.measurements = seconds, measurements
        self.taken, self.granted_s = 0, 0.0

    def take(self) -> float:
        elapsed = time.monotonic() - self.start
        overhead = max(elapsed - self.granted_s, 0) / max(self.taken, 1)
        share = (self.seconds - elapsed) / (self.measurements - self.taken) - overhead
        granted = min(max(share, SHORTEST_S), LONGEST_S)
        self.taken += 1
        self.granted_s += granted
        return granted


def peer_environment() -> dict[str, str]:
    """Lets NumPy's BLAS choose its best kernels, and start no threads to compete with an engine."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    return kept | {"OPENBLAS_NUM_THREADS": "1"}


def disagreement(got: list[Array], expected: list[Array], tolerance: float | None) -> str | None:
    if tolerance is None or type_mismatch(got, expected):
        return mismatch(got, expected)
    error = relative_error(got, expected)
    return None if error <= tolerance else f"relative error {error:.2g} is over {tolerance:.2g}"


class Bench:
    def __init__(self, folder: Path, relayc_flags: list[str], tolerance: float | None) -> None:
        self.folder, self.relayc_flags, self.tolerance = folder, relayc_flags, tolerance
        self.outputs = folder / "outputs.npz"
        # By model and flags: the executable, and the milliseconds that it took.
        self.compiled: dict[object, tuple[Path, float]] = {}

    def time_ours(self, work: Workload, threads: int, seconds: float) -> dict[str, float]:
        model, inputs = work.files[OURS]
        key = (model, work.relayc_flags)
        if key not in self.compiled:
            executable = self.folder / f"{len(self.compiled)}.rvm"
            start = time.monotonic()
            compile_model(model, executable, *work.relayc_flags, *self.relayc_flags)
            self.compiled[key] = (executable, (time.monotonic() - start) * 1e3)
            os.sync()  # Writing the weights back to disk would disturb the timings that follow.
        executable, compile_ms = self.compiled[key]
        arguments = [executable, "-i", inputs, "--threads", threads]
        start = time.monotonic()
        call(RELAY_VM, "run", *arguments, "-o", self.outputs)
        first_result_ms = (time.monotonic() - start) * 1e3
        report = json.loads(call(RELAY_VM, "bench", *arguments, "--seconds", seconds, "--json"))
        return dict(report, compile_ms=compile_ms, first_result_ms=first_result_ms)

    def time_peer(
        self, engine: str, work: Workload, threads: int, seconds: float
    ) -> dict[str, float]:
        command = [sys.executable, "-m", f"{__package__}.time_peer", engine, *work.files[engine]]
        flags = [self.outputs, "--threads", threads, "--seconds", seconds]
        start = time.monotonic()
        report = json.loads(call(*command, *flags, cwd=ROOT, env=peer_environment()))
        first_result_ms = (report["first_result_clock"] - start) * 1e3
        return dict(report, compile_ms=report["load_ms"], first_result_ms=first_result_ms)

    def measure(self, contest: Contest, engine: str, work: Workload, seconds: float) -> None:
        try:
            if engine == OURS:
                report = self.time_ours(work, contest.threads, seconds)
            else:
                report = self.time_peer(engine, work, contest.threads, seconds)
        except CommandError as error:
            print(error, file=sys.stderr)
            contest.failures[engine] = " ".join(str(error).split())[:200]
            return
        got = list(read_arrays(self.outputs).values())
        tolerance = work.tolerance or (self.tolerance if engine == OURS else None)
        if problem := disagreement(got, work.expected, tolerance):
            contest.failures[engine] = f"{problem} (in {report['median_ms']:.3g} ms)"
            return
        measurement = Measurement(
            median_ms=report["median_ms"],
            compile_ms=report["compile_ms"],
            start_up_ms=max(report["load_ms"] + report["first_run_ms"] - report["median_ms"], 0),
            first_result_ms=report["first_result_ms"],
            peak_mb=report["peak_rss_mb"],
            error=relative_error(got, work.expected),
        )
        contest.rounds.setdefault(engine, []).append(measurement)


def parse_options() -> argparse.Namespace:
    names = " ".join(row.name for row in ROWS)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {names}")
    add = parser.add_argument
    add("rows", nargs="*", help="the rows whose names start with one of these; * is a wildcard")
    add("--engines", nargs="+", choices=list(ENGINE_TITLES), default=list(ENGINE_TITLES))
    add("--threads", nargs="+", type=int, default=[1, 2], help="for models; programs use one")
    add("--rounds", type=int, default=2)
    add("--budget", type=float, default=480, help="seconds to aim for, after any downloads")
    add("--relayc-flags", type=shlex.split, default=[], help='as in ="--weights bf16"')
    add("--tolerance", type=float, help="the relative error allowed to us, for lossy flags")
    add("--chart", type=Path, help="draw the speed-ups in this SVG file")
    add("--json", type=Path, help="write every measurement to this file")
    options = parser.parse_args()
    for pattern in options.rows:
        if not any(fnmatch(row.name, f"{pattern}*") for row in ROWS):
            parser.error(f"no row matches '{pattern}': choose from {names}")
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def run_contests(contests: list[Contest], options: argparse.Namespace, folder: Path) -> None:
    work = {row: row.prepare(folder) for row in dict.fromkeys(c.row for c in contests)}
    turns = [
        (contest, engine)
        for round_number in range(options.rounds)
        for contest in contests
        for engine in contest.row.engines[:: -1 if round_number % 2 else 1]
        if engine in options.engines
    ]
    bench = Bench(folder, options.relayc_flags, options.tolerance)
    budget = Budget(options.budget, len(turns))
    for turn, (contest, engine) in enumerate(turns, 1):
        seconds = budget.take()
        if engine not in contest.failures:
            bench.measure(contest, engine, work[contest.row], seconds)
            place = f"{contest.row.name}, {threads_title(contest.threads)}, {engine}"
            print(f"[{turn}/{len(turns)}] {place}: {contest.cell(engine)}", file=sys.stderr)


def as_json(contests: list[Contest]) -> str:
    rows = [dataclasses.asdict(c) | {"row": c.row.name} for c in contests]
    setting = {"machine": machine(), "versions": versions()}
    return json.dumps(setting | {"rows": rows}, indent=1)


def main() -> int:
    options = parse_options()
    contests = [
        Contest(row, threads)
        for row in ROWS
        if any(fnmatch(row.name, f"{pattern}*") for pattern in options.rows or [""])
        and set(row.engines) & set(options.engines)
        for threads in ([1] if row.kind == "program" else options.threads)
    ]
    with tempfile.TemporaryDirectory() as folder:
        run_contests(contests, options, Path(folder))
    print(markdown(contests, options.relayc_flags))
    if options.json:
        options.json.write_text(as_json(contests))
    if options.chart:
        draw_chart(contests, options.chart)
    return 1 if any(OURS in contest.failures for contest in contests) else 0


if __name__ == "__main__":
    sys.exit(main())
