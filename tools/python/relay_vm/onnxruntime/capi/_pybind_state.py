"""Another name for onnxruntime_pybind11_state."""

from typing import Any, NoReturn

from .._options import refuse
from .onnxruntime_pybind11_state import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """ONNX Runtime's quantiser imports its native routines even where it will not call them."""
    if not name.startswith("quantize_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def refused(*arguments: object) -> NoReturn:
        refuse(f"ONNX Runtime's native routine {name}")

    return refused
