import pytest
from harness import ROOT, assert_matches

from tools.benchmarks.compare import read_arrays, write_arrays
from tools.benchmarks.programs.make_inputs import all_inputs
from tools.benchmarks.programs.twins import WEIGHTS

PROGRAMS = ROOT / "tools/benchmarks/programs"
INPUTS = all_inputs()


def expected(name):
    return list(read_arrays(PROGRAMS / f"expected/{name}.npz").values())


@pytest.mark.parametrize("name", INPUTS)
def test_with_weights_as_inputs(load, name):
    assert_matches(load(PROGRAMS / f"{name}.relay")(*INPUTS[name].values()), expected(name))


@pytest.mark.parametrize("name", [name for name in INPUTS if WEIGHTS[name]])
def test_with_weights_bound(relay, name):
    inputs = dict(INPUTS[name])
    write_arrays(relay.folder / "weights.npz", {key: inputs.pop(key) for key in WEIGHTS[name]})
    executable = relay.compile(PROGRAMS / f"{name}.relay", "--params", "weights.npz")
    assert_matches(relay.run(executable, inputs), expected(name))
