from typing import Any

import numpy as np

from .._descriptions import NodeArg
from .._element_types import NUMBERS, dtype_of, tensor_type_name
from .._errors import InvalidArgument
from .._session import InferenceSession


def _type_of(ports: list[NodeArg], name: str) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise InvalidArgument(f"{name!r} is not one of {', '.join(port.name for port in ports)}")


def _types(session: InferenceSession) -> list[tuple[str, str]]:
    return [(port.name, port.type) for port in session.get_inputs() + session.get_outputs()]


class TypeHelper:
    """Converts between a session's types, such as "tensor(float)", and those of NumPy, PyTorch and ONNX."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        dtype = dtype_of(ort_type)
        return bool if dtype == np.bool_ else dtype.type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NUMBERS[dtype_of(ort_type).name]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(dtype_of(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        import torch

        return getattr(torch, dtype_of(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return TypeHelper.ort_type_to_numpy_type(
            tensor_type_name(str(torch_type).removeprefix("torch."))
        )

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_numpy_type(type) for name, type in _types(ort_session)}

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {name: TypeHelper.ort_type_to_onnx_type(type) for name, type in _types(ort_session)}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_torch_type(type) for name, type in _types(ort_session)}
