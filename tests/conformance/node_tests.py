"""The node tests that the onnx package builds, and the few on which we follow ONNX Runtime."""

import copy
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from tools.benchmarks.compare import Array

NPY_TYPES = {
    getattr(onnx.TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# ONNX's own runner allows bfloat16 results this relative error.
BFLOAT16_TOLERANCE = 2**-6

ROUNDED_CORNERS = (
    "`align_corners` maps the result's last element to the input's last, as PyTorch does too. "
    "The reference measures the result before its length is rounded down."
)
# For each test that is judged by ONNX Runtime's result, how that differs from ONNX's reference.
FOLLOWS_ONNX_RUNTIME = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "`count_include_pad` counts only the declared padding, as PyTorch does too. "
        "The test also counts the part of a window that `ceil_mode` lets reach past it."
    ),
    "maxunpool_export_with_output_shape": (
        "The indices are offsets into `output_shape`, which is what MaxPool gives for an input of "
        "that shape. The reference reads them in the smaller shape that it infers."
    ),
    "resize_downsample_scales_cubic_align_corners": ROUNDED_CORNERS,
    "resize_downsample_scales_linear_align_corners": ROUNDED_CORNERS,
}


@dataclass(frozen=True)
class NodeTest:
    name: str
    # An expanded test holds an operator's definition, and counts towards that operator.
    operator: str
    model: onnx.ModelProto
    # Inputs and expected outputs. Empty if .npy files cannot hold them.
    data_sets: list[tuple[list[Array], list[Array]]]
    # The test's own tolerances.
    rtol: float
    atol: float
    # Whether a result is bfloat16, for which the project's own rule has no tolerance.
    is_coarse: bool


def fits_npy(graph: onnx.GraphProto) -> bool:
    return all(v.type.tensor_type.elem_type in NPY_TYPES for v in [*graph.input, *graph.output])


def is_bfloat16(value: onnx.ValueInfoProto) -> bool:
    return bool(value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16)


def with_float32_signature(original: onnx.ModelProto) -> onnx.ModelProto:
    """Passes bfloat16 inputs and outputs as float32, which holds them exactly."""
    model = copy.deepcopy(original)
    graph = model.graph
    for values in (graph.input, graph.output):
        for value in filter(is_bfloat16, values):
            inner, outer = value.name, f"{value.name}_as_float32"
            value.name, value.type.tensor_type.elem_type = outer, onnx.TensorProto.FLOAT
            if values is graph.input:
                cast = onnx.helper.make_node("Cast", [outer], [inner], to=onnx.TensorProto.BFLOAT16)
                graph.node.insert(0, cast)
            else:
                cast = onnx.helper.make_node("Cast", [inner], [outer], to=onnx.TensorProto.FLOAT)
                graph.node.append(cast)
    return model


def as_array(value: object) -> Array:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def load_node_tests() -> list[NodeTest]:
    """Sorted by name."""
    with warnings.catch_warnings():
        # Some expected values overflow on purpose.
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    models = {case.name: case.model for case in cases if case.model}
    tests = []
    for case in sorted(cases, key=lambda case: case.name):
        original = models[case.name]
        operator = models.get(case.name.partition("_expanded")[0], original).graph.node[-1].op_type
        model = with_float32_signature(original)
        is_coarse = any(map(is_bfloat16, original.graph.output))
        rtol = max(case.rtol, BFLOAT16_TOLERANCE) if is_coarse else case.rtol
        data_sets = [
            ([as_array(x) for x in inputs], [as_array(y) for y in outputs])
            for inputs, outputs in (case.data_sets if fits_npy(model.graph) else None) or []
        ]
        name = case.name.removeprefix("test_")
        tests.append(NodeTest(name, operator, model, data_sets, rtol, case.atol, is_coarse))
    return tests
