"""Runs the node tests of the onnx package through relayc and relay-vm.

A wrong value or a crash always fails the command; a refusal does so only under --check.
"""

import argparse
import os
import re
import shlex
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as MissingKernel

from tools.benchmarks.command_line import ROOT, CommandError, compile_model, run
from tools.benchmarks.compare import Array, close, mismatch, type_mismatch

from .node_tests import FOLLOWS_ONNX_RUNTIME, NodeTest, load_node_tests

SUPPORT_PAGE = ROOT / "docs/onnx_support.md"
FAILURES_HEADING = "## Operators with failing tests"


class Outcome(Enum):
    EXACT = "passed"
    RANDOM = "passed by distribution"
    FOLLOWS = "passed with ONNX Runtime's values"
    REFUSED = "refused"
    FAULT = "FAULT"


@dataclass(frozen=True)
class Result:
    case: NodeTest
    outcome: Outcome
    reason: str = ""


def onnx_runtime_results(model: onnx.ModelProto, inputs: list[Array]) -> list[Array]:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in model.graph.input]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def plausible(draws: Array, chances: Array) -> bool:
    """Whether the number of successes is within four standard deviations of its mean."""
    return bool(abs(np.sum(draws - chances)) <= 4 * np.sqrt(np.sum(chances * (1 - chances))))


def bernoulli_problem(inputs: list[Array], got: list[Array]) -> str | None:
    fits = np.isin(got[0], (0, 1)).all() and plausible(got[0], inputs[0])
    return None if fits else "the draws do not follow their probabilities"


def dropout_problem(inputs: list[Array], got: list[Array]) -> str | None:
    x, ratio, _ = inputs
    kept = got[1] if len(got) > 1 else got[0] != 0
    if not close(got[0], x * kept / (1 - ratio)).all():
        return "a value is neither dropped nor scaled"
    return None if plausible(kept, np.full(x.shape, 1 - ratio)) else "the wrong share is dropped"


def within_own_tolerance(case: NodeTest, got: list[Array], expected: list[Array]) -> bool:
    pairs = zip(got, expected, strict=True)
    return all(np.allclose(a, b, case.rtol, case.atol, equal_nan=True) for a, b in pairs)


def onnx_runtime_misses(case: NodeTest, inputs: list[Array], expected: list[Array]) -> bool:
    try:
        return not within_own_tolerance(case, onnx_runtime_results(case.model, inputs), expected)
    except (Fail, InvalidGraph, MissingKernel):
        return False


def value_problem(
    case: NodeTest, inputs: list[Array], got: list[Array], expected: list[Array]
) -> str | None:
    """Holds results to the project's rule, and to the test's own tolerance, which may be stricter.

    A few tests ask for more digits than their graph's arithmetic keeps. ONNX Runtime misses those too.
    """
    if problem := (type_mismatch if case.is_coarse else mismatch)(got, expected):
        return problem
    if within_own_tolerance(case, got, expected):
        return None
    if not case.is_coarse and onnx_runtime_misses(case, inputs, expected):
        return None
    return "a result is outside the test's own tolerance"


def judge(case: NodeTest, inputs: list[Array], got: list[Array], expected: list[Array]) -> Result:
    drops = case.operator == "Dropout" and len(inputs) == 3 and inputs[1] > 0 and inputs[2]
    if drops or case.operator == "Bernoulli":
        random_problem = dropout_problem if drops else bernoulli_problem
        passed, problem = (
            Outcome.RANDOM,
            type_mismatch(got, expected) or random_problem(inputs, got),
        )
    elif case.name in FOLLOWS_ONNX_RUNTIME:
        passed, problem = Outcome.FOLLOWS, mismatch(got, onnx_runtime_results(case.model, inputs))
    else:
        passed, problem = Outcome.EXACT, value_problem(case, inputs, got, expected)
    return Result(case, Outcome.FAULT, problem) if problem else Result(case, passed)


def reason_of(error: CommandError) -> str:
    """The message without its place, so that like failures group and no path reaches the page."""
    message = error.stderr.partition("error: ")[2] or str(error)
    return " ".join(re.sub(r"/\S+/", "", message).split())[:200]


def run_case(flags: list[str], case: NodeTest) -> Result:
    result = Result(case, Outcome.FAULT, "the test has no data")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "model.onnx")
        source.write_bytes(case.model.SerializeToString())
        try:
            executable = compile_model(source, Path(folder, "model.rvm"), *flags)
            for inputs, expected in case.data_sets:
                result = judge(case, inputs, run(executable, inputs), expected)
                if result.outcome is Outcome.FAULT:
                    break
        except CommandError as error:
            refused = error.status == 1 and "internal error" not in error.stderr
            return Result(case, Outcome.REFUSED if refused else Outcome.FAULT, reason_of(error))
    return result


def table_rows(groups: dict[tuple[str, str], list[str]]) -> list[str]:
    return [f"| {op} | {why} | {', '.join(names)} |" for (op, why), names in sorted(groups.items())]


def failure_lines(results: list[Result]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        if result.reason:
            reason = re.sub(r"([|`<*\[\\])", r"\\\1", result.reason)
            groups[result.case.operator, reason].append(f"`{result.case.name}`")
    return table_rows(groups)


def departure_lines(results: list[Result]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in (result.case for result in results if result.outcome is Outcome.FOLLOWS):
        groups[case.operator, FOLLOWS_ONNX_RUNTIME[case.name]].append(f"`{case.name}`")
    return table_rows(groups)


def support_page(results: list[Result], left_out: int) -> str:
    passes: dict[str, list[bool]] = defaultdict(list)
    for result in results:
        passes[result.case.operator].append(not result.reason)
    whole = [f"{op} ({len(marks)})" for op, marks in sorted(passes.items()) if all(marks)]
    partly = [f"{op} ({sum(m)} of {len(m)})" for op, m in sorted(passes.items()) if not all(m)]
    outcomes = [result.outcome for result in results]
    lines = [
        "# ONNX support",
        "",
        "`tools/evaluate.sh conformance --write` writes this page from the node tests of "
        f"onnx {onnx.__version__}.",
        f"Of {len(results)} tests, {outcomes.count(Outcome.EXACT)} give the expected values, "
        f"{outcomes.count(Outcome.RANDOM)} of random operators give the expected distribution, and "
        f"{outcomes.count(Outcome.FOLLOWS)} give ONNX Runtime's values.",
        f"Another {left_out} are not run, since `.npy` files cannot hold their inputs or outputs.",
        "A result must be within the test's own tolerance, unless ONNX Runtime's is not either, and "
        "within [ours](testing.md#when-results-agree). bfloat16 has only the former.",
        "",
        "## Operators that pass all their tests",
        "",
        ", ".join(whole),
        "",
        "## Tests on which we follow ONNX Runtime",
        "",
        "ONNX Runtime and ONNX's reference differ on these, and exported models rely on the former.",
        "",
        "| Operator | Reason | Tests |",
        "| --- | --- | --- |",
        *departure_lines(results),
        "",
        FAILURES_HEADING,
        "",
        f"Tests passed: {', '.join(partly)}",
        "",
        "| Operator | Reason | Tests |",
        "| --- | --- | --- |",
        *failure_lines(results),
    ]
    return "\n".join(lines) + "\n"


def known_failures() -> set[str]:
    failures = SUPPORT_PAGE.read_text().partition(FAILURES_HEADING)[2]
    rows = [line for line in failures.splitlines() if line.startswith("|")]
    return {name for row in rows for name in re.findall(r"`([^`]+)`", row.split(" | ")[-1])}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the tests whose names contain one of these")
    add("--write", action="store_true", help="rewrite docs/onnx_support.md")
    add("--check", action="store_true", help="fail on a refusal that the page does not list")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--relayc-flags", type=shlex.split, default=[], help="as in =-O0")
    options = parser.parse_args()
    if options.write and options.names:
        parser.error("--write needs every test, so it takes no names")
    if options.check and not SUPPORT_PAGE.exists():
        parser.error(f"{SUPPORT_PAGE} is missing: make it with --write")
    return options


def main() -> int:
    options = parse_options()
    allowed = known_failures() if options.check else None
    parts = options.names or [""]
    chosen = [test for test in load_node_tests() if any(p in f"test_{test.name}" for p in parts)]
    cases = [test for test in chosen if test.data_sets]
    if not cases:
        sys.exit("no test matches")
    results, failed = [], 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(partial(run_case, options.relayc_flags), cases):
            results.append(result)
            name = result.case.name
            if result.reason and (result.outcome is Outcome.FAULT or name not in (allowed or ())):
                print(f"{result.outcome.value} {name}: {result.reason}", flush=True)
                failed += result.outcome is Outcome.FAULT or options.check
    if options.write:
        SUPPORT_PAGE.parent.mkdir(exist_ok=True)
        SUPPORT_PAGE.write_text(support_page(results, len(chosen) - len(cases)))
    outcomes = [result.outcome for result in results]
    print(", ".join(f"{outcomes.count(outcome)} {outcome.value}" for outcome in Outcome))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
