"""Runs a float32 ONNX model in float64, to tell rounding from a fault."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from .compare import Array, Feeds

FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE


def widen_tensor(tensor: onnx.TensorProto) -> None:
    if tensor.data_type == FLOAT:
        values = numpy_helper.to_array(tensor).astype(np.float64)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def widen_graph(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for node in graph.node:
        for attribute in node.attribute:
            widen_tensor(attribute.t)
            widen_graph(attribute.g)
            if attribute.name in ("to", "dtype") and attribute.i == FLOAT:
                attribute.i = DOUBLE


def convolve(x: Array, w: Array, bias: Array | None, transposed: bool, attrs: Any) -> tuple[Array]:
    """The evaluator's own convolutions take hours on a real model."""
    rank = x.ndim - 2
    pads = attrs["pads"] or [0] * 2 * rank
    if attrs["auto_pad"] != "NOTSET" or pads[:rank] != pads[rank:] or attrs.get("output_shape"):
        raise NotImplementedError("a float64 convolution needs explicit, symmetric padding")
    result = torch.convolution(
        *(None if array is None else torch.tensor(array.copy()) for array in (x, w, bias)),
        stride=attrs["strides"] or [1] * rank,
        padding=pads[:rank],
        dilation=attrs["dilations"] or [1] * rank,
        transposed=transposed,
        output_padding=attrs.get("output_padding") or [0] * rank,
        groups=attrs["group"],
    )
    return (result.numpy(),)


class Conv(OpRun):
    def _run(self, x: Array, w: Array, bias: Array | None = None, **attrs: Any) -> tuple[Array]:
        return convolve(x, w, bias, False, attrs)


class ConvTranspose(OpRun):
    def _run(self, x: Array, w: Array, bias: Array | None = None, **attrs: Any) -> tuple[Array]:
        return convolve(x, w, bias, True, attrs)


class Erf(OpRun):
    """The evaluator's own rounds to float32."""

    def _run(self, x: Array) -> tuple[Array]:
        return (torch.erf(torch.tensor(x.copy())).numpy(),)


class GatherElements(OpRun):
    """The evaluator's own refuses indices that are smaller than the data on another axis."""

    def _run(self, data: Array, indices: Array, axis: int = 0) -> tuple[Array]:
        places: list[Array] = list(np.indices(indices.shape, sparse=True))
        places[axis] = indices
        return (data[tuple(places)],)


def run_in_float64(path: Path, feeds: Feeds) -> list[Array]:
    model = onnx.load(path)
    widen_graph(model.graph)
    wide = {k: v.astype(np.float64) if v.dtype == np.float32 else v for k, v in feeds.items()}
    evaluator = ReferenceEvaluator(model, new_ops=[Conv, ConvTranspose, Erf, GatherElements])
    return [np.asarray(output) for output in evaluator.run(None, wide)]
