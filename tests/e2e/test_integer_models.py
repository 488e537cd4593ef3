"""Quantised models run in integers: their results have NumPy's bits, on each target."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
from harness import assert_matches, f32, i32
from onnx_oracle import assert_agrees, noise
from operator_program import onnx_reference
from quantized_graph import Graph, random_levels


def host_targets():
    if platform.machine() != "x86_64":
        return ["native"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"x86-64-v3": "avx2", "x86-64-v3+vnni": "avx_vnni", "x86-64-v4+vnni": "avx512_vnni"}
    return ["x86-64", "native", *(name for name, flag in needs.items() if flag in flags)]


@pytest.fixture(params=host_targets())
def run(request, relay):
    def compile_and_run(graph, outputs):
        return relay.load(graph.model(*outputs), "-O3", "--target", request.param)(*graph.inputs)

    return compile_and_run


def assert_same_bits(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def to_levels(steps, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(steps) + int(zero), limits.min, limits.max).astype(zero.dtype)


def convolution(g, x, zero, weights, weight_zeros, unknown_sizes=False, **window):
    """Adds a convolution in QDQ form. Gives its output, and the levels expected there."""
    filters, scale = len(weights), f32(0.0213)
    scales = np.abs(noise(filters)) * f32(0.01) + f32(0.001)
    bias = i32(noise(filters) * 3000)
    along = (-1,) + (1,) * (x.ndim - 2)
    centred = np.float64(weights) - weight_zeros.reshape(*along, 1)
    sums = onnx_reference("Conv", np.float64(x) - int(zero), centred, np.float64(bias), **window)
    result_scale = f32(np.std(sums * scales.reshape(along)) * scale / 50)
    result = g.node(
        "Conv",
        g.node("DequantizeLinear", g.input(x, unknown_sizes), scale, zero),
        g.node("DequantizeLinear", weights, scales, weight_zeros, axis=0),
        g.node("DequantizeLinear", bias, scale * scales, axis=0),
        **window,
    )
    factors = (scale * scales / result_scale).reshape(along)
    return g.node("QuantizeLinear", result, result_scale, zero), to_levels(
        f32(sums) * factors, zero
    )


# The channels, the weights' shape, and the attributes.
WINDOWS = {
    "dense": [
        (3, (24, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
        (1, (8, 1, 2, 5), {"pads": [0, 3, 1, 0], "strides": [1, 3]}),
        (3, (8, 3, 4, 4), {"strides": [4, 4]}),
        (70, (40, 70, 3, 3), {"pads": [1, 0, 2, 1]}),
        (20, (36, 20, 1, 1), {}),
        (16, (8, 16, 3, 3), {"pads": [2] * 4, "dilations": [2, 2]}),
        (24, (12, 8, 3, 3), {"pads": [1] * 4, "group": 3}),
    ],
    "depthwise": [
        (40, (40, 1, 3, 3), {"pads": [1] * 4, "group": 40}),
        (19, (19, 1, 5, 5), {"pads": [2, 1, 2, 3], "strides": [2, 2], "group": 19}),
        (16, (16, 1, 3, 3), {"pads": [3] * 4, "dilations": [3, 3], "group": 16}),
        (8, (16, 1, 3, 3), {"pads": [1] * 4, "group": 8}),
        (8, (8, 1, 2, 9), {"pads": [1, 4, 0, 4], "group": 8}),
    ],
}


@pytest.mark.parametrize("kind", WINDOWS)
@pytest.mark.parametrize(
    ("zero", "weight_type", "unknown_sizes"),
    [
        (np.uint8(0), np.int8, False),
        (np.uint8(131), np.int8, True),
        (np.int8(-7), np.int8, False),
        (np.uint8(90), np.uint8, False),
    ],
    ids=["after-relu", "unknown-sizes", "signed", "unsigned-weights"],
)
def test_convolutions(run, kind, zero, weight_type, unknown_sizes):
    g, cases = Graph(), []
    for channels, shape, window in WINDOWS[kind]:
        x, weights = (
            random_levels(zero.dtype, 2, channels, 9, 19),
            random_levels(weight_type, *shape),
        )
        zeros = random_levels(weight_type, shape[0]) * (weight_type == np.uint8)
        cases.append(convolution(g, x, zero, weights, zeros, unknown_sizes, **window))
    outputs, expected = zip(*cases, strict=True)
    assert_same_bits(run(g, outputs), expected)


def test_the_largest_products_sum_exactly(run):
    g, one = Graph(), f32(1)
    rows = np.full((33, 4096), 255, np.uint8)
    weights = np.tile(np.int8([-128, 127]), (4096, 17))
    # An odd term, which a float32 sum of this size would lose.
    rows[:, 0], weights[0] = 1, 3
    sums = np.int64(rows) @ np.int64(weights)
    bias = f32(-sums[0])
    x, image = g.input(rows), g.input(rows.T.reshape(1, 4096, 3, 11))
    filters = weights.T.reshape(34, 4096, 1, 1)
    real = [g.node("DequantizeLinear", each, one) for each in (x, weights, image, filters)]
    outputs = [
        g.node("MatMulInteger", x, weights),
        g.node("Add", g.node("MatMul", *real[:2]), bias),
        g.node("Conv", *real[2:], bias),
    ]
    rest = f32(sums + np.int64(bias))
    assert rest.all()
    assert_same_bits(run(g, outputs), [i32(sums), rest, rest.T.reshape(1, 34, 3, 11)])


def test_a_sum_that_could_overflow_stays_float(relay):
    g, one, depth = Graph(), f32(1), 70_000
    left = g.node("DequantizeLinear", g.input(np.full((1, depth), 255, np.uint8)), one)
    right = g.node("DequantizeLinear", np.full((depth, 2), -128, np.int8), one)
    got = relay.load(g.model(g.node("MatMul", left, right)))(*g.inputs)
    assert_matches(got, [f32([[255 * -128 * depth] * 2])])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_function_between_scales_is_right_for_every_level(run, dtype):
    g, zero = Graph(), dtype(77)
    levels = np.arange(3 * 259).astype(dtype).reshape(3, 259)
    x = g.node("DequantizeLinear", g.input(levels), f32(0.043), zero)
    gate = g.node("QuantizeLinear", g.node("Sigmoid", x), f32(0.0041), zero)
    swish = g.node("Mul", x, g.node("DequantizeLinear", gate, f32(0.0041), zero))
    result = g.node("QuantizeLinear", swish, f32(0.0173), zero)
    real = (np.float64(levels) - 77) * f32(0.043)
    gates = to_levels(1 / (1 + np.exp(-real)) / f32(0.0041), zero)
    expected = to_levels(real * (np.float64(gates) - 77) * f32(0.0041) / f32(0.0173), zero)
    assert_same_bits(run(g, [gate, result]), [gates, expected])


def residual_network(dtype):
    """Scales are powers of two, so that float32 computes it exactly."""
    g, lowest = Graph(), dtype(np.iinfo(dtype).min)

    def rounded(x, exponent, zero):
        scale = f32(2.0**exponent)
        return g.node("DequantizeLinear", g.node("QuantizeLinear", x, scale, zero), scale, zero)

    def layer(x, *shape):
        weights = g.node("DequantizeLinear", random_levels(np.int8, *shape), f32(2**-10))
        return g.node("Conv", x, weights, pads=[shape[-1] // 2] * 4)

    x = rounded(g.input(noise(1, 3, 12, 12)), -5, dtype(101))
    x = g.node("Relu", layer(x, 16, 3, 3, 3))
    x = rounded(g.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), -7, lowest)
    paths = (
        rounded(layer(x, 32, 16, 3, 3), -6, dtype(33)),
        rounded(layer(x, 32, 16, 1, 1), -7, dtype(8)),
    )
    x = rounded(g.node("Clip", g.node("Add", *paths), f32(0), f32(1.5)), -7, lowest)
    x = g.node("MaxPool", x, kernel_shape=[2, 2])
    x = g.node("Pad", g.node("Concat", x, x, axis=1), np.int64([0, 0, 1, 0, 0, 0, 0, 1]))
    return g, g.model(g.node("QuantizeLinear", layer(x, 8, 64, 1, 1), f32(2**-7), dtype(5)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_residual_network_gives_onnx_runtimes_levels(load, dtype):
    g, model = residual_network(dtype)
    assert_agrees(load(model), model, g.inputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_tensors_stay_bytes_between_layers(relay, dtype):
    source = relay.save(residual_network(dtype)[1])
    listing = relay.relayc(source, "--emit", "lowered")
    results = re.findall(r"let %\w+: Tensor\[\(1, [\d, ]+\), (\w+)\] = call_tir", listing)
    assert len(results) >= 6 and set(results) <= {"uint8", "int8"}


@pytest.mark.parametrize("length", [0, 5, 16, 4096 + 21, 100_003])
def test_dynamic_quantisation_finds_the_range_wherever_it_ends(load, length):
    g = Graph()
    x = g.input(noise(length), unknown_sizes=True)
    model = g.model(*g.node("DynamicQuantizeLinear", x, outputs=3))
    calls = [[noise(length)], [np.abs(noise(length))], [-np.abs(noise(length))]]
    for place in (0, length // 2, length - 1) if length else ():
        calls.append([noise(length)])
        calls[-1][0][[place, place - 1]] = -20, 31
    assert_agrees(load(model), model, *calls)


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_a_nan_reaches_the_dynamic_scale(load, nan):
    g, x = Graph(), noise(50)
    x[7] = nan
    _, scale, _ = g.node("DynamicQuantizeLinear", g.input(x), outputs=3)
    assert np.isnan(load(g.model(scale))(x)[0])


def test_qnn_refuses_a_scale_of_zero(relay):
    program = "def @main(%x: Tensor[(4), int32]) { qnn.requantize(%x, 1f, 0, 0f, 0) }"
    assert "the result's scale holds 0" in relay.refusal(relay.compile, program)


@pytest.mark.parametrize("operator", ["quantize", "dequantize"])
def test_a_bound_scale_of_nan_is_refused_by_name(relay, tmp_path, operator):
    np.savez(tmp_path / "scales.npz", steps=f32([1, np.nan]))
    data = "float32" if operator == "quantize" else "int8"
    program = f"""def @main(%x: Tensor[(2), {data}], %steps: Tensor[(2), float32], %zero: int8) {{
      {operator}(%x, %steps, %zero)
    }}"""
    message = relay.refusal(relay.compile, program, "--params", "scales.npz")
    assert "%steps holds nan" in message


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_the_program_for_arm_has_signed_activations_and_the_same_levels(relay, dtype):
    g, model = residual_network(dtype)
    listing = relay.relayc(relay.save(model), "--target", "aarch64+dotprod", "--emit", "optimized")
    inputs = re.findall(r"core\.conv\((%\w+),", listing)
    assert inputs and all(re.search(rf"let {x}: Tensor\[\(.*?\), int8\]", listing) for x in inputs)
    assert_agrees(relay.load(listing, "interpreter"), model, g.inputs)
