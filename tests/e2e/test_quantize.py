"""`quantize` and `dequantize` in Relay text, against NumPy."""

import numpy as np
import pytest
from harness import assert_matches, f32


def pack(levels, bits):
    """Each row as a stream of bits, the lowest first."""
    stream = (levels.astype(np.int64)[..., None] >> np.arange(bits)) & 1
    return np.packbits(stream.reshape(*levels.shape[:-1], -1), axis=-1, bitorder="little")


def level_range(dtype, bits):
    low = -(2 ** (bits - 1)) if np.issubdtype(dtype, np.signedinteger) else 0
    return low, low + 2**bits - 1


def test_ties_go_to_even_or_away_from_zero(program):
    x = program.input(f32([-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 1e9, -np.inf]))
    zero = program.input(np.array(3, np.int8))
    program.expect(f"quantize({x}, 0.5f, {zero})", np.int8([1, 1, 3, 3, 5, 5, 127, -128]))
    away = np.int8([0, 1, 2, 4, 5, 6, 127, -128])
    program.expect(f'quantize({x}, 0.5f, {zero}, rounding="away")', away)
    program.expect(f'qnn.quantize({x}, 0.5f, 3, out_dtype="int8")', away)
    program.check()


def test_scales_are_for_a_tensor_an_axis_or_blocks(program):
    x = program.random(3, 10, 4) * 9
    for shape, attributes, spread in [
        ((), "", lambda given: given),
        ((4,), "", lambda given: given),
        ((10,), ", axis=1", lambda given: given[:, None]),
        ((3, 1, 4), "", lambda given: given),
        ((3, 3, 4), ", axis=-2, block_size=4", lambda given: given.repeat(4, 1)[:, :10]),
    ]:
        scale = np.asarray(np.abs(program.random(*shape)) + f32(0.1))
        zero = np.asarray(program.random(*shape, dtype=np.uint8))
        levels = np.clip(np.rint(x / spread(scale)) + spread(zero), 0, 255).astype(np.uint8)
        rest = f"{program.input(scale)}, {program.input(zero)}{attributes}"
        program.expect(f"quantize({program.input(x)}, {rest})", levels)
        program.expect(
            f"dequantize({program.input(levels)}, {rest})",
            (f32(levels) - spread(zero)) * spread(scale),
        )
    program.check()


def test_levels_have_from_2_to_16_bits(program):
    for dtype, bits in [
        (np.int8, 2), (np.uint8, 3), (np.int8, 4), (np.uint8, 4), (np.int8, 5), (np.uint8, 6),
        (np.int8, 7), (np.int16, 12), (np.uint16, 16),
    ]:  # fmt: skip
        x = program.random(2, 21) * f32(2 ** (bits - 2))
        levels = np.clip(np.rint(x / 0.5) + 1, *level_range(dtype, bits)).astype(dtype)
        stored = pack(levels, bits) if bits < 8 else levels
        rest = f"0.5f, {program.input(np.array(1, dtype))}, bits={bits}"
        program.expect(f"quantize({program.input(x)}, {rest})", stored)
        length = ", length=21" if bits < 8 else ""
        program.expect(
            f"dequantize({program.input(stored)}, {rest}{length})", (f32(levels) - 1) / 2
        )
    program.check()


def test_scales_follow_their_axis_when_a_transpose_moves(program):
    x = program.random(4, 4, 4) * 20
    scale, blocks = f32([0.5, 1, 2, 4]), np.abs(program.random(4, 2, 4)) + f32(0.5)
    turned = f"transpose({program.input(x)}, axes=[2, 0, 1])"
    for given, attributes, spread in [
        (scale, "axis=1", scale[:, None]),
        (blocks, "axis=1, block_size=2", blocks.repeat(2, 1)),
    ]:
        rest = f"{program.input(given)}, 0, {attributes}"
        program.expect(
            f'dequantize(quantize({turned}, {rest}, out_dtype="int16"), {rest})',
            np.rint(x.transpose(2, 0, 1) / spread) * spread,
        )
    program.check()


def test_the_optimised_program_prints_and_parses_back(relay):
    model = """def @main(%x: Tensor[(2, 5), float32]) {
      let %q = qnn.quantize(%x, 0.5f, 1, out_dtype="int8");
      let %zero = cast(1, dtype="int8");
      let %packed = quantize(qnn.dequantize(%q, 0.5f, 1), 1f, %zero, bits=4);
      dequantize(%packed, 2f, %zero, bits=4, length=5)
    }"""
    printed = relay.relayc(relay.save(model), "--emit", "optimized")
    assert printed.count(" quantize(") == 2 and printed.count("dequantize(") == 2
    x = f32([[-20, -1.25, 0.25, 1.3, 20], [0, 1, 2, 3, 4]])
    assert_matches(
        relay.load(printed, "interpreter")(x), [f32([[-18, -4, 0, 4, 12], [0, 2, 4, 6, 8]])]
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("quantize(%x, 1f, 0)", "cannot quantise to int32"),
        ("quantize(%x, 1f, %zero, bits=1)", "bits must be from 2 to 16, not 1"),
        ("quantize(%x, 1f, %zero, bits=12)", "levels of 12 bits do not fit uint8"),
        (
            "quantize(%x, %scales, %zero)",
            "needs 1 or 6 values of the scale along axis 1 of (2, 6), not 5",
        ),
        ("quantize(%x, %scales, %zero, block_size=2)", "needs 1 or 3 values of the scale"),
        ("quantize(%x, %scales, %zero, block_size=-1)", "block_size"),
        ("quantize(%x, %scales, %zero, axis=2)", "axis"),
        ("quantize(%levels, 1f, %zero)", "uint8"),
        ("dequantize(%x, 1f, %zero)", "float32"),
        ("dequantize(%levels, 1f, 8, bits=4)", "levels of 4 bits are int8 or uint8, not int32"),
        (
            "dequantize(%levels, 1f, %zero, bits=4, length=13)",
            "6 bytes does not hold exactly 13 levels",
        ),
        ("dequantize(%levels, 1f, %zero, length=6)", "only for packed levels"),
    ],
)
def test_a_mistake_is_named(relay, call, cause):
    model = f"""def @main(%x: Tensor[(2, 6), float32], %levels: Tensor[(2, 6), uint8],
                          %scales: Tensor[(5), float32], %zero: uint8) {{
      {call} }}"""
    message = relay.refusal(relay.compile, model)
    assert ".relay:3:" in message and cause in message.split("|")[0] + message.split("^")[-1]
