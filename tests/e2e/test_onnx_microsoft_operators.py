"""The quantised operators of com.microsoft, against ONNX Runtime.

Weights stay within 64, where ONNX Runtime's sums do not saturate on any CPU.
"""

import numpy as np
import pytest
from harness import f32, i32
from onnx_oracle import assert_agrees, noise
from quantized_graph import Graph, random_levels


def check(load, graph, outputs):
    model = graph.model(*outputs)
    assert_agrees(load(model), model, graph.inputs)


def small_weights(*shape):
    return random_levels(np.int8, *shape, limit=64)


def column_scales(*shape):
    return np.abs(noise(*shape)) * f32(0.003) + f32(0.001)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_between_scales(load, dtype):
    g = Graph()
    x = g.input(random_levels(dtype, 2, 3, 5, 6)), f32(0.0317), dtype(101)
    y = g.input(random_levels(dtype, 1, 3, 5, 6)), f32(0.0113), dtype(7)
    row = random_levels(dtype, 6), f32(0.0213), dtype(0)
    to = f32(0.0431), dtype(90)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    shares = f32(1 / 256), dtype(np.iinfo(dtype).min)
    outputs = [
        g.microsoft("QLinearAdd", *x, *y, *to),
        g.microsoft("QLinearAdd", *x, *row, to[0]),
        g.microsoft("QLinearMul", *x, *y, *to),
        g.microsoft("QLinearSigmoid", *x, *shares),
        g.microsoft("QLinearLeakyRelu", *x, *to, alpha=0.2),
        g.microsoft("QLinearConcat", *to, *x, *y, axis=0),
        g.microsoft("QLinearWhere", g.input(noise(5, 6) > 0), *x, *y, *to),
        g.microsoft("QLinearAveragePool", *x, *to, **window),
        g.microsoft("QLinearAveragePool", *x, *to, **window, count_include_pad=1, channels_last=1),
        g.microsoft("QLinearGlobalAveragePool", *x, *to),
        g.microsoft("QLinearGlobalAveragePool", *x, *to, channels_last=1),
        g.microsoft("QLinearSoftmax", *x, *shares, opset=13, axis=1),
        g.microsoft("QLinearSoftmax", *x, *shares, opset=11, axis=2),
        g.microsoft("QLinearSoftmax", *x, *shares, opset=11),
        g.microsoft("QuantizeLinear", g.microsoft("DequantizeLinear", *x), *to),
    ]
    check(load, g, outputs)


def test_products(load):
    g = Graph()
    x, real = g.input(random_levels(np.uint8, 7, 40)), g.input(noise(2, 7, 40))
    left, zeros = (x, f32(0.0317), np.uint8(101)), np.zeros(9, np.int8)
    weights, scales, bias = small_weights(40, 9), column_scales(9), noise(9)
    whole_bias, to = i32(bias * 1000), (f32(0.0731), np.uint8(90))
    unsigned = random_levels(np.uint8, 40, 9), scales, random_levels(np.uint8, 9)
    outputs = [
        g.microsoft("QGemm", *left, weights.T, scales, zeros, whole_bias, *to, transB=1),
        g.microsoft("QGemm", *left, weights, f32(0.01), np.int8(3), whole_bias, alpha=0.5),
        g.microsoft("QGemm", *left, small_weights(7, 9), scales, zeros, None, *to, transA=1),
        g.microsoft("DynamicQuantizeMatMul", real, weights, scales, zeros, bias),
        g.microsoft("DynamicQuantizeMatMul", real, *unsigned),
        g.microsoft("MatMulIntegerToFloat", x, weights, left[1], scales, left[2], None, bias),
    ]
    check(load, g, outputs)


@pytest.mark.parametrize(
    ("direction", "scales"), [("forward", (1,)), ("bidirectional", (2, 48))], ids=["one", "each"]
)
def test_lstm_quantises_the_operands_of_its_products(load, direction, scales):
    g, ways = Graph(), scales[0]
    levels = column_scales(*scales), np.zeros(scales, np.int8)
    outputs = g.microsoft(
        "DynamicQuantizeLSTM",
        g.input(noise(4, 2, 10)),
        *(small_weights(ways, 10, 48), small_weights(ways, 12, 48), noise(ways, 96)),
        *(None, g.input(noise(ways, 2, 12)), None, None, *levels, *levels),
        outputs=3,
        hidden_size=12,
        direction=direction,
    )
    check(load, g, outputs)


def test_attention_with_each_kind_of_mask(load):
    g = Graph()
    x = g.input(random_levels(np.uint8, 2, 5, 16))
    given = x, small_weights(16, 48), noise(48), f32(0.02), column_scales(48)
    zeros = np.uint8(120), np.zeros(48, np.int8)
    padding = i32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
    outputs = [
        g.microsoft(
            "QAttention", *given, None if mask is None else g.input(mask), *zeros, num_heads=2
        )
        for mask in [None, i32([3, 5]), i32([4, 5, 0, 2]), padding, i32(noise(2, 5, 5) > -1)]
    ]
    past = g.input(noise(2, 2, 4, 3, 4))
    outputs += g.microsoft(
        "QAttention",
        *given,
        None,
        *zeros,
        past,
        outputs=2,
        num_heads=4,
        unidirectional=1,
        scale=0.3,
    )
    check(load, g, outputs)


def with_scale(g, operator, scale):
    levels, zero, one = random_levels(np.uint8, 1, 4, 3, 3), np.uint8(0), f32(1)
    x = g.input(f32(levels) if operator == "QuantizeLinear" else levels)
    if operator == "QLinearConv":
        weights = small_weights(4, 4, 1, 1)
        return g.node(operator, x, one, zero, weights, scale, np.int8(0), one, zero)
    if operator == "QLinearMatMul":
        return g.node(operator, x, one, zero, small_weights(3, 4), scale, np.int8(0), one, zero)
    if operator == "QLinearAdd":
        return g.microsoft(operator, x, one, zero, x, one, zero, scale, zero)
    return g.node(operator, x, scale)


@pytest.mark.parametrize(
    "operator", ["QuantizeLinear", "DequantizeLinear", "QLinearConv", "QLinearMatMul", "QLinearAdd"]
)
@pytest.mark.parametrize(
    ("scale", "complaint"), [(0, "holds 0"), (np.nan, "holds nan"), ([1, 2, 3], "but has 3")]
)
def test_a_bad_scale_is_refused_by_name(relay, operator, scale, complaint):
    g = Graph()
    model = g.model(with_scale(g, operator, g.constant(f32(scale), "layer7_scale")))
    message = relay.refusal(relay.compile, model)
    assert "'layer7_scale'" in message and complaint in message
