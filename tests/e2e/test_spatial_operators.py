"""Relay's convolutions, pools, norms and image operators, against NumPy and ONNX's reference."""

import numpy as np
from harness import f32, i32
from operator_program import onnx_reference


def test_convolutions_in_any_layout(program):
    x, w = program.random(2, 4, 6, 7), program.random(6, 2, 3, 2)
    expected = onnx_reference(
        "Conv", x, w, group=2, strides=[2, 1], pads=[1, 0, 2, 1], dilations=[1, 2]
    )
    common = "groups=2, strides=[2, 1], padding=[1, 0, 2, 1], dilation=[1, 2]"
    last = program.input(x.transpose(0, 2, 3, 1))
    operands = f"{last}, {program.input(w.transpose(2, 3, 1, 0))}"
    program.expect(
        f'nn.conv2d({operands}, {common}, data_layout="NHWC", kernel_layout="HWIO", out_layout="NCHW")',
        expected,
    )
    packed = program.input(x.reshape(2, 2, 2, 6, 7).transpose(0, 1, 3, 4, 2))
    program.expect(
        f'nn.conv2d({packed}, {program.fixed(w)}, {common}, data_layout="NCHW2c", out_layout="NCHW")',
        expected,
    )

    by_channel = program.random(3, 3, 4, 2)
    doubled = onnx_reference(
        "Conv", x, by_channel.reshape(3, 3, 8, 1).transpose(2, 3, 0, 1), group=4
    )
    program.expect(
        f"nn.conv2d({last}, {program.fixed(by_channel)}, groups=4, channels=8,"
        ' data_layout="NHWC", kernel_layout="HWOI")',
        doubled.transpose(0, 2, 3, 1),
    )
    program.check()


def test_convolutions_with_vast_strides_and_padding(program):
    x, w = program.random(1, 4, 3, 3), program.random(4, 1, 2, 2)
    operands = f"{program.input(x)}, {program.fixed(w)}, groups=4"
    corner = (x[:, :, :2, :2] * w[:, 0]).sum((2, 3), keepdims=True)
    program.expect(f"nn.conv2d({operands}, strides=[2, {2**23}])", corner)
    program.expect(
        f"nn.conv2d({operands}, strides=[{2**31}], padding=[{2**31}])",
        np.pad(corner, [(0, 0), (0, 0), (1, 1), (1, 1)]),
    )
    program.check()


def transposed_convolution(x, w, stride, dilation, before, after, extra, groups):
    length = (x.shape[2] - 1) * stride + (w.shape[2] - 1) * dilation + 1 + extra
    full = np.zeros((len(x), groups, w.shape[1], length), np.float32)
    x, w = x.reshape(len(x), groups, -1, x.shape[2]), w.reshape(groups, -1, *w.shape[1:])
    for i, k in np.ndindex(x.shape[3], w.shape[3]):
        full[..., i * stride + k * dilation] += np.einsum("ngc,gco->ngo", x[..., i], w[..., k])
    return full.reshape(len(x), -1, length)[..., before : length - after]


def test_transposed_convolutions(program):
    x = program.random(2, 4, 5)
    name = program.input(x)
    for size, *settings in [
        (4, 2, 1, 1, 1, 0, 1),
        (3, 2, 2, 0, 3, 1, 2),
        (2, 3, 1, 4, 0, 2, 4),
        (3, 1, 2, 5, 1, 0, 1),
    ]:
        w = program.random(4, 3, size)
        stride, dilation, before, after, extra, groups = settings
        program.expect(
            f"nn.conv1d_transpose({name}, {program.input(w)}, strides=[{stride}], dilation=[{dilation}],"
            f" padding=[{before}, {after}], output_padding=[{extra}], groups={groups})",
            transposed_convolution(x, w, *settings),
        )
    program.check()


def test_deformable_convolution(program):
    x, w = program.random(1, 4, 5, 5), program.random(2, 2, 2, 2)
    offsets = np.abs(program.random(1, 16, 4, 4))
    operands = f"{program.input(x)}, {program.input(offsets)}, {program.fixed(w)}"
    expected = onnx_reference("DeformConv", x, w, offsets, group=2, offset_group=2)
    program.expect(f"nn.deformable_conv2d({operands}, groups=2, deformable_groups=2)", expected)
    ones = program.input(np.ones((1, 1, 1, 2), np.float32))
    outwards = program.input(f32([[[[0, 0]], [[-0.25, 0.25]]]]))
    edges = f"nn.deformable_conv2d({ones}, {outwards}, ones(shape=[1, 1, 1, 1]))"
    program.expect(edges, f32([[[[0, 0.75]]]]))
    program.check()


def test_pools(program):
    row = program.input(f32([[[1, 2, 3, 4, 5, 6]]]))
    window = "pool_size=[3], strides=[2], padding=[1, 1], ceil_mode=True"
    program.expect(f"nn.max_pool1d({row}, {window})", f32([[[2, 4, 6, 6]]]))
    program.expect(f"nn.avg_pool1d({row}, {window})", f32([[[1.5, 3, 5, 6]]]))
    program.expect(f"nn.avg_pool1d({row}, {window}, count_include_pad=True)", f32([[[1, 3, 5, 3]]]))
    dilated = "pool_size=[2], dilation=[3], padding=[2, 1]"
    program.expect(f"nn.avg_pool1d({row}, {dilated})", f32([[[2, 3, 2.5, 3.5, 4.5, 4]]]))
    program.expect(f"nn.max_pool1d(-{row}, {dilated})", f32([[[-2, -3, -1, -2, -3, -4]]]))
    program.expect(f"nn.adaptive_avg_pool1d({row}, output_size=[4])", f32([[[1.5, 2.5, 4.5, 5.5]]]))
    large = program.input(np.full((1, 2, 2, 1), 200, np.uint8))
    program.expect(
        f'nn.global_avg_pool2d({large}, layout="NHWC")', np.full((1, 1, 1, 1), 200, np.uint8)
    )

    x = program.random(2, 4, 2, 6, 3)
    blocks = x.reshape(2, 2, 2, 2, 1, 2, 3, 3)
    call = f'_pool3d({program.input(x)}, output_size=[2], layout="NDHWC")'
    program.expect("nn.adaptive_max" + call, blocks.max((2, 4, 6)))
    program.expect("nn.adaptive_avg" + call, blocks.mean((2, 4, 6)))

    image, weights = program.random(1, 2, 4, 5), program.random(2, 2, 2)
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, 2), (2, 3))
    expected = (windows + weights[:, None, None]).max((4, 5))
    program.expect(f"image.dilation2d({program.input(image)}, {program.input(weights)})", expected)
    program.check()


def test_normalizations(program):
    x, (gamma, beta, mean) = program.random(2, 3, 4), program.random(3, 4)
    name, scale, shift = program.input(x), program.input(gamma), program.input(beta)
    statistics = f"{program.input(mean)}, abs({scale})"
    expected = (x - mean) / np.sqrt(np.abs(gamma) + 1e-5) * gamma
    program.expect(
        f"nn.batch_norm({name}, {scale}, {shift}, {statistics}, axis=-1, center=False).0", expected
    )
    standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    program.expect(
        f"nn.instance_norm({name}, {scale}, {shift}, axis=2, scale=False)", standard + beta
    )
    sums = np.lib.stride_tricks.sliding_window_view(
        np.pad(x * x, [(0, 0), (0, 0), (1, 0)]), 2, 2
    ).sum(-1)
    program.expect(f"nn.lrn({name}, size=2, axis=2, alpha=0.5f)", x / (2 + 0.25 * sums) ** 0.75)
    program.check()


def test_padding_and_blocks(program):
    x = program.random(1, 3, 4, 2)
    name = program.input(x)
    widths = [[0, 0], [2, 1], [0, 2], [0, 0]]
    for mode in ["edge", "reflect"]:
        program.expect(
            f'nn.pad({name}, 0, pad_width={widths}, pad_mode="{mode}")', np.pad(x, widths, mode)
        )
    batched = (
        f"nn.space_to_batch_nd({name}, block_shape=[2, 3], paddings={widths[1:3]}, pad_value=7f)"
    )
    padded = np.pad(x, widths, constant_values=7)
    program.expect(batched, np.concatenate([padded[:, i::2, j::3] for i, j in np.ndindex(2, 3)]))
    program.expect(f"nn.batch_to_space_nd({batched}, block_shape=[2, 3], crops={widths[1:3]})", x)
    program.check()


def test_resizing(program):
    x = program.random(1, 2, 4, 5)
    name = program.input(x)
    for method, coordinates, ours, theirs in [
        (
            "nearest",
            "half_pixel",
            'rounding_method="round_prefer_ceil"',
            {"nearest_mode": "round_prefer_ceil"},
        ),
        ("nearest", "asymmetric", 'rounding_method="ceil"', {"nearest_mode": "ceil"}),
        ("linear", "pytorch_half_pixel", "cubic_exclude=0", {}),
        (
            "cubic",
            "half_pixel",
            "cubic_alpha=-0.6f, cubic_exclude=1",
            {"cubic_coeff_a": -0.6, "exclude_outside": 1},
        ),
        ("linear", "tf_crop_and_resize", "extrapolation_value=9f", {"extrapolation_value": 9.0}),
    ]:
        roi, sizes = f32([0, 0, 0.25, -0.5, 1, 1, 1.5, 0.75]), np.array([1, 2, 7, 3])
        theirs.update(mode=method, coordinate_transformation_mode=coordinates)
        program.expect(
            f"image.resize2d({name}, size=[7, 3], roi=[0.25f, -0.5f, 1.5f, 0.75f], {ours},"
            f' method="{method.replace("nearest", "nearest_neighbor")}", coordinate_transformation_mode="{coordinates}")',
            f32(onnx_reference("Resize", x, roi, None, sizes, **theirs)),
        )
    enlarged = x.repeat(2, 2).repeat(3, 3)
    program.expect(
        f"dyn.nn.upsampling({name}, {program.fixed(f32(2))}, {program.fixed(f32(3))})", enlarged
    )
    program.expect(
        f"nn.upsampling3d(expand_dims({name}, axis=2), scale_d=1f, scale_h=2f, scale_w=3f,"
        ' coordinate_transformation_mode="asymmetric")',
        enlarged[:, :, None],
    )
    program.check()


def test_grid_sampling(program):
    x, grid = program.random(2, 2, 4, 5), program.random(2, 3, 3, 2) * 1.5
    operands = f"{program.input(x)}, {program.input(grid.transpose(0, 3, 1, 2))}"
    for method, padding, align in [
        ("bilinear", "border", 0),
        ("bilinear", "reflection", 1),
        ("nearest", "reflection", 0),
        ("bicubic", "zeros", 0),
        ("bicubic", "reflection", 1),
    ]:
        mode = method.removeprefix("bi")
        program.expect(
            f'image.grid_sample({operands}, method="{method}", padding_mode="{padding}", align_corners={align})',
            onnx_reference(
                "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align
            ),
        )
    program.check()


def test_regions(program):
    x = program.random(2, 6, 6, 3)
    regions = f32([[1, 0, 2, 6, 8], [0, 3, 1, 14, 5]])
    operands = f"{program.input(x)}, {program.input(regions)}"
    common = 'pooled_size=[2, 2], spatial_scale=0.5f, layout="NHWC"'
    aligned = onnx_reference(
        "RoiAlign",
        x.transpose(0, 3, 1, 2),
        regions[:, 1:],
        np.array([1, 0]),
        output_height=2,
        output_width=2,
        spatial_scale=0.5,
        coordinate_transformation_mode="output_half_pixel",
    )
    program.expect(f"vision.roi_align({operands}, {common})", aligned.transpose(0, 2, 3, 1))
    first = f"{program.input(x)}, {program.input(regions[:1])}"
    program.expect(
        f"vision.roi_pool({first}, {common})", x[1:, 1:5, :4].reshape(1, 2, 2, 2, 2, 3).max((2, 4))
    )
    boxes = (
        f"{program.input(x)}, {program.input(f32([[0.2, 0, 1.4, 1]]))}, {program.input(i32([1]))}"
    )
    expected = np.concatenate(
        [x[1:, [1, 4]][:, :, [0, 5]], np.full((1, 1, 2, 3), 8, np.float32)], 1
    )
    program.expect(
        f'image.crop_and_resize({boxes}, crop_size=[3, 2], layout="NHWC", method="nearest_neighbor", extrapolation_value=8f)',
        expected,
    )
    program.check()


def test_an_empty_batch(program):
    name, w = program.input(program.random(0, 2, 4, 4)), program.fixed(program.random(2, 2, 3, 3))
    for call, size in [
        (f"nn.conv2d({name}, {w})", 2),
        (f"nn.conv2d_transpose({name}, {w}, strides=[2, 2])", 9),
        (f"nn.max_pool2d({name}, pool_size=[2, 2])", 3),
        (f"image.resize2d({name}, size=[5, 5])", 5),
    ]:
        program.expect(call, np.zeros((0, 2, size, size), np.float32))
    program.check()
