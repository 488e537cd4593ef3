"""What a session says of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._types import Port, Type
from ._element_types import tensor_type_name

Length = int | str | None
# A name, an element type, a shape and the containers around the tensors, as the model declares them.
Declaration = Sequence[Any]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[Length]


@dataclass
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 2**63 - 1
    """The default is ONNX Runtime's mark of a model without one."""
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


def copies_of(ports: Sequence[NodeArg]) -> list[NodeArg]:
    return [NodeArg(port.name, port.type, list(port.shape)) for port in ports]


def type_name(type: Type) -> str:
    if type.dtype:
        return tensor_type_name(type.dtype)
    container = {"OnnxSequence": "seq", "OnnxOptional": "optional"}.get(type.name or "")
    return f"{container}({type_name(type.parts[0])})" if container else str(type)


def _input_length(compiled: Length, declared: Length) -> Length:
    return declared if compiled is None and isinstance(declared, str) else compiled


def _output_length(compiled: Length, declared: Length) -> Length:
    return compiled if isinstance(compiled, int) or declared is None else declared


def describe_ports(
    ports: Sequence[Port], declarations: Sequence[Declaration], are_outputs: bool
) -> list[NodeArg]:
    """As in ONNX Runtime, a length is what the model declares, unless inference finds its number."""
    shapes: Mapping[str, Any] = {name: shape for name, _, shape, _ in declarations}
    merge = _output_length if are_outputs else _input_length
    described = []
    for name, type in ports:
        shape, declared = list(type.shape), shapes.get(name)
        if declared is not None and len(declared) == len(shape):
            shape = list(map(merge, shape, declared))
        elif declared and not shape:  # Its rank depends on the run.
            shape = list(declared)
        described.append(NodeArg(name, type_name(type), shape))
    return described


def _declared_type_name(element: str, containers: Sequence[str]) -> str:
    return "(".join([*containers, tensor_type_name(element)]) + ")" * len(containers)


def describe_declared(declarations: Sequence[Declaration]) -> list[NodeArg]:
    return [
        NodeArg(name, _declared_type_name(element, containers), list(shape or ()))
        for name, element, shape, containers in declarations
    ]
