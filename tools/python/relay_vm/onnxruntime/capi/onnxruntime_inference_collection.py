"""The classes that ONNX Runtime writes in Python."""

from .._binding import IOBinding
from .._devices import OrtDevice
from .._session import InferenceSession
from .._values import OrtValue, copy_tensors

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "copy_tensors"]
