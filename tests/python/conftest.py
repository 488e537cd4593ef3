"""The tests, and the programs that they start, import the package from the build folder."""

import os
import sys

from tools.benchmarks.command_line import BIN

PACKAGE_FOLDER = str(BIN.parent / "python")
sys.path.insert(0, PACKAGE_FOLDER)
os.environ["PYTHONPATH"] = PACKAGE_FOLDER
# No test may touch the user's compile cache. Those that need one ask for the fixture `cache`.
os.environ["RELAY_COMPILE_CACHE"] = "0"

import pytest  # noqa: E402

import relay_vm  # noqa: E402


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Turns on a compile cache of the test's own, and gives its folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("RELAY_COMPILE_CACHE")
    monkeypatch.delenv("RELAY_COMPILE_CACHE_SIZE", raising=False)
    return tmp_path / "cache/relay_vm"


@pytest.fixture(scope="module", params=["vm", "interpreter"])
def machine(request):
    """machine(model, params, **limits). The test runs on the VM and in the interpreter."""
    if request.param == "interpreter":
        return relay_vm.interpreter
    return lambda model, params=(), **limits: relay_vm.VirtualMachine(
        relay_vm.compile(model, params=params), **limits
    )
