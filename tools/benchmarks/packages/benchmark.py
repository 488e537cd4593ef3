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
from ..command_line import BIN, ROOT, CommandError, call
from ..compare import ROUNDING_MARGIN, Array, largest_error, mismatch, type_mismatch
from . import jobs, preparation


@dataclass(frozen=True)
class Outcome:
    first_answer: float
    median: float
    answers: list[Array]


# For each engine, how Python is told to run a job, and where it finds the engine.
OURS = (["-m", "relay_vm", "run", jobs.__file__], [BIN.parent / "python"])
PEER = ([jobs.__file__], [preparation.PEER])
FLOAT64 = (["-m", f"{__package__}.in_float64"], [preparation.PEER, ROOT])


def run_job(
    job: str, engine: tuple[list[str], list[Path]], folder: Path, seconds: float
) -> Outcome:
    launcher, import_path = engine
    cache = {"XDG_CACHE_HOME": str(folder), "RELAY_COMPILE_CACHE": "1"}
    arguments = [job, preparation.INPUTS, folder / "result.npz", seconds]
    variables = preparation.environment(*import_path) | cache
    call(preparation.PYTHON, *launcher, *arguments, cwd=folder, env=variables)
    with np.load(folder / "result.npz") as archive:
        (first_answer, median), *answers = archive.values()
    return Outcome(first_answer, median, answers)


def judge(job: str, ours: list[Array], theirs: list[Array], folder: Path) -> str | None:
    """What is wrong with our answers. Numbers outside the tolerance must be as near the truth as the peer's."""
    if not theirs or not all(answer.size for answer in theirs):
        return f"ONNX Runtime's answers are {theirs}"
    problem = mismatch(ours, theirs)
    if problem and not type_mismatch(ours, theirs) and all(x.dtype.kind == "f" for x in theirs):
        exact = run_job(job, FLOAT64, folder, 0).answers
        our_error, their_error = largest_error(ours, exact), largest_error(theirs, exact)
        problem += (
            f"; {our_error:.1e} from a float64 run; ONNX Runtime is {their_error:.1e} from it"
        )
        if our_error <= ROUNDING_MARGIN * their_error:
            print(f"     {job}: {problem}", file=sys.stderr)
            return None
    return problem


def contest(job: str, rounds: int, seconds: float, folder: Path) -> tuple[list[str], str | None]:
    cold = run_job(job, OURS, folder, 0)
    pairs = [
        [run_job(job, engine, folder, seconds) for engine in (OURS, PEER)] for _ in range(rounds)
    ]
    ours, theirs = zip(*pairs, strict=True)
    starts, times = (
        [statistics.median(getattr(one, field) for one in runs) for runs in (ours, theirs)]
        for field in ("first_answer", "median")
    )
    figures = [1000 * times[0], 1000 * times[1], times[1] / times[0], cold.first_answer, *starts]
    problems = [mismatch(one.answers, cold.answers) for one in ours]
    problems.append(judge(job, cold.answers, theirs[0].answers, folder))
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
            with tempfile.TemporaryDirectory() as folder:
                row, problem = contest(job, options.rounds, options.seconds, Path(folder))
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
