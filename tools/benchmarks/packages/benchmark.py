"""Runs packages from PyPI, unchanged, on Relay VM and on ONNX Runtime. Fails if their answers differ.

Each run is a process of its own, and the engines alternate. Times are medians over the rounds.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import report
from ..command_line import BIN, CommandError, call
from ..compare import Array, mismatch
from . import jobs, preparation


@dataclass(frozen=True)
class Outcome:
    first_answer: float
    median: float
    answers: list[Array]


def run_job(job: str, is_ours: bool, folder: Path, seconds: float) -> Outcome:
    variables = preparation.environment(BIN.parent / "python" if is_ours else preparation.PEER)
    launcher = ["-m", "relay_vm", "run"] if is_ours else []
    arguments = [jobs.__file__, job, preparation.INPUTS, folder / "result.npz", seconds]
    call(
        preparation.PYTHON,
        *launcher,
        *arguments,
        cwd=folder,
        env=variables | {"XDG_CACHE_HOME": str(folder)},
    )
    with np.load(folder / "result.npz") as archive:
        (first_answer, median), *answers = archive.values()
    return Outcome(first_answer, median, answers)


def difference(ours: list[Array], theirs: list[Array]) -> str | None:
    if not theirs or not all(answer.size for answer in theirs) or len(ours) != len(theirs):
        return f"the answers are {ours}, where ONNX Runtime's are {theirs}"
    for got, expected in zip(ours, theirs, strict=True):
        if expected.dtype.kind == "U":
            problem = None if got.tolist() == expected.tolist() else f"{got}, not {expected}"
        else:
            problem = mismatch([got], [expected])
        if problem:
            return problem
    return None


def contest(job: str, rounds: int, seconds: float) -> tuple[list[str], str | None]:
    with tempfile.TemporaryDirectory() as name:
        cold = run_job(job, True, Path(name), 0)
        pairs = [
            [run_job(job, is_ours, Path(name), seconds) for is_ours in (True, False)]
            for _ in range(rounds)
        ]
    ours, theirs = zip(*pairs, strict=True)
    starts, times = (
        [statistics.median(getattr(one, field) for one in runs) for runs in (ours, theirs)]
        for field in ("first_answer", "median")
    )
    figures = [1000 * times[0], 1000 * times[1], times[1] / times[0], cold.first_answer, *starts]
    problems = (difference(one.answers, theirs[0].answers) for one in (cold, *ours))
    return [job, *map(report.number, figures)], next(filter(None, problems), None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs.JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each timing")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs.JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    preparation.prepare()
    rows, failures = [], 0
    for job in options.jobs or jobs.JOBS:
        try:
            row, problem = contest(job, options.rounds, options.seconds)
            rows.append(row)
        except CommandError as error:
            problem = str(error)
        print(f"FAIL {job}: {problem}" if problem else f"ok   {job}", file=sys.stderr, flush=True)
        failures += problem is not None
    head = ["Job", "Ours, ms", "ONNX Runtime, ms", "Speed-up"]
    head += ["First start, s", "Later start, s", "ONNX Runtime's start, s"]
    print(f"{report.machine()}\n\n{report.table(head, rows)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
