"""Lengths that ONNX Runtime takes more freely than a model declares them: names, scalars and zeros."""

import itertools
import json
import re

import numpy as np
import pytest
from harness import assert_matches, f32, i32, i64, onnx_model
from networks import with_weights
from onnx_oracle import assert_agrees, noise
from test_reported_cases import MODELS

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1


def rows_of(name, source, declared):
    """A loop that takes the first `k` entries of each row of `source`."""
    return f"""shape_{name} = Shape(source)  n_{name} = Gather(shape_{name}, zero)
      {name} = Loop(n_{name}, "") <body = b (int64 i, bool on) => (bool more, float[{declared}] r) {{
        more = Identity(on)  row = Gather(source, i)  r = Slice(row, first, k) }}>""".replace(
        "source", source
    )


# A name, then: the graph, and one list of inputs for each run.
CASES = {
    "one_name_for_two_lengths": (
        """(float[n, n] x, float[n, n] w) => (float[n, n] y, int64[2] shape) {
          y = MatMul(x, w)  shape = Shape(y) }""",
        [noise(3, 3), noise(3, 3)],
        [noise(2, 5), noise(5, 3)],
    ),
    "one_name_that_broadcasts": (
        "(float[n, m] x, float[n, m] v) => (float[n, m] y) { s = Add(x, v)  y = Softmax(s) }",
        [noise(2, 3), noise(2, 3)],
        [noise(2, 1), noise(1, 3)],
    ),
    "one_name_that_cannot_be_one_length": (
        """(float[n] x, float[n] v) => (float[] y) <float[1] one = {1}, int64[1] three = {3}> {
          longer = Concat<axis = 0>(x, one)  shape = Shape(v)  r = Reshape(longer, shape)
          y = Add(r, v) }""",
        [noise(2), noise(3)],
    ),
    "a_branch_on_lengths_of_one_name": (
        """(float[n] x, float[n] v) => (float[] y) {
          a = Size(x)  b = Size(v)  same = Equal(a, b)
          y = If(same) <then_branch = t () => (float[] p) { p = Add(x, v) },
                        else_branch = e () => (float[] q) { q = Concat<axis = 0>(x, v) }> }""",
        [noise(2), noise(2)],
        [noise(2), noise(3)],
    ),
    "scalars_given_with_axes": (
        """(int64 n, bool c, float gain, float[3] x) => (float[3] y) {
          y = Loop(n, c, x) <body = b (int64 i, bool on, float[3] v) => (bool more, float[3] w) {
            more = Identity(on)  w = Mul(v, gain) }> }""",
        [i64([2]), [True], f32([3]), noise(3)],
        [i64(2), True, f32(3), noise(3)],
    ),
    "reshape_to_another_tensors_shape": (
        "(float[a, b] x, float[c, d] v) => (float[] y) { s = Shape(v)  y = Reshape(x, s) }",
        [noise(2, 3), noise(3, 2)],
        [noise(2, 3), noise(0, 3)],
        [noise(2, 3), noise(0, 0)],
        [noise(2, 0), noise(0, 0)],
        [noise(0, 3), noise(0, 0)],
    ),
    "reshape_to_a_counted_length": (
        """(float[a, 4] x, bool[m] mask) => (float[] y) <int64[1] rest = {-1}> {
          found = NonZero(mask)  count = Shape<start = 1>(found)
          s = Concat<axis = 0>(count, rest)  y = Reshape(x, s) }""",
        [noise(3, 4), [True, False, True]],
        [noise(3, 4), [False, False]],
    ),
    "reshape_to_a_difference_of_lengths": (
        """(float[a, 4] x, float[m] v) => (float[] y) <int64[1] two = {2}, int64[1] four = {4}> {
          n = Shape(v)  less = Sub(n, two)  s = Concat<axis = 0>(less, four)  y = Reshape(x, s) }""",
        *([noise(3, 4), noise(m)] for m in (5, 2, 1)),
    ),
    "reshape_that_allows_zero": (
        """(float[a, b] x, float[c, d] v) => (float[] y) {
          s = Shape(v)  y = Reshape<allowzero = 1>(x, s) }""",
        [noise(0, 3), noise(5, 0)],
    ),
    "concatenation_after_loops_without_trips": (
        f"""(float[a, 6] x, float[b, 6] v, int64[1] k) => (float[] y, float[] z)
          <int64 zero = {{0}}, int64[1] first = {{0}}> {{
          {rows_of("p", "x", "k")}  {rows_of("q", "v", "k")}
          y = Concat<axis = 0>(p, q, p)
          both = SequenceConstruct(p, q)  z = ConcatFromSequence<axis = 0>(both) }}""",
        *([noise(a, 6), noise(b, 6), i64([4])] for a in (0, 2) for b in (0, 3)),
    ),
    "a_loop_without_trips_has_its_declared_row": (
        f"""(float[a, 6] x, int64[1] k) => (float[] y) <int64 zero = {{0}}, int64[1] first = {{0}}> {{
          {rows_of("y", "x", "4")} }}""",
        *([noise(a, 6), i64([4])] for a in (0, 2)),
    ),
    "concatenation_skips_an_empty_input": (
        "(float[a, b] x, float[c, d] v) => (float[] y) { y = Concat<axis = 1>(x, v) }",
        [noise(2, 3), noise(2, 1)],
        [noise(5, 0), noise(2, 1)],
        [noise(2, 3), noise(0, 0)],
    ),
    "concatenation_skips_an_empty_result": (
        """(float[2, b] x, float[c, d] v) => (float[] y, float[] z) {
          p = Neg(x)  q = Abs(v)  y = Concat<axis = 0>(q, p)
          r = Transpose(x)  z = Concat<axis = 0>(r, q) }""",
        [noise(2, 2), noise(3, 2)],
        [noise(2, 3), noise(0, 5)],
        [noise(2, 3), noise(0, 0)],
    ),
    "compress_with_a_condition_of_any_length": (
        """(float[n, 2] x, bool[m] c) => (float[] rows, float[] flat) {
          rows = Compress<axis = 0>(x, c)  flat = Compress(x, c) }""",
        *([noise(3, 2), np.arange(m) % 3 != 1] for m in (0, 2, 3, 4, 9)),
    ),
    "split_into_listed_parts": (
        """(float[2, n] x, int64[k] parts, int64 at) => (float[] y, int64 count) {
          s = SplitToSequence<axis = -1>(x, parts)
          y = SequenceAt(s, at)  count = SequenceLength(s) }""",
        *([noise(2, 5), i64([2, 0, 3]), i64(at)] for at in (0, 1, -1)),
        [noise(2, 5), i64([5]), i64(0)],
    ),
    "split_into_parts_that_shapes_give": (
        """(float[n] x, float[m] v, int64[2] parts, int64 at) => (float[] y, float[] z) <int64[1] two = {2}> {
          all = Concat<axis = 0>(x, v)  a = Shape(x)  b = Shape(v)  rest = Sub(b, two)
          sizes = Concat<axis = 0>(a, two, rest)
          s = SplitToSequence(all, sizes)  y = SequenceAt(s, at)
          t = SplitToSequence(x, parts)  z = SequenceAt(t, at) }""",
        *([noise(3), noise(6), i64([1, 2]), i64(at)] for at in (0, 1, -1)),
    ),
    "split_into_parts_of_one_length": (
        """(float[n, 2] x, int64 each) => (float[] last, float[] row, int64 count) <int64 end = {-1}> {
          s = SplitToSequence(x, each)  last = SequenceAt(s, end)  count = SequenceLength(s)
          rows = SplitToSequence<keepdims = 0>(x)  row = SequenceAt(rows, end) }""",
        *([noise(5, 2), i64(each)] for each in (1, 2, 5, 7)),
    ),
    "pieces_of_a_split_serve_as_lists": (
        """(float[n] x, int64[k] bounds) => (float[] y, float[] z) <int64 i = {0}, int64 j = {1},
                                                                  int64 each = {2}> {
          ones = SplitToSequence(bounds)  begin = SequenceAt(ones, i)  end = SequenceAt(ones, j)
          y = Slice(x, begin, end)
          pairs = SplitToSequence(bounds, each)  shape = SequenceAt(pairs, j)  z = Reshape(x, shape) }""",
        [noise(6), i64([1, 4, 2, 3])],
        [noise(6), i64([2, -1, 6])],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(load, name):
    graph, *calls = CASES[name]
    model = onnx_model(f"g {graph}")
    assert_agrees(load(model), model, *calls)


BOUNDS = [-INT64_MAX - 1, -INT32_MAX - 1, -9, -2, 0, 2, 9, INT32_MAX, INT64_MAX]


@pytest.mark.parametrize("step", [-1, -2, -INT64_MAX - 1, 2])
@pytest.mark.parametrize("length", ["n", 5])
def test_slices_between_constant_bounds(relay, length, step):
    pairs = list(itertools.product(range(len(BOUNDS)), repeat=2))
    constants = "".join(f", int64[1] b{i} = {{{bound}}}" for i, bound in enumerate(BOUNDS))
    outputs = ", ".join(f"float[] y{i}{j}" for i, j in pairs)
    nodes = " ".join(f"y{i}{j} = Slice(x, b{i}, b{j}, axis, step)" for i, j in pairs)
    model = onnx_model(f"""g (float[{length}] x) => ({outputs})
      <int64[1] axis = {{0}}, int64[1] step = {{{step}}} {constants}> {{ {nodes} }}""")
    lengths = [5] if length == 5 else [0, 1, 5]
    assert_agrees(relay.load(model, "interpreter"), model, *([noise(n)] for n in lengths))


def test_backward_slices_between_run_time_bounds(relay):
    model = onnx_model("""g (float[n] x, int64[1] b, int64[1] e, int64[1] s) => (float[] y)
      <int64[1] axis = {0}> { y = Slice(x, b, e, axis, s) }""")
    bounds = itertools.product([-9, -2, INT64_MAX], BOUNDS, [-2])
    assert_agrees(relay.load(model), model, *([noise(5), *i64(b).reshape(3, 1)] for b in bounds))


@pytest.mark.parametrize("steps", ["t", 0])
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("LSTM", 4)])
def test_a_recurrent_layer_without_steps_ends_with_zeros(relay, op, gates, steps):
    model = onnx_model(f"""g (float[{steps}, 2, 3] x, float[1, {gates * 3}, 3] w, float[1, 2, 3] h)
      => (float[] y, float[] last) {{ y, last = {op}<hidden_size = 3>(x, w, w, , , h) }}""")
    calls = ([noise(t, 2, 3), noise(1, gates * 3, 3), noise(1, 2, 3)] for t in {0, steps and 2})
    assert_agrees(relay.load(model), model, *calls)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_without_steps_takes_lengths(relay, op, gates):
    model = onnx_model(f"""g (float[0, 2, 3] x, float[1, {gates * 3}, 3] w, int32[2] n)
      => (float[] y, float[] last) {{ y, last = {op}<hidden_size = 3>(x, w, w, , n) }}""")
    assert_agrees(relay.load(model), model, [noise(0, 2, 3), noise(1, gates * 3, 3), i32([0, 0])])


def test_a_recurrent_layers_lengths_are_from_zero_to_its_steps(relay):
    model = onnx_model("""g (float[t, 2, 3] x, float[1, 9, 3] w, int32[2] n, float[1, 2, 3] h)
      => (float[] y, float[] last) { y, last = GRU<hidden_size = 3>(x, w, w, , n, h) }""")
    run, x, w, h = relay.load(model), noise(2, 2, 3), noise(1, 9, 3), noise(1, 2, 3)
    assert_agrees(run, model, [x, w, i32([0, 0]), h], [x, w, i32([2, 0]), h])
    for wrong in (3, -1):
        assert "sequence_lens" in relay.refusal(run, x, w, i32([1, wrong]), h)


def test_lengths_of_one_name_that_do_not_fit_fail_at_their_node(relay):
    run = relay.load(onnx_model("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"))
    assert "Add 'y'" in relay.refusal(run, noise(2), noise(3))


@pytest.mark.parametrize("parts", [[1, 2], [5, -1], [INT64_MAX, INT64_MAX, 6], []])
def test_the_parts_of_a_split_must_make_up_its_axis(relay, parts):
    model = onnx_model("""g (float[n] x, int64[k] parts) => (float[] y) {
      s = SplitToSequence(x, parts)  y = ConcatFromSequence<axis = 0>(s) }""")
    assert "SplitToSequence" in relay.refusal(relay.load(model), noise(4), i64(parts))


def test_repeat_interleave_takes_time_in_proportion_to_its_input(relay):
    executable = relay.compile(MODELS["repeat_interleave_by_durations"])
    x, durations = noise(50_000, 3), np.arange(50_000) % 3
    got = relay.run(executable, [x, durations], "--timeout", 20)
    assert_matches(got, [np.repeat(x, durations, 0)])


def test_a_scalar_takes_only_one_element(relay):
    run = relay.load(onnx_model("g (float x) => (float y) { y = Neg(x) }"))
    assert_matches(run(f32([[2]])), [f32(-2)])
    assert "%x" in relay.refusal(run, f32([1, 2]))


def test_the_body_for_differing_lengths_adds_no_weights_and_slows_no_usual_run(relay):
    graph = """g (float[n, m, 256] x, float[n, m, 256] v) => (float[n, m, 256] y) {
      s = Add(x, v)  t = Transpose(w)  p = MatMul(s, t)  q = Mul(p, v)  y = Softmax(q) }"""
    model = with_weights(graph, np.random.default_rng(0), w=(256, 256))
    named, fixed = relay.compile(model), relay.compile(model, "--dim", "n=2", "--dim", "m=64")
    sizes = [
        json.loads(relay.vm("info", path, "--json"))["weight_bytes"] for path in (named, fixed)
    ]
    assert sizes[0] < 1.1 * sizes[1]

    def kernel_calls(executable):
        flags = (
            ["--fill", "ones", "--dim", "n=2", "--dim", "m=64"]
            if executable == named
            else ["--fill", "ones"]
        )
        profile = json.loads(relay.vm("profile", executable, "--json", "--runs", 1, *flags))
        return sum(kernel["calls"] for kernel in profile["kernels"])

    assert kernel_calls(named) == kernel_calls(fixed)


def test_both_bodies_of_a_convolution_share_one_form_of_its_weights(relay):
    def weight_bytes(axes):
        graph = f"g (float[1, 32, {axes}] x) => (float[] y) {{ y = Conv(x, w) }}"
        model = with_weights(graph, np.random.default_rng(0), w=(32, 32, 3, 3))
        return json.loads(relay.vm("info", relay.compile(model), "--json"))["weight_bytes"]

    assert weight_bytes("size, size") == weight_bytes("height, width")


def test_kernels_read_inputs_of_one_name_with_one_set_of_lengths(relay):
    model = onnx_model("""g (float[a, b, c] x, float[a, b, c] v) => (float[] y) {
      y = Concat<axis = 2>(x, v) }""")
    main = relay.vm("disasm", relay.compile(model)).split("def @main(")[1].split("def @")[0]
    (sizes,) = re.findall(r"kernel .*\((.*)\)", main)
    assert len(sizes.split(",")) == 3


@pytest.mark.parametrize(
    ("graph", "version"),
    [
        ("(float[n, m] x) => (float[n, m] y) { y = Neg(x) }", 1),
        ("(float[n, n] x) => (float[n, n] y) { y = Neg(x) }", 2),
        ("(float x) => (float y) { y = Neg(x) }", 2),
        ("(float[n, m] x) => (float[] y) { y = Squeeze(x) }", 2),
    ],
)
def test_a_file_has_the_oldest_version_that_describes_its_signature(relay, graph, version):
    executable = relay.compile(onnx_model(f"g {graph}"))
    contents = bytearray(executable.read_bytes())
    assert contents[8] == version
    contents[8] = 3 - version
    executable.write_bytes(contents)
    assert "damaged" in relay.refusal(relay.vm, "info", executable)
