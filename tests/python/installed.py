"""Checks an installed package on a real model, from an empty folder. `.ci/long` runs it.

python installed.py MODEL.onnx INPUTS.npz EXPECTED.npz [--repaired]
"""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import relay_vm

model, inputs, expected_file = sys.argv[1:4]
expected = np.load(expected_file)["arr_0"]
package = Path(relay_vm.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists()

relay_vm.compile(model).save("model.rvm")
result = relay_vm.VirtualMachine(relay_vm.load("model.rvm"), threads=2).run(**np.load(inputs))
np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)

relay_vm.install_as_onnxruntime()
assert importlib.metadata.version("onnxruntime") == relay_vm.onnxruntime.__version__

programs = Path(sys.prefix, "bin")
subprocess.run([programs / "relayc", model, "-o", "other.rvm"], check=True)
subprocess.run([programs / "relay-vm", "run", "other.rvm", "-i", inputs, "-o", "y.npy"], check=True)
np.testing.assert_allclose(np.load("y.npy"), expected, rtol=0, atol=1e-4)

if "--repaired" in sys.argv:
    binaries = [
        *package.glob("*.so"),
        package.parent / "relay_vm.scripts/relayc",
        programs / "relay-vm",
    ]
    assert len(binaries) == 4, binaries
    needed = subprocess.check_output(["ldd", *binaries], text=True)
    assert "LLVM" in needed and "not found" not in needed, needed
    for name, path in re.findall(r"(\S+) => (\S+)", needed):
        in_every_linux = re.match(r"lib(c|m|z|dl|rt|pthread|stdc\+\+|gcc_s)\.so", name)
        assert in_every_linux or Path(path).resolve().is_relative_to(sys.prefix), path
print(f"relay_vm {relay_vm.__version__} works in {sys.prefix}")
