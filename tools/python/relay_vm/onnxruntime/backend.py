"""`relay_vm.backend`, under the names of `onnxruntime.backend`. It needs the package onnx."""

from ..backend import prepare, supports_device
from ..backend import run_model as run

__all__ = ["prepare", "run", "supports_device"]
