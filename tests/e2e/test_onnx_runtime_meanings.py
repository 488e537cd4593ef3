"""Single operators where ONNX's specification is silent, or where ONNX Runtime departs from it."""

import math

import numpy as np
import pytest
from harness import assert_matches, f32, i64, onnx_model
from onnx_oracle import assert_agrees, noise

SHORT_POOLS = (
    """(float[1, 2, h, w] x) => (float[] a, int64[] at, float[] b, float[] c, float[] d) {
      a, at = MaxPool<kernel_shape = [2, 3], strides = [2, 3]>(x)
      b = AveragePool<kernel_shape = [3, 2], strides = [3, 2]>(x)
      c = AveragePool<kernel_shape = [4, 2], strides = [3, 2], pads = [1, 0, 0, 0],
                      count_include_pad = 1>(x)
      d = LpPool<kernel_shape = [3, 3], strides = [3, 3]>(x) }""",
    *([noise(1, 2, h, w)] for h, w in [(1, 7), (2, 1), (1, 2), (6, 6)]),
)
IMAGES = [[noise(1, 2, h, w)] for h, w in [(7, 9), (4, 5), (9, 14)]]

# A name, then: the opset, the graph, and one list of inputs for each run.
CASES = {
    "windows_longer_than_the_input": (11, *SHORT_POOLS),
    "windows_longer_than_the_input_from_opset_19": (19, *SHORT_POOLS),
    "unpooling_to_the_shape_that_was_pooled": (
        11,
        """(float[1, 2, h, w] x) => (float[] y) {
          p, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  s = Shape(x)
          y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, at, s) }""",
        *IMAGES,
    ),
    "transposed_convolution_with_strides_past_its_kernel": (
        17,
        """(float[1, 2, h, w] x, float[2, 3, 1, 4] k) => (float[] y) {
          y = ConvTranspose<strides = [3, 2], auto_pad = "SAME_UPPER">(x, k) }""",
        [noise(1, 2, 3, 4), noise(2, 3, 1, 4)],
    ),
    "reductions_of_nothing": (
        13,
        """(float[n, m] x) => (float[] a, float[] b, float[] c, float[] d, float[] e, int64[] f) {
          a = ReduceMean<axes = [0]>(x)  b = ReduceMean(x)  c = ReduceMax<axes = [0]>(x)
          d = ReduceLogSumExp<axes = [1]>(x)  e = ReduceProd<axes = [0], keepdims = 0>(x)
          k = Cast<to = 7>(x)  f = ReduceMean<axes = [0]>(k) }""",
        [noise(0, 4)],
        [noise(3, 0)],
        [noise(3, 4)],
    ),
    "a_bound_left_out_clips_infinity": (
        13,
        """(float[n] x, float limit) => (float[] y, float[] z) {
          y = Clip(x, limit)  z = Clip(x, , limit) }""",
        [f32([np.inf, -np.inf]), f32(0)],
        [f32([-3, 1, 5]), f32(2)],
    ),
    "causal_attention_ends_at_the_last_valid_key": (
        24,
        """(float[2, 4, n, 8] q, float[2, 2, m, 8] k, int64[2] lengths) => (float[] y) {
          y = Attention<is_causal = 1>(q, k, k, , , , lengths) }""",
        [noise(2, 4, 3, 8), noise(2, 2, 7, 8), i64([7, 4])],
        [noise(2, 4, 3, 8), noise(2, 2, 5, 8), i64([2, 0])],
    ),
    "corners_stay_aligned_when_a_length_is_rounded": (
        13,
        """(float[1, 2, h, w] x) => (float[] y, float[] z) <float[4] s = {1, 1, 0.6, 0.5}> {
          y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s)
          z = Resize<mode = "cubic", coordinate_transformation_mode = "align_corners">(x, , s) }""",
        *IMAGES,
    ),
    "opset_10_rounds_up_when_it_shrinks": (
        10,
        """(float[1, 2, h, w] x, float[4] s) => (float[] y, float[] z) {
          y = Resize(x, s)  z = Resize<mode = "linear">(x, s) }""",
        *([noise(1, 2, 7, 9), f32([1, 1, *s])] for s in [(0.6, 0.75), (1.5, 0.4), (2, 3)]),
    ),
    "scales_that_change_no_length": (
        18,
        """(float[1, 2, h, w] x, float[4] s) => (float[] y, float[] z) {
          y = Resize<mode = "linear">(x, , s)  z = Resize<mode = "cubic", antialias = 1>(x, , s) }""",
        *([noise(1, 2, 7, 9), f32([1, 1, *s])] for s in [(1.1, 1.1), (1.1, 0.5), (1.3, 1.1)]),
    ),
    "nearest_elements_on_a_boundary": (
        13,
        """(float[n] x, int64[1] size) => (float[] y, float[] z, float[] h) {
          y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , , size)
          z = Resize<nearest_mode = "round_prefer_ceil">(x, , , size)  h = Resize(x, , , size) }""",
        *([noise(n), i64([m])] for n, m in [(26, 22), (14, 23), (5, 29), (20, 6), (26, 64)]),
    ),
    "interpolated_integers_are_truncated": (
        13,
        """(uint8[1, 1, h, w] x) => (uint8[] y) <float[4] s = {1, 1, 2, 4}> {
          y = Resize<mode = "linear">(x, , s) }""",
        [np.uint8([[[[0, 255, 7], [90, 1, 200]]]])],
    ),
    "withdrawn_operators": (
        7,
        """(float[1, 2, h, w] x) => (float[] a, float[] b, float[] c, float[] d, float[] e,
                                     float[] f, float[] g, float[] m) {
          a = ImageScaler<scale = 0.5, bias = [-1.0, 2.0]>(x)  b = Affine<alpha = 2.0, beta = 0.5>(x)
          c = ScaledTanh<alpha = 2.0, beta = 0.5>(x)  d = ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)
          e = Scale<scale = 3.0>(x)  f = Crop<border = [1, 2, 0, 1]>(x)
          g = Crop<border = [2, 1, 0, 0], scale = [2, 3]>(x)
          m = MeanVarianceNormalization<across_channels = 1>(x) }""",
        *IMAGES,
    ),
    "simplified_layer_normalization": (
        17,
        """(float[n, 5] x, float[5] scale) => (float[] y) {
          y = SimplifiedLayerNormalization<epsilon = 0.1>(x, scale) }""",
        [noise(3, 5), noise(5)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(relay, name):
    opset, graph, *calls = CASES[name]
    model = onnx_model(f"g {graph}", opset)
    assert_agrees(relay.load(model), model, *calls)


def test_same_padding_of_a_pool_counts_its_dilation(relay):
    """ONNX Runtime leaves the dilation out, and so gives a shorter result than ONNX's rule."""
    model = onnx_model("""g (float[1, 1, 4] x) => (float[] y) {
      y = MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x) }""")
    assert_matches(relay.load(model)(f32([[[4, 1, 2, 3]]])), [f32([[[1, 4, 3, 2]]])])


def test_gelu_keeps_the_digits_of_its_tail(load):
    gelu = load(onnx_model("g (float[n] x) => (float[] y) { y = Gelu(x) }", 20))
    x = f32([*np.linspace(-7, 7, 561), -3e38, -100, 100, 3e38, np.inf, np.nan])
    expected = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(gelu(x)[0], expected, rtol=2e-4)
