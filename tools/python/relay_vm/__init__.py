"""Compiles ONNX models and Relay programs, and runs them."""

from ._compile import compile, interpreter, to_python
from ._executable import Executable, load
from ._language_model import LanguageModel
from ._machine import Interpreter, Stream, VirtualMachine
from ._pipeline import Pipeline, StageStatistics
from ._runtime import VERSION, Cancelled, Error
from ._stand_in import install_as_onnxruntime
from ._types import Constructor, Port, Signature, Type
from ._values import ADT, Closure, Reference
from .onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    SessionOptions,
    get_available_providers,
)

__version__ = VERSION
__all__ = [
    "ADT",
    "Cancelled",
    "Closure",
    "Constructor",
    "Error",
    "Executable",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Interpreter",
    "LanguageModel",
    "NodeArg",
    "Pipeline",
    "Port",
    "Reference",
    "SessionOptions",
    "Signature",
    "StageStatistics",
    "Stream",
    "Type",
    "VirtualMachine",
    "compile",
    "get_available_providers",
    "install_as_onnxruntime",
    "interpreter",
    "load",
    "to_python",
]
