"""Each program in language/ has its inputs and TVM 0.19's results beside it."""

from pathlib import Path

import pytest
from harness import assert_matches

from tools.benchmarks.compare import read_arrays

CASES = sorted(Path(__file__).with_name("language").glob("*.relay"))


def numbered(arrays, prefix):
    return [arrays[f"{prefix}{i}"] for i in range(sum(name.startswith(prefix) for name in arrays))]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_gives_the_recorded_results(load, case):
    arrays = read_arrays(case.with_suffix(".npz"))
    assert_matches(load(case)(*numbered(arrays, "input_")), numbered(arrays, "output_"))
