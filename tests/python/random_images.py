"""Steps of random graphs that slide a window over an image, resize it or quantise it."""

import math

import numpy as np
from graph_writer import fixed, least, need
from random_layers import activation, batch_norm, groups_of


def image(g, x, channels=None):
    count = g.choice([1, 2, 2, 2, 3])
    lengths = [g.open_length([130, 33, 9][count - 1]) for _ in range(count)]
    x = g.operand(x, [3, 4, 5], shape=[g.open_length(3), channels or g.length(), *lengths])
    need(all(least(n) > 0 for n in x.shape[1:]))
    return x


def window(g, x, kernel, dilates=True):
    """Attributes with which the kernel fits into `x`."""
    strides = [g.choice([1, 1, 2, 2, 3]) for _ in kernel]
    if g.chance(0.2):
        # ONNX Runtime crops where a stride is longer than the kernel, and cannot dilate here.
        strides = [min(pair) for pair in zip(strides, kernel, strict=True)]
        return {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER"]), "strides": strides}
    attributes = g.some(strides=strides)
    if dilates and g.chance(0.3):
        attributes["dilations"] = [g.randint(1, 3) for _ in kernel]
    pads = g.choice([[k // 2 for k in kernel] * 2, [g.randrange(k) for k in kernel * 2], None])
    if pads:
        attributes["pads"] = pads
    elif g.chance():
        attributes["auto_pad"] = "VALID"
    for i, k in enumerate(kernel):
        padding = sum(pads[i :: len(kernel)]) if pads else 0
        need(least(x.shape[2 + i]) + padding > (k - 1) * attributes.get("dilations", [1] * 3)[i])
    return attributes


def kernel_for(g, x):
    lengths = [g.choice([1, 2, 3, 3, 3, 4, 5, 7][: 11 - x.rank]) for _ in x.shape[2:]]
    return [lengths[0]] * len(lengths) if g.chance() else lengths


def convolve(g, x, channels, kernel, group=1, **attributes):
    shape = [channels, fixed(x.shape[1]) // group, *kernel]
    need(x.arrays[0].size * channels * math.prod(kernel) < 1e9 * group)
    weights = g.weights(shape, x.dtype, math.prod(shape[1:]) ** -0.5)
    bias = g.weights([channels], x.dtype) if g.chance(0.7) else None
    y = g.op("Conv", x, weights, B=bias, group=group, **attributes)
    if g.chance(0.3):
        y = batch_norm(g, y)
    if y.shape == x.shape and g.chance():
        y = g.op("Add", y, x)
    return (g.chance(0.4) and g.attempt(activation, y)) or y


def convolution(g, x):
    x = image(g, x)
    if g.chance(0.15):
        pads = [g.randrange(3) if axis > 1 else 0 for axis in [*range(x.rank)] * 2]
        x = g.move("Pad", x, pads=pads)
    group, kernel = groups_of(g, fixed(x.shape[1])), kernel_for(g, x)
    channels = group * g.choice([1, g.length(max(2, 130 // group))])
    return convolve(g, x, channels, kernel, group, **window(g, x, kernel))


def wide_convolution(g, x):
    """Eligible for Winograd's method."""
    shape = [g.open_length(2), g.length(260, 16), g.open_length(50, 3), g.open_length(50, 3)]
    x = image(g, g.operand(x, [4], shape=shape))
    pads = g.choice([[1] * 4, [1] * 4, [g.randrange(3) for _ in range(4)]])
    return convolve(g, x, g.choice([x.shape[1], g.length(260, 16)]), [3, 3], pads=pads)


def window_test(g, x):
    """Asks of each window whether it holds anything, or how much."""
    shape = [g.open_length(2), g.length(70, 8), g.open_length(50, 3), g.open_length(50, 3)]
    x = image(g, g.operand(x, [4], shape=shape))
    shape = [g.length(70, 8), fixed(x.shape[1]), 3, 3]
    if x.is_exact and g.chance():
        mask = g.cast(g.move("Greater", x, g.constant(g.choice([0, 3]), x.dtype)), x.dtype)
        counts = g.move("Conv", mask, g.constant(np.ones(shape), x.dtype), pads=[1] * 4)
        return g.cast(g.move("Greater", counts, g.constant(0, x.dtype)), x.dtype)
    weights = g.constant(abs(g.noise(shape, x.dtype, 0.1)))
    energy = g.op("Conv", g.op("Mul", x, x), weights, pads=[1] * 4)
    return g.op("Sqrt", g.op("Add", energy, g.constant(1e-8, x.dtype)))


def separable_convolution(g, x):
    shape = [g.open_length(2), g.length(130, 24), g.open_length(100, 31), g.open_length(70, 31)]
    x = image(g, g.operand(x, [3, 4], shape=shape))
    channels, kernel = fixed(x.shape[1]), kernel_for(g, x)
    x = convolve(g, x, channels, kernel, channels, **window(g, x, kernel))
    return convolve(g, x, g.length(), [1] * len(kernel))


def transposed_convolution(g, x):
    x = image(g, x)
    group, kernel = groups_of(g, fixed(x.shape[1])), kernel_for(g, x)
    channels = g.length(max(2, 33 // group))
    attributes = window(g, x, kernel)
    if "strides" in attributes and "auto_pad" not in attributes and g.chance():
        attributes["output_padding"] = [g.randrange(s) for s in attributes["strides"]]
    weights = g.weights([x.shape[1], channels, *kernel], x.dtype, x.shape[1] ** -0.5)
    bias = g.weights([channels * group], x.dtype) if g.chance() else None
    return g.op("ConvTranspose", x, weights, B=bias, group=group, **attributes)


def pool(g, x):
    x = image(g, x)
    if g.chance(0.2):
        return g.op(g.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
    kind, kernel = (
        g.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"]),
        kernel_for(g, x),
    )
    attributes = window(g, x, kernel) | {"kernel_shape": kernel}
    if "auto_pad" not in attributes:
        attributes |= g.some(ceil_mode=1)
    if "dilations" in attributes:
        # A window of nothing but padding has no defined result.
        need(all(least(n) >= d for n, d in zip(x.shape[2:], attributes["dilations"], strict=True)))
    if kind == "AveragePool":
        attributes |= g.some(count_include_pad=1)
    if kind == "MaxPool" and x.is_exact and g.chance(0.2):
        return g.move(kind, x, outputs=2, **attributes)
    return g.op(kind, x, exact=kind == "MaxPool", **attributes)


def quantized(g, x):
    """Scales are powers of two, so that a tie is a tie for everyone."""
    kind = g.choice(["MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "round"])
    x = image(g, x) if "Conv" in kind else g.operand(x, [2, 3, 4])
    need(x.is_exact and x.dtype == np.float32 and all(a.size for a in x.arrays))

    def grid(dtype, power, shape=()):
        scale = g.constant(2.0 ** (power - g.numbers.integers(2, size=shape)), "float32")
        middle = 128 if dtype == "uint8" else 0
        return scale, g.constant(
            middle + g.choice([0, 1]) * g.numbers.integers(-9, 9, shape), dtype
        )

    dtype = g.choice(["uint8", "uint8", "int8"])
    if kind == "round":
        axis = g.axis(x)
        along = {"axis": axis} if g.opset >= 13 and g.chance() else {}
        both = grid(dtype, -5, [fixed(x.shape[axis])] if along else [])
        steps = g.move("QuantizeLinear", x, *both, **along)
        return g.move("DequantizeLinear", steps, *both, **along)
    (scale, zero), attributes = grid(dtype, -5), {}
    steps = g.move("QuantizeLinear", x, scale, zero)
    if "Conv" in kind:
        group, kernel = groups_of(g, fixed(x.shape[1])), kernel_for(g, x)
        shape = [group * g.length(max(1, 40 // group)), x.shape[1] // group, *kernel]
        attributes = window(g, x, kernel) | {"group": group}
    else:
        shape = [x.shape[-1], g.length(130)]
    # Without VNNI, ONNX Runtime saturates sums of products with larger signed weights.
    weight_type, low, high = g.choice(
        [("int8", -64, 64), (dtype, 0, 256 if dtype == "uint8" else 64)]
    )
    weights = g.tensor(shape, weight_type, 1, 0.8, lambda s, _: g.numbers.integers(low, high, s))
    weight_scale, weight_zero = grid(weight_type, -7)
    if "Integer" in kind:
        sums = g.move(kind, steps, weights, zero, weight_zero, **attributes)
        return g.move("Mul", g.cast(sums, "float32"), g.constant(2.0**-12, "float32"))
    result = grid(dtype, -2)
    bias = [g.weights(shape[:1], "int32")] if "Conv" in kind and g.chance() else []
    operands = steps, scale, zero, weights, weight_scale, weight_zero, *result, *bias
    return g.move("DequantizeLinear", g.move(kind, *operands, **attributes), *result)


def resize(g, x):
    x = image(g, x)
    mode = g.choice(["nearest", "nearest", "linear", "linear"] + ["cubic"] * (g.opset >= 11))
    named = {"mode": mode}
    if g.opset >= 11:
        spaces = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        named |= g.some(
            coordinate_transformation_mode=g.choice(spaces),
            nearest_mode=g.choice(["floor", "ceil", "round_prefer_ceil"]),
        )
    if mode == "cubic":
        named |= g.some(cubic_coeff_a=-0.5, exclude_outside=1)
    if g.opset >= 18 and mode != "nearest" and g.chance(0.2):
        named["antialias"] = 1
    if g.opset in (11, 12):
        named["roi"] = named["scales"] = g.constant([], "float32")
    aligns = named.get("coordinate_transformation_mode") == "align_corners"
    if g.opset >= 11 and g.chance(0.4):
        lengths = [g.length(33) for _ in x.shape[2:]]
        if mode == "nearest" and not aligns:
            # ONNX Runtime rounds the ratio, and then misplaces what lies on a boundary.
            lengths = [fixed(n) * g.choice([2, 3, 4, 6, 8]) // 4 for n in x.shape[2:]]
            need(all(4 * m % n == 0 for m, n in zip(lengths, x.shape[2:], strict=True)))
        front = g.move("Slice", g.move("Shape", x), starts=[0], ends=[2], fixed=True)
        named["sizes"] = g.move("Concat", front, g.constant(lengths, "int64"), axis=0)
    else:
        # ONNX Runtime aligns the corners of a rounded length, and ONNX's reference does not.
        choices = [1, 2, 2, 3, 4] + [0.5, 0.75, 1.5] * (not aligns)
        scales = [g.choice(choices) for _ in x.shape[2:]]
        named["scales"] = g.constant([1, 1, *scales], "float32")
    return g.op("Resize", x, exact=mode == "nearest", **named)


IMAGE_STEPS = [
    *[convolution] * 3,
    *[pool, quantized, resize, wide_convolution] * 2,
    *[window_test, separable_convolution, transposed_convolution],
]
