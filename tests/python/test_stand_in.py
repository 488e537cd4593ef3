"""install_as_onnxruntime() and `python -m relay_vm run`, each in a process of its own."""

import os
import sys
from importlib.metadata import distribution

import pytest

from tools.benchmarks.command_line import CommandError, call

CHECKS = """
import importlib.metadata, importlib.util
assert importlib.util.find_spec("onnxruntime")
import onnxruntime, onnxruntime.capi._pybind_state as state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.transformers.io_binding_helper import TypeHelper
import relay_vm
assert onnxruntime is relay_vm.onnxruntime and InferenceSession is relay_vm.InferenceSession
assert state.InvalidArgument is InvalidArgument and issubclass(InvalidArgument, relay_vm.Error)
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert TypeHelper.ort_type_to_numpy_type("tensor(double)").__name__ == "float64"
assert importlib.util.find_spec("onnxruntime.training") is None
"""
WITH_CHILDREN = """
import multiprocessing, subprocess, sys
import onnxruntime
import neighbour

def name():
    return onnxruntime.__name__

if __name__ == "__main__":
    print(sys.argv[1:], name(), flush=True)
    for method in ["spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(name), flush=True)
    subprocess.run([sys.executable, "-c", "import onnxruntime; print(onnxruntime.__name__)"])
"""


@pytest.fixture
def python(tmp_path):
    """Runs a Python in which only the package and NumPy are installed."""
    (site := tmp_path / "site").mkdir()
    numpy = distribution("numpy")
    for top in {file.parts[0] for file in numpy.files} - {".."}:
        (site / top).symlink_to(numpy.locate_file(top))
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{site}"}
    return lambda *arguments: call(sys.executable, "-S", *arguments, cwd=tmp_path, env=environment)


def test_nothing_is_replaced_unless_asked(python):
    script = "import importlib.util, relay_vm.onnxruntime; print(importlib.util.find_spec('onnxruntime'))"
    assert python("-c", script) == "None\n"


def test_the_stand_in_needs_no_onnx_runtime(python, tmp_path):
    python("-c", "from relay_vm import install_as_onnxruntime as i; i(); i()" + CHECKS)
    (tmp_path / "checks.py").write_text(CHECKS)
    python("-m", "relay_vm", "run", "checks.py")


def test_an_installed_onnx_runtime_lends_its_tools_but_not_its_engine():
    script = """import relay_vm; relay_vm.install_as_onnxruntime()
from onnxruntime.quantization import calibrate, quantize_dynamic
print(calibrate.onnxruntime.__name__, "onnxruntime_pybind11" in open("/proc/self/maps").read())"""
    assert call(sys.executable, "-c", script) == "relay_vm.onnxruntime False\n"


def test_it_is_too_late_once_onnx_runtime_is_imported():
    script = "import onnxruntime, relay_vm; relay_vm.install_as_onnxruntime()"
    with pytest.raises(CommandError, match="already imported"):
        call(sys.executable, "-c", script, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})


@pytest.mark.parametrize(("folder", "program"), [(".", ["app/main.py"]), ("app", ["-m", "main"])])
def test_a_program_and_its_children_get_the_stand_in(tmp_path, folder, program):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(WITH_CHILDREN)
    (tmp_path / "app/neighbour.py").touch()
    printed = call(
        sys.executable, "-m", "relay_vm", "run", *program, "-h", "--", cwd=tmp_path / folder
    )
    assert printed == "['-h', '--'] " + "relay_vm.onnxruntime\n" * 4


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["exits.py"], 7, ""),
        (["fails.py"], 1, "Traceback"),
        (["absent.py"], 2, "there is no script absent.py"),
        (["-m", "absent"], 2, "there is no module absent"),
        ([], 2, "usage"),
    ],
)
def test_how_the_command_ends(python, tmp_path, arguments, status, message):
    (tmp_path / "exits.py").write_text("raise SystemExit(7)")
    (tmp_path / "fails.py").write_text(
        "import onnxruntime; onnxruntime.InferenceSession('absent.onnx')"
    )
    with pytest.raises(CommandError) as raised:
        python("-m", "relay_vm", "run", *arguments)
    assert raised.value.status == status and message in raised.value.stderr
