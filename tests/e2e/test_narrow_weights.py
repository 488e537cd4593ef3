"""Weights of 16, 8, 4 and 2 bits stay that small in the file, and are never widened by a call."""

import json
import math
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, i64
from onnx import helper, numpy_helper
from onnx_oracle import assert_agrees, noise

BITS = {
    ml_dtypes.int2: 2,
    ml_dtypes.uint2: 2,
    ml_dtypes.int4: 4,
    ml_dtypes.uint4: 4,
    np.int8: 8,
    np.uint8: 8,
}


class Graph:
    """An ONNX model of one input, "x", that is written a node at a time."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.constants = []

    def node(self, operator, *inputs, **attributes):
        """An input is a value's name, or an array for a new constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def levels(self, shape, dtype):
        limits = ml_dtypes.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, np.int16, True).astype(dtype)

    def quantized(self, shape, dtype, axis, block=0, has_zero_points=True, scale_type=np.float32):
        """Random weights behind a DequantizeLinear, and their values by NumPy."""
        counts = list(shape) if block else [1] * len(shape)
        counts[axis] = -(-shape[axis] // (block or 1))
        levels = self.levels(shape, dtype)
        scales = (self.random.uniform(0.05, 0.1, counts) / 2 ** BITS[dtype]).astype(scale_type)
        zeros = self.levels(counts, dtype) if has_zero_points else np.zeros(counts, dtype)
        given = [each if block else each.ravel() for each in [scales, zeros][: 1 + has_zero_points]]
        name = self.node("DequantizeLinear", levels, *given, axis=axis, block_size=block)

        def spread(values):
            return f32(values).repeat(block or 1, axis).take(range(shape[axis]), axis)

        return name, (f32(levels) - spread(zeros)) * spread(scales)

    def model(self, x, *outputs, shape=None, opset=21):
        element = helper.np_dtype_to_tensor_dtype(x.dtype)
        graph = helper.make_graph(
            self.nodes,
            "model",
            [helper.make_tensor_value_info("x", element, shape or x.shape)],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            self.constants,
        )
        return helper.make_model(
            graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]
        )


def kernels_of(relay, executable, x):
    """The source operators of each kernel that a call runs."""
    np.savez(relay.folder / "inputs.npz", x=x)
    profile = relay.vm("profile", executable, "-i", "inputs.npz", "--runs", 1, "--json")
    return [kernel["operators"] for kernel in json.loads(profile)["kernels"]]


def largest_intermediate(relay, model, *flags):
    """The elements of the largest tensor of a fixed shape that a kernel writes."""
    listing = relay.relayc(relay.save(model), "--emit", "lowered", *flags)
    shapes = re.findall(r"Tensor\[\(([\d, ]+)\), \w+\] = call_tir", listing)
    return max((math.prod(map(int, shape.split(","))) for shape in shapes), default=0)


def compile_narrow(relay, model, *flags):
    """Checks the file's size, and that no call decodes the weights. Gives the model as a function."""
    executable = relay.compile(model, *flags)
    limit = 1.15 * model.ByteSize() + 1e6
    assert 1.9 * model.ByteSize() > limit, "weights twice as wide would pass"
    assert executable.stat().st_size <= limit
    assert largest_intermediate(relay, model, *flags) < 100_000
    return lambda x: relay.run(executable, [x])


def test_float16_convolutions_and_products(relay):
    graph = Graph()

    def weights(*shape):
        return (noise(*shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float16)

    y = graph.node("Conv", "x", weights(256, 256, 3, 3), weights(256), pads=[1] * 4)
    statistics = [np.abs(weights(256)) + np.float16(0.5)] * 4
    y = graph.node("Relu", graph.node("BatchNormalization", y, *statistics))
    y = graph.node("Flatten", graph.node("Conv", y, weights(16, 256, 1, 1)))
    y = graph.node("Gemm", y, weights(1000, 1024), weights(1000), transB=1)
    x = noise(1, 256, 8, 8).astype(np.float16)
    model = graph.model(x, y)
    function = compile_narrow(relay, model)
    assert_agrees(function, model, [x])
    assert len(kernels_of(relay, relay.compile(model), x)) <= 5


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
def test_a_cast_of_weights_to_float32(relay, dtype):
    graph = Graph()
    stored = (noise(1200, 1300) * 20).astype(dtype)
    y = graph.node("Gemm", "x", graph.node("Cast", stored, to=onnx.TensorProto.FLOAT), transB=1)
    x = noise(7, 1300)
    assert_matches(compile_narrow(relay, graph.model(x, y))(x), [x @ f32(stored).T])


def test_int8_convolutions_between_quantised_activations(relay):
    # Scales that are powers of two keep every sum exact, so no result is near a tie by chance.
    graph = Graph()

    def rounded(x, scale):
        parameters = [f32(scale), np.uint8(120)]
        return graph.node(
            "DequantizeLinear", graph.node("QuantizeLinear", x, *parameters), *parameters
        )

    def layer(operator, x, shape, **attributes):
        scales = f32(2.0 ** -graph.random.integers(11, 13, shape[0]))
        weights = graph.node(
            "DequantizeLinear",
            graph.levels(shape, np.int8),
            scales,
            np.zeros(shape[0], np.int8),
            axis=0,
        )
        biases = graph.levels(shape[:1], np.int8).astype(np.int32)
        return graph.node(
            operator,
            x,
            weights,
            graph.node("DequantizeLinear", biases, scales, axis=0),
            **attributes,
        )

    y = first = rounded("x", 2**-4)
    y = rounded(layer("Conv", y, (256, 256, 3, 3), pads=[1] * 4), 2**-4)
    y = rounded(graph.node("Add", y, first), 2**-4)
    y = rounded(layer("Conv", y, (256, 1, 5, 5), pads=[2] * 4, group=256), 2**-6)
    y = rounded(layer("Conv", y, (128, 128, 3, 3), pads=[1] * 4, strides=[2, 2], group=2), 2**-6)
    y = layer("Gemm", graph.node("Flatten", y), (500, 2048), transB=1)
    x = noise(1, 256, 8, 8)
    model = graph.model(x, y)
    assert_agrees(compile_narrow(relay, model), model, [x])
    # The four layers take the conversions as their epilogues. The rest prepare the input, and flatten.
    assert len(kernels_of(relay, relay.compile(model), x)) <= 6


@pytest.mark.parametrize(
    ("dtype", "has_zero_points"),
    [(ml_dtypes.uint4, True), (ml_dtypes.int4, True), (ml_dtypes.int4, False)],
)
def test_4_bit_blocks_before_a_product(relay, dtype, has_zero_points):
    graph = Graph()
    first, _ = graph.quantized((1024, 1501), dtype, 0, 32, has_zero_points)
    second, _ = graph.quantized((1000, 1501), dtype, 1, 64, has_zero_points)
    y = graph.node("Gemm", graph.node("Relu", graph.node("MatMul", "x", first)), second, transB=1)
    model = graph.model(noise(1, 1024), y, shape=["rows", 1024])
    function = compile_narrow(relay, model)
    assert_agrees(function, model, [noise(1, 1024)], [noise(3, 1024)], [noise(50, 1024)])


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("dtype", [ml_dtypes.int2, ml_dtypes.uint2, np.uint8])
def test_other_widths_in_blocks(relay, dtype, level):
    graph = Graph()
    weights, values = graph.quantized((2048, 6000 // BITS[dtype]), dtype, 0, 128)
    x = noise(9, 2048)
    model = graph.model(x, graph.node("MatMul", "x", weights), opset=25)
    assert_matches(compile_narrow(relay, model, level)(x), [x @ values])


@pytest.mark.parametrize(("dtype", "block"), [(np.int8, 0), (ml_dtypes.uint4, 32)])
def test_gathers_decode_only_their_rows(relay, dtype, block):
    graph = Graph()
    table, values = graph.quantized((12000, 256), dtype, 1 if block else 0, block)
    x = i64([[0, 11999, -1], [77, 5, 77]])
    rows = [graph.node("Gather", table, indices) for indices in ["x", graph.node("Neg", "x")]]
    function = compile_narrow(relay, graph.model(x, *rows, shape=["batch", "tokens"]))
    assert_matches(function(x), [values[x], values[-x]])
    assert "out of range" in relay.refusal(function, i64([[12000]]))


def test_a_float16_table_stays_narrow_behind_a_cast(relay):
    graph = Graph()
    table = noise(6000, 128).astype(np.float16)
    x = i64([3, 5999, 0])
    y = graph.node("Gather", graph.node("Cast", table, to=onnx.TensorProto.FLOAT), "x")
    assert_matches(compile_narrow(relay, graph.model(x, y))(x), [f32(table)[x]])


def test_a_table_that_is_also_the_output_layer_is_never_decoded_whole(relay):
    graph = Graph()
    table, values = graph.quantized((500, 64), np.int8, 0)
    y = graph.node("Gemm", graph.node("Gather", table, "x"), table, transB=1)
    x = i64([4, 499])
    executable = relay.compile(graph.model(x, y))
    assert_matches(relay.run(executable, [x]), [values[x] @ values.T])
    assert ["DequantizeLinear"] not in kernels_of(relay, executable, x)


def test_a_depthwise_convolution_still_joins_the_pointwise_one(relay):
    graph = Graph()
    depthwise, _ = graph.quantized((128, 1, 3, 3), np.int8, 0)
    pointwise, _ = graph.quantized((32, 128, 1, 1), np.uint8, 0)
    y = graph.node("Relu", graph.node("Conv", "x", depthwise, pads=[1] * 4, group=128))
    x = noise(1, 128, 40, 40)
    model = graph.model(x, graph.node("Conv", y, pointwise))
    executable = relay.compile(model)
    assert_agrees(lambda x: relay.run(executable, [x]), model, [x])
    assert ["Conv", "Relu", "Conv"] in kernels_of(relay, executable, x)


def test_the_part_of_the_weights_that_a_call_picks_is_decoded_alone(relay):
    graph = Graph()
    experts, values = graph.quantized((8, 256, 1024), np.int8, 2)
    part = graph.node("Slice", experts, "x", graph.node("Add", "x", i64([1])), i64([0]))
    rows = noise(4, 256)
    x = i64([5])
    function = compile_narrow(relay, graph.model(x, graph.node("MatMul", rows, part)))
    assert_matches(function(x), [rows @ values[5:6]])


MOVES = [
    ("Transpose", [], {"perm": [2, 0, 1]}, lambda w: w.transpose(2, 0, 1)),
    ("Reshape", [[6 * 40, 64]], {}, lambda w: w.reshape(-1, 64)),
    ("Reshape", [[6, 40 * 64]], {}, lambda w: w.reshape(6, -1)),
    ("Reshape", [[6, 5, 8, 1, 4, 16]], {}, lambda w: w.reshape(6, 5, 8, 1, 4, 16)),
    ("Reshape", [[160, 96]], {}, lambda w: w.reshape(160, 96)),
    ("Slice", [[16, 32], [40, 64], [1, 2]], {}, lambda w: w[:, 16:, 32:]),
    ("Slice", [[1, 4, 3], [6, 39, 60], [0, 1, 2]], {}, lambda w: w[1:, 4:39, 3:60]),
    ("Slice", [[-1, 1], [-99, 64], [1, 2], [-1, 2]], {}, lambda w: w[:, ::-1, 1::2]),
]


@pytest.mark.parametrize(
    ("dtype", "axis", "block"),
    [
        (np.int8, 0, 0),
        (np.uint8, 1, 0),
        (np.int8, 2, 0),
        (ml_dtypes.int4, 1, 16),
        (ml_dtypes.uint4, 2, 32),
    ],
)
def test_moved_weights_keep_their_scales(relay, dtype, axis, block):
    graph = Graph()
    weights, values = graph.quantized((6, 40, 64), dtype, axis, block)
    x = f32([2])
    outputs, expected = [], []
    for operator, lists, attributes, move in MOVES:
        moved = graph.node(operator, weights, *map(i64, lists), **attributes)
        rows = noise(3, move(values).shape[-2])
        outputs += [
            graph.node("Mul", moved, "x"),
            graph.node("MatMul", graph.node("Mul", rows, "x"), moved),
        ]
        expected += [move(values) * x, rows * x @ move(values)]
    assert_matches(relay.load(graph.model(x, *outputs))(x), expected)


def test_what_is_small_again_still_folds(relay):
    graph = Graph()
    weights, values = graph.quantized((600, 500), np.int8, 1)
    norms = graph.node("ReduceSum", graph.node("Mul", weights, weights), i64([0]), keepdims=0)
    x = noise(500)
    executable = relay.compile(graph.model(x, graph.node("Add", "x", norms)))
    assert_matches(relay.run(executable, [x]), [x + (values * values).sum(0)])
    assert kernels_of(relay, executable, x) == [["Add"]]


def test_weights_that_no_encoding_holds_are_still_decoded_only_once(relay):
    graph = Graph()
    levels, scale = graph.random.integers(-999, 999, (400, 300), np.int16), f32(0.001)
    left, values = graph.quantized((200, 50), np.int8, 0)
    y = graph.node(
        "MatMul", left, graph.node("MatMul", "x", graph.node("DequantizeLinear", levels, scale))
    )
    x = noise(50, 400)
    executable = relay.compile(graph.model(x, y))
    assert_matches(relay.run(executable, [x]), [values @ (x @ (levels * scale))])
    assert kernels_of(relay, executable, x) == [["MatMul"], ["MatMul"]]
