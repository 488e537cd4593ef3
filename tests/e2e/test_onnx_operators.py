"""What ONNX's node tests leave out: older opsets, unknown and empty lengths, and rarer attributes."""

import numpy as np
import pytest
from harness import assert_matches, f32, i32, i64, onnx_model
from onnx_oracle import assert_agrees, noise


def octets(dtype, *shape):
    return (noise(*shape) * 1000).astype(np.int64).astype(dtype)


def tensor(values):
    kind = "float" if isinstance(values[0], float) else "int64"
    return f"Constant<value = {kind}[{len(values)}] {{{', '.join(map(str, values))}}}>()"


# A name, then: the opset, the graph, and one list of inputs for each run.
CASES = {
    "softmax_once_flattened": (
        11,
        """(float[n, 3, m] x) => (float[] y, float[] z, float[] h) {
          y = Softmax(x)  z = LogSoftmax<axis = 0>(x)  h = Hardmax(x) }""",
        [noise(2, 3, 4)],
        [noise(1, 3, 1)],
    ),
    "hardmax_of_nothing": (
        13,
        "(float[n, m] x) => (float[] y) { y = Hardmax(x) }",
        [noise(2, 0)],
        [noise(0, 3)],
        [f32([[1, 3, 3], [-np.inf] * 3])],
    ),
    "float_remainders_are_exact": (
        13,
        "(float[n] a, float[n] b) => (float[] y) { y = Mod<fmod = 1>(a, b) }",
        [f32([1e10, 3e38, -5, 1]), f32([1.5, 0.5, np.inf, 0.1])],
    ),
    "a_large_odd_power_keeps_its_sign": (
        15,
        "(float[n] x, int64[n] k) => (float[] y) { y = Pow(x, k) }",
        [f32([-1, -1, -2]), i64([2**24 + 1, 2**24 + 2, 3])],
    ),
    "means_whose_sums_overflow": (
        13,
        """(int32[n] a, float16[1] b) => (int32[] y, float16[] z) {
          y = ReduceMean(a)  z = Mean(b, b, b) }""",
        [i32([2**30] * 3), np.float16([4e4])],
    ),
    "wrapping_after_a_negative_pad": (
        19,
        """(float[n] x, int64[2] pads) => (float[] y) { y = Pad<mode = "wrap">(x, pads) }""",
        [noise(5), i64([-2, 7])],
        [noise(5), i64([1, -3])],
    ),
    "queries_that_see_no_key": (
        23,
        """(float[1, 2, n, 4] x, bool[n, n] mask, float[n, n] bias) => (float[] y, float[] z) {
          y = Attention<is_causal = 1>(x, x, x, mask)  z = Attention(x, x, x, bias) }""",
        [noise(1, 2, 2, 4), [[False, True], [False, True]], f32([[0, 1], [-np.inf] * 2])],
    ),
    "attributes_that_became_inputs": (
        9,
        """(float[n, 1, 6] x) => (float[] a, float[] b, float[] top, int64[] place) {
          s = Squeeze<axes = [1]>(x)
          c = Clip<min = -0.5>(s)
          p = Pad<pads = [1, 0, 0, 2], value = 3.0>(c)
          t = Slice<starts = [1], ends = [-1], axes = [1]>(p)
          a, rest = Split<axis = 1, split = [2, 4]>(t)
          u = Unsqueeze<axes = [0, 3]>(rest)
          b = ReduceSum<axes = [2], keepdims = 0>(u)
          top, place = TopK<k = 2>(s) }""",
        [noise(3, 1, 6)],
    ),
    "upsample": (
        7,
        """(float[1, 2, h, w] x) => (float[] y, float[] z) {
          y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)
          z = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 3.0]>(x) }""",
        [noise(1, 2, 3, 5)],
    ),
    "resize_of_opset_10": (
        10,
        f"""(float[1, 1, h, w] x) => (float[] y) {{
          s = {tensor([1.0, 1.0, 1.5, 0.6])}  y = Resize(x, s) }}""",
        [noise(1, 1, 4, 7)],
    ),
    "resize_of_unknown_lengths": (
        18,
        f"""(float[n, 3, h, w] x) => (float[] y, float[] z) {{
          s = {tensor([1.0, 1.0, 2.0, 0.7])}
          y = Resize<mode = "linear">(x, , s)
          z = Resize<mode = "cubic", coordinate_transformation_mode = "asymmetric">(x, , s) }}""",
        [noise(2, 3, 4, 9)],
        [noise(1, 3, 1, 5)],
    ),
    "batch_norm_per_element": (
        7,
        """(float[n, 2, 3] x, float[2, 3] p) => (float[] y) {
          v = Abs(p)  y = BatchNormalization<spatial = 0>(x, p, p, p, v) }""",
        [noise(4, 2, 3), noise(2, 3)],
    ),
    "reshape_by_a_run_time_shape": (
        13,
        "(float[a, b, c] x, int64[3] s) => (float[] y) { y = Reshape(x, s) }",
        [noise(2, 3, 4), i64([0, -1, 2])],
        [noise(2, 3, 4), i64([-1, 0, 0])],
        [noise(0, 3, 4), i64([0, 6, 2])],
    ),
    "slices_of_an_unknown_length": (
        13,
        f"""(float[n] x) => (float[] tail, float[] back, float[] odd) {{
          top = {tensor([2**63 - 1])}  bottom = {tensor([-(2**63) + 1])}  axis = {tensor([0])}
          m3 = {tensor([-3])}  m1 = {tensor([-1])}  one = {tensor([1])}  two = {tensor([2])}
          tail = Slice(x, m3, top)
          back = Slice(x, m1, bottom, axis, m1)
          odd = Slice(x, one, m1, axis, two) }}""",
        *([noise(n)] for n in (0, 1, 2, 7)),
    ),
    "slices_by_run_time_bounds": (
        13,
        """(float[4, n] x, int64[1] b, int64[1] e, int64[1] a, int64[1] s) => (float[] y) {
          y = Slice(x, b, e, a, s) }""",
        *(
            [noise(4, 5), *i64(bounds).reshape(4, 1)]
            for bounds in [
                (1, 2**63 - 1, 0, 2),
                (-1, -(2**63), -1, -2),
                (3, 1, 1, 1),
                (9, 0, 0, -1),
            ]
        ),
    ),
    "run_time_axes": (
        18,
        """(float[a, b, 4] x, int64[2] axes) => (float[] m, float[] s, float[] back) {
          m = ReduceMean<keepdims = 0>(x, axes)
          s = ReduceMax(x, axes)
          squeezed = Squeeze(s, axes)
          back = Unsqueeze(squeezed, axes) }""",
        [noise(2, 3, 4), i64([2, 0])],
        [noise(5, 1, 4), i64([-2, -1])],
    ),
    "expand_either_way": (
        13,
        "(float[a, b] x, int64[3] s) => (float[] y) { y = Expand(x, s) }",
        [noise(3, 1), i64([2, 1, 4])],
        [noise(1, 5), i64([1, 0, 5])],
    ),
    "empty_batch": (
        17,
        """(float[n, 4] x, float[4, 4] w, float[4] g) => (float[] y, float[] total) {
          m = Gemm(x, w, g)  l = LayerNormalization(m, g)  s = Softmax(l)
          y = Concat<axis = 1>(s, x)
          total = ReduceSum(y) }""",
        [noise(0, 4), noise(4, 4), noise(4)],
        [noise(3, 4), noise(4, 4), noise(4)],
    ),
    "same_padding_of_unknown_lengths": (
        17,
        """(float[1, 4, h, w] x, float[6, 2, 3, 2] k) => (float[] y, float[] p, float[] q) {
          y = Conv<auto_pad = "SAME_LOWER", strides = [2, 3], group = 2>(x, k)
          p = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [2, 2]>(x)
          q = AveragePool<ceil_mode = 1, kernel_shape = [3, 2], strides = [2, 2],
                          pads = [1, 0, 1, 0]>(x) }""",
        [noise(1, 4, 7, 8), noise(6, 2, 3, 2)],
        [noise(1, 4, 4, 5), noise(6, 2, 3, 2)],
    ),
    "pooling_indices_over_channels": (
        17,
        """(float[n, 3, 6, 4] x) => (int64[] where, float[] y) {
          p, where = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
          y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, where) }""",
        [noise(2, 3, 6, 4)],
    ),
    "local_response_of_many_channels": (
        13,
        "(float[1, 7, 2, 2] x) => (float[] y) { y = LRN<size = 3, alpha = 0.5>(x) }",
        [noise(1, 7, 2, 2)],
    ),
    "integer_arithmetic": (
        17,
        """(int64[n] a, int64[n] b) => (int64[] q, int64[] m, int64[] r, int64[] p) {
          q = Div(a, b)  m = Mod(a, b)  r = Mod<fmod = 1>(a, b)  e = Abs(b)  p = Pow(a, e) }""",
        [i64([7, -7, 7, -7, 3]), i64([2, 2, -3, -3, 30])],
    ),
    "ranges": (
        17,
        """(int64 a, int64 b, int64 c, float f) => (int64[] y, float[] z) {
          y = Range(a, b, c)  from = Cast<to = 1>(a)  to = Cast<to = 1>(b)  z = Range(from, to, f) }""",
        [i64(1), i64(8), i64(3), f32(0.75)],
        [i64(8), i64(1), i64(-2), f32(1)],
    ),
    "integer_matmul_with_zero_points": (
        17,
        """(uint8[b, m, 5] x, uint8[5, 3] w, uint8 xz, uint8[3] wz) => (int32[] y) {
          y = MatMulInteger(x, w, xz, wz) }""",
        [octets("u1", 2, 4, 5), octets("u1", 5, 3), np.uint8(131), octets("u1", 3)],
    ),
    "integer_convolution_with_zero_points": (
        17,
        """(uint8[1, 4, h, 5] x, uint8[6, 2, 3, 3] w, uint8 xz, uint8 wz) => (int32[] y) {
          y = ConvInteger<group = 2, pads = [1, 2, 0, 1], strides = [1, 2]>(x, w, xz, wz) }""",
        [octets("u1", 1, 4, 6, 5), octets("u1", 6, 2, 3, 3), np.uint8(77), np.uint8(140)],
    ),
    "quantising_zeros": (
        17,
        "(float[n] x) => (uint8[] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }",
        [f32([0, 0])],
        [f32([-1, -3])],
    ),
    "determinant_that_needs_pivots": (
        17,
        "(float[n, n] x) => (float y) { y = Det(x) }",
        [f32([[0, 2, 1], [0, 1, 5], [3, 4, 0]])],
        [noise(6, 6)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(relay, name):
    opset, graph, *calls = CASES[name]
    model = onnx_model(f"g {graph}", opset)
    assert_agrees(relay.load(model), model, *calls)


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, 'activations = ["LeakyRelu", "Softsign"], activation_alpha = [0.3]'),
        ("GRU", 3, "linear_before_reset = 0"),
        ("GRU", 3, "linear_before_reset = 1"),
        ("LSTM", 4, "input_forget = 0"),
        ("LSTM", 4, "clip = 0.8, input_forget = 1"),
    ],
)
def test_recurrent_layers_in_both_directions_with_lengths(relay, op, gates, attributes):
    width = gates * 5
    model = onnx_model(f"""g (float[t, n, 3] x, float[2, {width}, 3] w, float[2, {width}, 5] r,
                              float[2, {2 * width}] b, int32[n] lengths, float[2, n, 5] h)
                           => (float[] y, float[] last) {{
      y, last = {op}<hidden_size = 5, direction = "bidirectional", {attributes}>(x, w, r, b, lengths, h)
    }}""")
    weights = [noise(2, width, 3), noise(2, width, 5), noise(2, 2 * width)]
    assert_agrees(
        relay.load(model),
        model,
        [noise(4, 3, 3), *weights, i32([4, 1, 3]), noise(2, 3, 5)],
        [noise(4, 3, 3), *weights, i32([0, 2, 0]), noise(2, 3, 5)],
        [noise(1, 1, 3), *weights, i32([1]), noise(2, 1, 5)],
    )


@pytest.mark.parametrize(
    ("coordinates", "rounding", "source"),
    [
        ("asymmetric", "floor", lambda i, n, m: i * n // m),
        ("half_pixel", "round_prefer_ceil", lambda i, n, m: (2 * i + 1) * n // (2 * m)),
        ("align_corners", "ceil", lambda i, n, m: -(-i * (n - 1) // (m - 1))),
    ],
)
def test_nearest_elements_on_a_boundary_are_exact(coordinates, rounding, source, relay):
    resize = relay.load(
        onnx_model(f"""g (int32[n] x, int64[1] size) => (int32[] y) {{
          y = Resize<coordinate_transformation_mode = "{coordinates}",
                     nearest_mode = "{rounding}">(x, , , size)
        }}""")
    )
    for n, m in [(26, 22), (14, 23), (5, 29), (5001, 5001)]:
        assert_matches(resize(i32(range(n)), i64([m])), [i32(source(np.arange(m), n, m))])


def test_a_constant_has_one_value(relay):
    model = onnx_model("g () => (int64 y) { y = Constant<value_int = 1, value_float = 2.0>() }")
    assert "must have exactly one" in relay.refusal(relay.load, model)


def test_integer_powers_are_exact(relay):
    model = onnx_model("g (int64[n] a, int64[n] b) => (int64[n] y) { y = Pow(a, b) }")
    got = relay.load(model)(i64([3, -1, 0, 2, -1, 2]), i64([39, 1001, 128, -1, -3, 62]))
    assert_matches(got, [i64([3**39, -1, 0, 0, -1, 2**62])])


def test_random_operators_follow_their_distributions(relay):
    model = onnx_model("""g (float[1, 3] logits) => (float[] u, float[] v, float[] n, int32[] m) {
      u = RandomUniform<shape = [40000], low = 2.0, high = 4.0>()
      v = RandomUniform<shape = [40000], low = 2.0, high = 4.0>()
      n = RandomNormal<shape = [40000], mean = 1.0, scale = 3.0>()
      m = Multinomial<sample_size = 40000>(logits)
    }""")
    u, v, n, m = relay.load(model)(np.log(f32([[1, 2, 5]])))
    assert u.min() >= 2 and u.max() <= 4
    np.testing.assert_allclose([u.mean(), u.var()], [3, 1 / 3], atol=0.015)
    assert abs(np.corrcoef(u, v)[0, 1]) < 0.025
    np.testing.assert_allclose([n.mean(), n.std()], [1, 3], atol=0.075)
    assert np.mean(np.abs(n - 1) < 3) == pytest.approx(0.6827, abs=0.012)
    np.testing.assert_allclose(np.bincount(m[0]) / m.size, [1 / 8, 2 / 8, 5 / 8], atol=0.012)


def test_parts_of_a_split_cannot_wrap_around_to_the_length(relay):
    last = relay.load(
        onnx_model("g (float[4] x, int64[3] s) => (float[] c) { a, b, c = Split(x, s) }")
    )
    x = f32([1, 2, 3, 4])
    assert_matches(last(x, i64([1, 1, 2])), [x[2:]])
    assert "cannot split" in relay.refusal(last, x, i64([2**63 - 1, 2**63 - 1, 6]))


def test_an_index_out_of_range_fails_the_run(relay):
    gather = relay.load(
        onnx_model("g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    )
    assert_matches(gather(f32([1, 2, 3]), i64([-3])), [f32([1])])
    assert "Gather" in relay.refusal(gather, f32([1, 2, 3]), i64([3]))
