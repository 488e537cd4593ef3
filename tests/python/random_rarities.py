"""Steps of random graphs for the operators and attributes that few models have."""

import numpy as np
from graph_writer import fixed, least, need, per_run
from random_images import image, kernel_for
from random_layers import ANY_RANK, SOME_AXES, groups_of
from random_moves import ANY_KIND, indices_into


def filled(g, x, ranks, kinds="f", shape=None):
    x = g.operand(x, ranks, kinds, shape)
    need(all(a.size for a in x.arrays))
    return x


def integer_arithmetic(g, x):
    x = filled(g, x, ANY_RANK, "iu")
    x = g.cast(x, g.choice([x.dtype, x.dtype, "int16", "uint16", "uint32", "uint64"]))
    match g.randrange(5):
        case 0:
            return g.move(g.choice(["BitwiseAnd", "BitwiseOr", "BitwiseXor"]), x, g.partner(x))
        case 1:
            count = g.positive(g.narrowed(x.shape), x.dtype)
            return g.move("BitShift", x, count, direction=g.choice(["LEFT", "RIGHT"]))
        case 2:
            return g.move(
                "Clip", x, **g.some(min=g.weights([], x.dtype), max=g.weights([], x.dtype))
            )
        case 3:
            need(all((np.abs(a) < 99).all() for a in x.arrays))
            return g.move(
                "Pow",
                x,
                g.cast(g.positive(g.narrowed(x.shape), x.dtype), g.choice([x.dtype, "float32"])),
            )
    return g.move(g.choice(["Abs", "Neg", "Sign", "Relu", "BitwiseNot"]), x)


def sample_grid(g, x):
    x = image(g, x)
    shape = [x.shape[0], *(g.open_length(9) for _ in x.shape[2:]), x.rank - 2]
    modes = ["linear", "nearest", "cubic"] if g.opset >= 20 else ["bilinear", "nearest", "bicubic"]
    padding = g.choice(["border", "reflection"])
    named = g.some(mode=g.choice(modes), padding_mode=padding, align_corners=1)
    return g.op("GridSample", x, g.weights(shape, x.dtype), **named)


def align_regions(g, x):
    x, count = image(g, x), g.open_length(5)
    need(least(x.shape[0]) > 0)

    def corners(shape, _):
        return np.sort(g.numbers.uniform(-1, 12, shape), axis=1)

    boxes = g.tensor([count, 4], x.dtype, make=corners)
    images = g.tensor(
        [count], "int64", make=lambda s, _: g.numbers.integers(least(x.shape[0]), size=s)
    )
    named = g.some(output_height=3, output_width=2, sampling_ratio=2, spatial_scale=0.5)
    return g.op("RoiAlign", x, boxes, images, **named)


def resize_some_axes(g, x):
    x = filled(g, x, [2, 3, 4])
    axes = [x.rank - 2, x.rank - 1][:: g.choice([1, -1])]
    spaces = ["half_pixel", "half_pixel_symmetric", "asymmetric", "tf_crop_and_resize"]
    named = {
        "mode": g.choice(["linear", "cubic"]),
        "coordinate_transformation_mode": g.choice(spaces),
    }
    sizes = [g.length(17, 2) for _ in axes]
    policy = g.some(keep_aspect_ratio_policy=g.choice(["not_larger", "not_smaller"]))
    if named["coordinate_transformation_mode"] == "tf_crop_and_resize":
        corners = [g.uniform(-0.2, 0.4), g.uniform(0, 0.4), g.uniform(0.6, 1.2), g.uniform(0.6, 1)]
        named |= {"roi": g.constant(corners, "float32"), "extrapolation_value": 2.0}
        # Unlike ONNX's reference, ONNX Runtime crops to a rounded length, and only if it changes.
        policy = {}
        need(all(size not in per_run(x.shape[a]) for a, size in zip(axes, sizes, strict=True)))
    return g.op("Resize", x, sizes=sizes, axes=axes, **named, **policy)


def convolve_to_shape(g, x):
    x = image(g, x)
    kernel = kernel_for(g, x)
    strides = [g.randint(1, 3) for _ in kernel]
    axes = zip(x.shape[2:], strides, kernel, strict=True)
    shape = [(fixed(n) - 1) * stride + k - g.randrange(k) for n, stride, k in axes]
    weights = g.weights([fixed(x.shape[1]), g.length(9), *kernel], x.dtype)
    named = g.some(auto_pad=g.choice(["SAME_UPPER", "SAME_LOWER"]))
    return g.op("ConvTranspose", x, weights, strides=strides, output_shape=shape, **named)


def cached_attention(g, x):
    """Heads are packed into the last axis."""
    need(g.opset >= 23)
    x = filled(g, x, [3], shape=[g.open_length(3), g.open_length(9), 4 * g.length(17)])
    batch, rows, width = x.shape
    heads = groups_of(g, fixed(width))
    shared, depth, past = groups_of(g, heads), width // heads, g.open_length()
    key, value = (g.tensor([batch, rows, shared * depth], x.dtype) for _ in range(2))
    caches = [g.tensor([batch, shared, past, depth], x.dtype) for _ in range(2)]
    named = {"q_num_heads": heads, "kv_num_heads": shared, "outputs": 3} | g.some(is_causal=1)
    return g.op("Attention", x, key, value, None, *caches, **named)


def rotate(g, x):
    need(g.opset >= 23)
    x = filled(g, x, [4], shape=[g.open_length(3), g.length(4), g.open_length(), 2 * g.length(33)])
    half = g.randint(1, max(1, fixed(x.shape[3]) // 2))
    tables = [g.weights([70, half], x.dtype) for _ in range(2)]
    places = g.tensor(
        [x.shape[0], x.shape[2]], "int64", make=lambda s, _: g.numbers.integers(70, size=s)
    )
    return g.op(
        "RotaryEmbedding",
        x,
        *tables,
        places,
        rotary_embedding_dim=2 * half,
        **g.some(interleaved=1),
    )


def statistics(g, x):
    x = filled(g, x, [2, 3, 4])
    axis = g.axis(x)
    scale = g.weights(x.shape[axis:], x.dtype)
    if g.chance():
        return g.op("RMSNormalization", x, scale, axis=axis, epsilon=0.01)
    return g.op("LayerNormalization", x, scale, axis=axis, epsilon=0.01, outputs=3)


def contract_with_ellipsis(g, x):
    x = filled(g, x, [2, 3, 4])
    if x.shape[-1] == x.shape[-2] and g.chance():
        return g.op("Einsum", x, equation=g.choice(["...ii->...i", "...ii->..."]))
    other = g.weights(
        [*(g.choice([1, n]) for n in x.shape[:-2]), g.open_length(), x.shape[-1]], x.dtype
    )
    return g.op("Einsum", x, other, equation="...ik, ...jk" + g.choice(["", "->...ji", "->j...i"]))


def dequantize_weights(g, x):
    x = filled(g, x, SOME_AXES)
    shape, dtype = [fixed(x.shape[-1]), g.length(130)], g.choice(["int8", "uint8"])
    axis, block = g.randrange(2), g.choice([None, 2, 16])
    grid = (
        [-(-n // block) if i == axis else n for i, n in enumerate(shape)]
        if block
        else [shape[axis]]
    )
    parts = g.weights(shape, dtype), g.weights(grid, x.dtype, 0.01)
    zero = g.some(x_zero_point=g.weights(grid, dtype))
    return g.op("MatMul", x, g.op("DequantizeLinear", *parts, axis=axis, block_size=block, **zero))


def rearrange(g, x):
    x = filled(g, x, SOME_AXES, ANY_KIND)
    match g.randrange(5):
        case 0:
            time, batch = g.sample([0, 1], 2)
            need(x.rank > 1)
            steps = per_run(x.shape[time])
            lengths = g.tensor(
                [x.shape[batch]],
                "int64",
                make=lambda s, run: g.numbers.integers(1, steps[run] + 1, s),
            )
            return g.move("ReverseSequence", x, lengths, time_axis=time, batch_axis=batch)
        case 1:
            axes = g.axes(x.rank)
            return g.move("CenterCropPad", x, shape=[g.length(9) for _ in axes], axes=axes)
        case 2:
            axes = g.axes(x.rank)
            mode = g.choice(["constant", "edge", "wrap"])
            return g.move("Pad", x, pads=[g.randrange(9) for _ in axes * 2], axes=axes, mode=mode)
        case 3:
            need(x.is_exact)
            return g.move("Unique", x, outputs=4, **g.some(sorted=0, axis=g.axis(x)))
    places = g.cast(indices_into(g, 5, x.shape), "int64")
    return g.move("OneHot", places, g.integers(5), g.weights([2], "float32"), axis=g.axis(x))


RARITIES = [
    *[integer_arithmetic, sample_grid, align_regions, resize_some_axes, convolve_to_shape],
    *[cached_attention, rotate, statistics, contract_with_ellipsis, dequantize_weights, rearrange],
]
