"""Models of the kinds that public bug reports show, each with its inputs and results in reported/.

The ONNX models have ONNX Runtime 1.32's results, and the Relay programs NumPy's.
"""

from pathlib import Path

import onnx
import pytest
from harness import assert_matches
from test_language_cases import numbered

from tools.benchmarks.compare import read_arrays

FOLDER = Path(__file__).with_name("reported")
MODELS = {path.stem: path for path in FOLDER.glob("*.relay")} | {
    path.parent.name: path for path in FOLDER.glob("*/model.onnx")
}


def tensors(folder, prefix):
    paths = (folder / f"{prefix}{i}.pb" for i in range(len(list(folder.glob(f"{prefix}*.pb")))))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def recorded_calls(model):
    """The inputs and the results of each call."""
    if model.suffix == ".relay":
        arrays = read_arrays(model.with_suffix(".npz"))
        return [(numbered(arrays, "input_"), numbered(arrays, "output_"))]
    folders = sorted(model.parent.glob("test_data_set_*"))
    return [(tensors(folder, "input_"), tensors(folder, "output_")) for folder in folders]


@pytest.mark.parametrize("name", sorted(MODELS))
def test_gives_the_recorded_results(relay, name):
    run, calls = relay.load(MODELS[name]), recorded_calls(MODELS[name])
    assert calls
    for inputs, results in calls:
        assert_matches(run(*inputs), results)
