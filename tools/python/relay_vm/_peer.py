"""An ONNX model's graph, and its values as ONNX Runtime computes them. It needs both packages."""

import os
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ._runtime import Error
from ._tensors import Array

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

# Those that NumPy has. ONNX Runtime cannot return the others.
PLAIN_ELEMENTS = ["bool", "float16", "float", "double"]
PLAIN_ELEMENTS += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def _names_read(graph: onnx.GraphProto) -> set[str]:
    names = {output.name for output in graph.output}
    for node in graph.node:
        names.update(node.input)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                names |= _names_read(attribute.g)
    return names


class PeerModel:
    def __init__(self, path: str) -> None:
        if onnxruntime.__name__ != "onnxruntime":
            raise Error("compare needs ONNX Runtime itself, but Relay VM stands in for it here")
        self._folder = str(Path(path).absolute().parent)
        try:
            self._proto = onnx.load(path, "protobuf", load_external_data=False)
        except (OSError, DecodeError) as error:
            raise Error(f"cannot read {path} as ONNX: {error}") from None
        graph = self._proto.graph
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        read = _names_read(graph) - {""}
        nodes = [node for node in graph.node if node.op_type != "Constant"]
        # For each value that something reads, in order: the node that makes it.
        self.makers = {name: node for node in nodes for name in node.output if name in read}

    def describe(self, value: str) -> str:
        node = self.makers[value]
        return f"{node.op_type} {node.name or node.output[0]!r}, in its output {value!r}"

    def weights_of(self, value: str) -> list[str]:
        return [name for name in self.makers[value].input if name in self._weights]

    def weight(self, name: str) -> Array:
        if name not in self._weights:
            return np.empty(0)
        return onnx.numpy_helper.to_array(self._weights[name], self._folder)

    def all_values(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """Each node runs on its own, as the model says."""
        graph = self._proto.graph
        shown = {output.name for output in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=n) for n in self.makers if n not in shown)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", self._folder
        )
        plain = {f"tensor({element})" for element in PLAIN_ELEMENTS}
        try:
            session = onnxruntime.InferenceSession(self._proto.SerializeToString(), options)
            names = [output.name for output in session.get_outputs() if output.type in plain]
            return dict(zip(names, session.run(names, inputs), strict=True))
        except Exception as error:  # Its errors share no base.
            raise Error(f"ONNX Runtime cannot run the model: {error}") from None
