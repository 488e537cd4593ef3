"""qnn's operators, against exact integer and real arithmetic."""

import numpy as np
from harness import f32, i32
from operator_program import onnx_reference


def test_requantize_rounds_halves_as_asked(program):
    x = program.input(i32([[-6, -2, 2, 6, 1000], [-3, -1, 1, 3, -1000]]))
    scales = program.input(f32([0.25, 0.5]))
    for rounding, row in [("UPWARD", [9, 10, 11, 12]), ("TONEAREST", [8, 9, 11, 12])]:
        program.expect(
            f'qnn.requantize({x}, {scales}, 0, 1f, 10, axis=0, rounding="{rounding}", out_dtype="int8")',
            np.array([[*row, 127], [*row, -128]], np.int8),
        )
    y = program.random(50, dtype=np.int16).astype(np.int32)
    expected = np.floor((y - 3) * (float(f32(0.0123)) / float(f32(0.7))) + 0.5).astype(np.int32)
    for working in ["int64", "float64"]:
        call = f'qnn.requantize({program.input(y)}, 0.0123f, 3, 0.7f, 0, compute_dtype="{working}", out_dtype="int32")'
        program.expect(call, expected)
    shifts = ", ".join(program.input(i32(values)) for values in [[2**30, 2**30], [2, 0], [0, 1]])
    program.expect(
        f"fixed_point_multiply_per_axis({x}, {shifts}, is_lshift_required=True, is_rshift_required=True, axes=[0])",
        i32([[-12, -4, 4, 12, 2000], [-1, 0, 0, 1, -250]]),
    )
    program.check()


def test_products_subtract_their_zero_points(program):
    x, w = program.random(2, 4, 5, 5, dtype=np.uint8), program.random(6, 2, 3, 3, dtype=np.int8)
    zeros = i32([1, -2, 3, 0, 5, -6])
    name = program.input(x)
    centered = f32(x) - 100
    for weights, groups in [(w, 2), (w[:4, :1], 4)]:
        zero = zeros[: len(weights)]
        expected = onnx_reference(
            "Conv", centered, f32(weights - zero[:, None, None, None]), group=groups, pads=[1] * 4
        )
        operands = f"{name}, {program.fixed(weights)}, 100, {program.fixed(zero)}, 1f, 1f"
        program.expect(
            f'qnn.conv2d({operands}, groups={groups}, padding=[1, 1], out_dtype="int32")',
            i32(expected),
        )
    expected = onnx_reference("ConvTranspose", centered, f32(w[:4]) - 2, strides=[2, 2])
    program.expect(
        f"qnn.conv2d_transpose({name}, {program.fixed(w[:4])}, 100, 2, 1f, 1f, strides=[2, 2])",
        i32(expected),
    )

    left, right = program.random(2, 3, 7, dtype=np.int8), program.random(2, 6, 7, dtype=np.int8)
    program.expect(
        f"qnn.batch_matmul({program.input(left)}, {program.input(right)}, -5, 9, 1f, 1f, transpose_b=True)",
        (i32(left) + 5) @ (i32(right) - 9).transpose(0, 2, 1),
    )
    program.expect(
        f"qnn.dense({program.input(left)}, {program.input(right[0])}, -5, {program.input(zeros)}, 1f, 1f)",
        (i32(left) + 5) @ (i32(right[0]).T - zeros),
    )
    program.check()


def test_functions_of_quantized_values(program):
    x = np.array([-128, -22, -2, 2, 7, 127], np.int8)
    name = program.input(x)
    real = (f32(x) - 2) / 16
    program.expect(
        f"qnn.tanh({name}, 0.0625f, 2, 0.0078125f, 0)",
        np.round(np.tanh(real) * 128).clip(-128, 127).astype(np.int8),
    )
    program.expect(
        f"qnn.abs({name}, 0.0625f, 2, 0.0625f, 0)", np.array([127, 24, 4, 0, 5, 125], np.int8)
    )
    program.expect(
        f"qnn.leaky_relu({name}, 1f, 2, 1f, 0, alpha=0.25f)",
        np.array([-32, -6, -1, 0, 5, 125], np.int8),
    )
    image = f"reshape({name}, newshape=[1, 1, 3, 2])"
    program.expect(
        f"qnn.avg_pool2d({image}, 1f, 0, 0.5f, 1, pool_size=[1, 2])",
        np.array([[[[-128], [1], [127]]]], np.int8),
    )
    equal = program.input(np.full(4, 9, np.int8))
    program.expect(f"qnn.softmax({equal}, 0.0625f, 0, 0.0078125f, 0)", np.full(4, 32, np.int8))
    program.check()
