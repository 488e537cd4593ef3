"""ONNX models in which only the run knows a tensor's rank."""

import itertools
import json

import numpy as np
import pytest
from harness import assert_matches, f32, i64, onnx_model
from onnx_oracle import assert_agrees, noise

YES, NO = np.array(True), np.array(False)
SQUEEZE = onnx_model("g (float[n, 3] x) => (float[] y) { y = Squeeze(x) }")

# A name, then: the graph, and one list of inputs for each run.
CASES = {
    "squeeze_of_any_lengths": (
        """(float[a, 1, b, 3, c] x) => (float[] y, int64[] shape) {
          y = Squeeze(x)  shape = Shape(y) }""",
        *([noise(a, 1, b, 3, c)] for a, b, c in itertools.product([1, 2], [1, 4], [0, 1, 5])),
    ),
    "squeeze_down_to_a_scalar": (
        """(int64[n] x) => (int64[] y, int64[] z) { y = Squeeze(x)  z = Add(y, y) }""",
        [i64([3])],
        [i64([3, 4])],
        [i64([])],
    ),
    "squeeze_with_a_list_of_any_length": (
        "(float[1, n, 1] x, int64[k] axes) => (float[] y) { y = Squeeze(x, axes) }",
        *([noise(1, 2, 1), i64(axes)] for axes in ([0], [-1, 0], [])),
    ),
    "layers_after_a_squeeze": (
        """(float[n, 4, 1, 1] x, float[4, 3] w) => (float[] y, int64[] best) {
          s = Squeeze(x)  m = MatMul(s, w)  y = Softmax(m)
          best = ArgMax<axis = -1, keepdims = 0>(y) }""",
        *([noise(n, 4, 1, 1), noise(4, 3)] for n in (1, 2)),
    ),
    "a_classifier_after_a_squeeze": (
        """(float[n, 4, 1, 1] x, float[3, 4] w, float[3] b) => (float[] y) {
          s = Squeeze(x)  y = Gemm<transB = 1>(s, w, b) }""",
        *([noise(n, 4, 1, 1), noise(3, 4), noise(3)] for n in (1, 2)),
    ),
    "reductions_after_a_squeeze": (
        """(float[n, 1] x) => (float[] y, float[] z, float[] w) <int64[1] first = {0}> {
          s = Squeeze(x)  y = ReduceSum(s, first)
          z = ReduceMean<axes = [-1], keepdims = 0>(s)  w = ReduceL2<axes = [0]>(s) }""",
        *([-abs(noise(n, 1))] for n in (1, 2)),
    ),
    "two_squeezes_meet": (
        """(float[a, 3] x, float[b, 1, 3] v) => (float[] y) {
          p = Squeeze(x)  q = Squeeze(v)  y = Mul(p, q) }""",
        *([noise(a, 3), noise(b, 1, 3)] for a, b in [(1, 1), (1, 2), (2, 1), (2, 2)]),
    ),
    "a_branch_on_the_rank": (
        """(float[n, 3] x) => (float[] y) <int64 one = {1}, int64[1] first = {0}> {
          s = Squeeze(x)  shape = Shape(s)  rank = Size(shape)  flat = Equal(rank, one)
          y = If(flat) <then_branch = t () => (float[] a) { a = Unsqueeze(s, first) },
                        else_branch = e () => (float[] b) { b = Transpose<perm = [1, 0]>(s) }> }""",
        [noise(1, 3)],
        [noise(2, 3)],
    ),
    "branches_give_the_output_different_ranks": (
        """(bool c, float[2, 3] x) => (float[] y) {
          y = If(c) <then_branch = t () => (float[] a) { a = ReduceSum<keepdims = 0>(x) },
                     else_branch = e () => (float[] b) { b = Neg(x) }> }""",
        [YES, noise(2, 3)],
        [NO, noise(2, 3)],
    ),
    "reshape_to_a_shape_of_any_length": (
        "(float[n] x, int64[k] s) => (float[] y) { y = Reshape(x, s) }",
        *([noise(6), i64(shape)] for shape in ([6], [2, -1], [0, 1, 1], [1, 2, 1, 3])),
        [noise(1), i64([])],
    ),
    "reduce_over_any_number_of_axes": (
        "(float[2, n, 4] x, int64[k] axes) => (float[] y) { y = ReduceSum<keepdims = 0>(x, axes) }",
        *([noise(2, 3, 4), i64(axes)] for axes in ([1], [2, 0], [])),
    ),
    "a_state_becomes_a_matrix": (
        """(int64 n, float[m, 3] x) => (float[] y, float[] z) <float start = {1}> {
          y = Loop(n, , start) <body = b (int64 i, bool on, float[] v) => (bool more, float[] w) {
            more = Identity(on)  w = Add(v, x) }>
          z = Neg(y) }""",
        *([i64(n), noise(2, 3)] for n in (0, 1, 3)),
    ),
    "a_state_gains_an_axis_on_each_trip": (
        """(int64 n, float[2] x) => (float[] y) <int64[1] first = {0}> {
          y = Loop(n, , x) <body = b (int64 i, bool on, float[] v) => (bool more, float[] w) {
            more = Identity(on)  u = Unsqueeze(v, first)  w = Add(u, x) }> }""",
        *([i64(n), noise(2)] for n in (0, 1, 5)),
    ),
    "a_state_loses_its_axes": (
        """(int64 n, float[2, 3, 4] x) => (float[] y) <int64[1] first = {0}> {
          y = Loop(n, , x) <body = b (int64 i, bool on, float[] v) => (bool more, float[] w) {
            more = Identity(on)  w = ReduceSum<keepdims = 0>(v, first) }> }""",
        *([i64(n), noise(2, 3, 4)] for n in range(4)),
    ),
    "a_loop_collects_squeezed_rows": (
        """(int64 n, float[m, 3] x) => (float[] y) {
          y = Loop(n, "") <body = b (int64 i, bool on) => (bool more, float[] row) {
            more = Identity(on)  f = Cast<to = 1>(i)  s = Squeeze(x)  row = Add(s, f) }> }""",
        [i64(3), noise(1, 3)],
        [i64(2), noise(4, 3)],
    ),
    "a_sequence_holds_several_ranks": (
        """(float[n, 3] x, int64 at) => (float[] y) {
          s = Squeeze(x)  total = ReduceSum<keepdims = 0>(x)
          all = SequenceConstruct(x, s, total)  y = SequenceAt(all, at) }""",
        *([noise(n, 3), i64(at)] for n in (1, 2) for at in range(3)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(load, name):
    graph, *calls = CASES[name]
    model = onnx_model(f"g {graph}")
    assert_agrees(load(model), model, *calls)


def test_a_state_starts_as_the_empty_vector_that_torch_cat_skips(load):
    run = load(
        onnx_model("""g (int64 n, float[m, 3] x) => (float[] y) <int64[1] none = {0}> {
          start = ConstantOfShape(none)
          y = Loop(n, , start) <body = b (int64 i, bool on, float[] v) => (bool more, float[] w) {
            more = Identity(on)  w = Concat<axis = 0>(v, x) }> }""")
    )
    assert_matches(run(i64(0), noise(2, 3)), [f32([])])
    assert_matches(run(i64(3), noise(2, 3)), [np.tile(noise(2, 3), (3, 1))])


def test_an_open_rank_shows_in_the_signature(relay):
    (main,) = json.loads(relay.vm("info", relay.compile(SQUEEZE), "--json"))["functions"]
    assert main["outputs"][0]["type"] == "Tensor[?, float32]"


def test_a_pipeline_checks_an_open_rank_as_it_runs(relay):
    row = "def @main(%x: Tensor[(3), float32]) { -%x }"
    config = {
        "modules": [
            {"name": "squeeze", "path": relay.compile(SQUEEZE).name},
            {"name": "row", "path": relay.compile(row).name},
        ],
        "inputs": {"x": "squeeze.x"},
        "connections": [{"from": "squeeze.y", "to": "row.x"}],
        "outputs": {"y": "row"},
    }
    (relay.folder / "p.json").write_text(json.dumps(config))
    (relay.folder / "in").mkdir()
    command = ["pipeline", "p.json", "-i", "in", "-o", "out"]
    np.savez(relay.folder / "in/item.npz", x=noise(1, 3))
    relay.vm(*command)
    assert_matches([np.load(relay.folder / "out/item.npz")["y"]], [-noise(1, 3)[0]])
    np.savez(relay.folder / "in/item.npz", x=noise(2, 3))
    assert "(2, 3)" in relay.refusal(relay.vm, *command)


def test_a_relay_program_sees_the_declared_rank_or_else_matches_on_it(relay):
    declared = onnx_model("g (float[n, 3] x) => (float[n, 3] y) { y = Squeeze(x) }")
    run = relay.load(f"""import "{relay.save(declared).name}" as @declared
      import "{relay.save(SQUEEZE).name}" as @open
      def @main(%a: Tensor[(?, 3), float32], %b: Tensor[(?, 3), float32]) {{
        (-@declared(%a), match (@open(%b)) {{ OnnxRank1(%row) => %row, OnnxRank2(%all) => sum(%all, axis=[0]) }})
      }}""")
    one, two = noise(1, 3), noise(2, 3)
    assert_matches(run(two, one), [-two, one[0]])
    assert_matches(run(two, two), [-two, two.sum(0)])
    assert "declared rank" in relay.refusal(run, one, one)


def squeezes(count, combine):
    inputs = ", ".join(f"float[n{i}, 2] x{i}" for i in range(count))
    nodes = " ".join(f"s{i} = Squeeze(x{i})" for i in range(count))
    return onnx_model(f"g ({inputs}) => (float[] y) {{ {nodes} {combine} }}")


def test_a_chain_of_open_ranks_does_not_multiply(relay):
    sums = " ".join(f"t{i} = Add({f't{i - 1}' if i > 1 else 's0'}, s{i})" for i in range(1, 24))
    model = squeezes(24, f"{sums} y = Neg(t23)")
    calls = [noise(1, 2)] * 24, [noise(3 if i % 5 == 2 else 1, 2) for i in range(24)]
    assert_agrees(relay.load(model), model, *calls)


def test_too_many_combinations_of_ranks_are_refused(relay):
    model = squeezes(24, f"y = Sum({', '.join(f's{i}' for i in range(24))})")
    assert "Sum 'y' may have over 1024 combinations" in relay.refusal(relay.compile, model)


def test_a_rank_that_a_later_node_cannot_take_fails_only_that_run(relay):
    model = onnx_model("""g (float[n, 3] x, float[3, 3] w) => (float[] y) {
      s = Squeeze(x)  y = Gemm(w, s) }""")
    run = relay.load(model)
    assert_agrees(run, model, [noise(3, 3), noise(3, 3)])
    assert "Gemm 'y'" in relay.refusal(run, noise(1, 3), noise(3, 3))


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("a = Relu<novel = 1>(x)", "novel"),
        ("s = Cast<to = 8>(x)  a = Cast<to = 1>(s)", "string"),
        ('p = Constant<value_ints = [1, 1]>()  a = Pad<mode = "novel">(x, p)', "novel"),
    ],
)
def test_a_branch_that_cannot_be_imported_is_refused_when_compiling(relay, node, cause):
    model = onnx_model(f"""g (bool c, float[n] x) => (float[] y) {{
      y = If(c) <then_branch = t () => (float[] a) {{ {node} }},
                 else_branch = e () => (float[] b) {{ b = Neg(x) }}> }}""")
    message = relay.refusal(relay.compile, model)
    assert cause in message and "shapes" not in message


def test_a_state_with_too_many_ranks_fails_only_that_run(relay):
    run = relay.load(onnx_model(f"g {CASES['a_state_gains_an_axis_on_each_trip'][0]}"))
    assert_matches(run(i64(11), f32([1, 2])), [f32([12, 24]).reshape([1] * 11 + [2])])
    assert "at most 12 different ranks" in relay.refusal(run, i64(12), f32([1, 2]))


def test_a_list_past_the_limit_says_so(relay):
    run = relay.load(onnx_model("g (float[1] x, int64[k] s) => (float[] y) { y = Reshape(x, s) }"))
    assert_matches(run(f32([5]), i64([1] * 8)), [f32([5]).reshape([1] * 8)])
    assert "the limit is 8" in relay.refusal(run, f32([5]), i64([1] * 9))
