"""What a child process finds as `onnxruntime`. It puts relay_vm.onnxruntime in its own place."""

import importlib
import importlib.util
import sys
from pathlib import Path

del sys.modules[__name__]
if importlib.util.find_spec("relay_vm"):
    importlib.import_module("relay_vm").install_as_onnxruntime()
else:  # This is another environment's Python, which keeps what it has.
    sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    importlib.import_module(__name__)
