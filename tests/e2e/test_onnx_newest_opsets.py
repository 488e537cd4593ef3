"""Operators that ONNX Runtime lacks, beyond their node tests. ONNX's reference gives the values."""

import numpy as np
import pytest
from harness import assert_matches, f32, i32, i64, onnx_model
from onnx.reference import ReferenceEvaluator
from onnx_oracle import noise


def codes(limit, *shape, dtype=np.uint8):
    return np.random.default_rng([limit, *shape]).integers(0, limit, shape).astype(dtype)


def reference_results(model, inputs):
    names = [value.name for value in model.graph.input]
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, dict(zip(names, inputs, strict=True)))


# A name, then: the graph, and one list of inputs for each run.
CASES = {
    "windows_over_a_cache_of_any_length": (
        """(float[1, 4, n, 8] q, float[1, 2, n, 8] k, float[1, 2, p, 8] past)
           => (float[] y, float[] z) {
          y = Attention<is_causal = 1, left_window_size = 2>(q, k, k, , past, past)
          z = Attention<left_window_size = 0, right_window_size = 1>(q, k, k, , past, past) }""",
        [noise(1, 4, 5, 8), noise(1, 2, 5, 8), noise(1, 2, 0, 8)],
        [noise(1, 4, 1, 8), noise(1, 2, 1, 8), noise(1, 2, 6, 8)],
        [noise(1, 4, 3, 8), noise(1, 2, 3, 8), noise(1, 2, 4, 8)],
    ),
    "windows_that_hold_no_key": (
        """(float[2, 1, n, 4] q, float[2, 1, m, 4] k, int64[2] lengths) => (float[] y, float[] z) {
          y = Attention<left_window_size = 1>(q, k, k)
          z = Attention<right_window_size = 0>(q, k, k, , , , lengths) }""",
        [noise(2, 1, 6, 4), noise(2, 1, 3, 4), i64([3, 1])],
        [noise(2, 1, 2, 4), noise(2, 1, 7, 4), i64([0, 5])],
    ),
    "gated_units": (
        """(float[n, m] a, float[n, m] b) => (float[] x, float[] y, float[] z) {
          x = SwiGLU<alpha = 1.7>(a, b)  y = GeGLU(a, b)  z = GeGLU<approximate = "tanh">(a, b) }""",
        [noise(3, 37), noise(37, 3).T],
    ),
    "products_by_group": (
        """(float[m, 5] x, float[3, 7, 5] w, int32[m, s] groups, float[3, 7] b) => (float[] y) {
          y = GroupedMatMul<transB = 1>(x, w, groups, b) }""",
        [noise(4, 5), noise(3, 7, 5), codes(3, 4, 2, dtype=np.int32), noise(3, 7)],
        [noise(0, 5), noise(3, 7, 5), codes(3, 0, 2, dtype=np.int32), noise(3, 7)],
    ),
    "running_log_sums": (
        "(float[n, m] x) => (float[] y, float[] z) { y = LogCumSumExp(x)  z = LogCumSumExp<axis = -1>(x) }",
        [noise(3, 50) * 100],
        [f32([[-np.inf, -np.inf, 1, np.inf, np.inf], [2, np.nan, np.inf, 0, 0]])],
    ),
    "float_remainders_with_the_divisors_sign": (
        "(float[n] a, float[n] b) => (float[] y) { y = Mod(a, b) }",
        [f32([7.5, -7.5, 7.5, -7.5, 1e10, 6, 1, np.inf]), f32([2, 2, -2, -2, 1.5, -3, -np.inf, 2])],
    ),
    "scattered_means": (
        """(float[n] x, int32[n] k, int32[m] at, float[m] u, int32[m] v) => (float[] y, int32[] z) {
          y = ScatterElements<reduction = "mean">(x, at, u)
          z = ScatterElements<reduction = "mean">(k, at, v) }""",
        [
            noise(3),
            i32([2**31 - 1, -3, 5]),
            i32([0, -3, 1]),
            f32([1, 2, 4]),
            i32([2**31 - 1, 7, -2]),
        ],
    ),
    "bits_across_words": (
        """(uint8[n, 2] x, int64 count) => (uint32[] words, uint8[] y) {
          words = Pack<axis = 0, bits = 5, output_type = 12>(x)
          y = Unpack<axis = 0, bits = 5>(words, count) }""",
        *([codes(32, n, 2), i64(n)] for n in (0, 7, 33)),
    ),
    "groups_of_digits_longer_than_a_word": (
        """(uint8[n] x, int64 count) => (uint8[] words, uint8[] y) {
          words = Pack<radix = 3, group_size = 11>(x)
          y = Unpack<radix = 3, group_size = 11>(words, count) }""",
        *([codes(3, n), i64(n)] for n in (1, 22, 47)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_reference(relay, name):
    graph, *calls = CASES[name]
    model = onnx_model(f"g {graph}", 29)
    function = relay.load(model)
    for inputs in calls:
        assert_matches(function(*inputs), reference_results(model, inputs))


# The values and the bytes of a block.
GGUF_FORMATS = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22),
    "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110),
    "q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292),
    "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66),
    "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


def unpacking_model(name, size, shape):
    return onnx_model(
        f"""g (uint8[{size}] x) => (float[] y) {{
          y = DequantizePacked<format = "gguf:{name}", shape = {shape}>(x) }}""",
        29,
    )


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_blocks_of_random_bytes(relay, name):
    values, size = GGUF_FORMATS[name]
    model, x = unpacking_model(name, 24 * size, [12, 2 * values]), codes(256, 24 * size)
    # The blocks' scales differ vastly, so each value is judged by its own size.
    np.testing.assert_allclose(relay.load(model)(x), reference_results(model, [x]), rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (unpacking_model("iq2_xxs", 66, [256]), "'gguf:iq2_xxs'"),
        (unpacking_model("q4_0", 17, [32]), "17 bytes"),
        (unpacking_model("q4_0", 18, [2, 16]), "whole blocks"),
    ],
)
def test_blocks_that_cannot_be_read_are_refused(relay, model, words):
    assert words in relay.refusal(relay.compile, model)


def test_a_group_out_of_range_fails_the_run(relay):
    graph, (x, weights, groups, bias), _ = CASES["products_by_group"]
    product = relay.load(onnx_model(f"g {graph}", 29))
    assert "out of range" in relay.refusal(product, x, weights, groups + 1, bias)


def test_small_results_keep_their_digits(load):
    model = onnx_model(
        """g (float[n] x, float[m] logits) => (float[] a, float[] b, float[] c) {
          a = Expm1(x)  b = Log1p(x)  c = LogSoftmax(logits) }""",
        29,
    )
    x, logits = f32([1e-30, -1e-9, 1e-4, 0.5]), np.float64([-25, 0, -30])
    expected = [np.expm1(x), np.log1p(x), logits - np.log1p(np.exp(-25) + np.exp(-30))]
    for got, wanted in zip(load(model)(x, f32(logits)), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5)
