"""The tests, and the programs that they start, import the package from the build folder."""

import os
import sys

from tools.benchmarks.command_line import BIN

PACKAGE_FOLDER = str(BIN.parent / "python")
sys.path.insert(0, PACKAGE_FOLDER)
os.environ["PYTHONPATH"] = PACKAGE_FOLDER

import pytest  # noqa: E402

import relay_vm  # noqa: E402


@pytest.fixture(scope="module", params=["vm", "interpreter"])
def machine(request):
    """machine(model, params, **limits). The test runs on the VM and in the interpreter."""
    if request.param == "interpreter":
        return relay_vm.interpreter
    return lambda model, params=(), **limits: relay_vm.VirtualMachine(
        relay_vm.compile(model, params=params), **limits
    )
