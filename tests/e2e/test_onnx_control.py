"""Branches, loops, sequences and local functions in ONNX models."""

import json

import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, i64, onnx_model
from onnx_oracle import assert_agrees, noise

YES, NO = np.array(True), np.array(False)
CONSTANTS = """zero = Constant<value_int = 0>()  one = Constant<value_int = 1>()
               first = Constant<value_ints = [0]>()  last = Constant<value_ints = [-1]>()"""


def squeeze_if(condition, source, target):
    """Gives a value whose rank depends on the run."""
    return f"""{target} = If({condition}) <
      then_branch = t () => (float[] a_{target}) {{ a_{target} = Squeeze({source}, last) }},
      else_branch = e () => (float[] b_{target}) {{ b_{target} = Identity({source}) }}>"""


def test_nodes_after_branches_of_different_ranks_are_built_for_each(load):
    model = onnx_model(f"""g (bool c, float[3, 1] x, float[3] v) => (float y) {{
      {CONSTANTS}  {squeeze_if("c", "x", "s")}
      p = Add(s, v)  q = Relu(p)  y = ReduceSum<keepdims = 0>(q)
    }}""")
    assert_agrees(load(model), model, *([c, noise(3, 1), noise(3)] for c in (YES, NO)))


def test_different_ranks_may_leave_an_enclosing_branch(load):
    model = onnx_model(f"""g (bool c, bool d, float[3, 1] x, float[3] v) => (float y) {{
      {CONSTANTS}
      o = If(d) <then_branch = t () => (float[] s) {{ {squeeze_if("c", "x", "s")} }},
                 else_branch = e () => (float[] n) {{ n = Neg(x) }}>
      p = Mul(o, v)  y = ReduceSum<keepdims = 0>(p)
    }}""")
    calls = ([c, d, noise(3, 1), noise(3)] for c in (YES, NO) for d in (YES, NO))
    assert_agrees(load(model), model, *calls)


def test_forty_such_branches_in_a_row_do_not_multiply(relay):
    stages = " ".join(
        f"""{squeeze_if("c", f"x{i}", f"s{i}")}
            t{i} = Sin(s{i})  x{i + 1} = Reshape(t{i}, shape)"""
        for i in range(40)
    )
    model = onnx_model(f"""g (bool c, float[3, 1] x0) => (float[3, 1] x40) {{
      {CONSTANTS}  shape = Shape(x0)  {stages}
    }}""")
    assert_agrees(relay.load(model), model, [YES, noise(3, 1)], [NO, noise(3, 1)])


def test_a_branch_that_cannot_be_typed_fails_only_if_taken(relay, load):
    model = onnx_model(f"""g (bool c, float[2, 3, 1] x, float[3, 3] w) => (float[2, 3] y) {{
      {CONSTANTS}  {squeeze_if("c", "x", "s")}
      y = Gemm(s, w)
    }}""")
    run, x, w = load(model), noise(2, 3, 1), noise(3, 3)
    assert_matches(run(YES, x, w), [x[..., 0] @ w])
    assert "Gemm" in relay.refusal(run, NO, x, w)


def test_a_loops_state_may_grow(load):
    model = onnx_model(f"""g (int64 n, float[k, 2] x) => (float[] grown, float[] sums) {{
      {CONSTANTS}
      grown, sums = Loop(n, , x) <
        body = b (int64 i, bool on, float[] v) => (bool more, float[] next, float[] sum) {{
          more = Identity(on)
          sum = ReduceSum(v, first)
          next = Concat<axis = 0>(v, sum, x)
        }}>
    }}""")
    assert_agrees(load(model), model, [i64(4), noise(3, 2)], [i64(1), noise(1, 2)])


def test_nested_loops_see_every_scope_around_them(load):
    model = onnx_model("""g (int64 n, float[m] x) => (float[] y, float[] rows) {
      y, rows = Loop(n, , x) <
        body = outer (int64 i, bool on, float[] v) => (bool more, float[] w, float[] row) {
          more = Identity(on)
          w = Loop(i, , v) <body = inner (int64 j, bool go, float[] u) => (bool again, float[] t) {
            again = Identity(go)
            k = Add(i, j)  f = Cast<to = 1>(k)  s = Mul(x, f)  t = Add(u, s)
          }>
          row = Neg(w)
        }>
    }""")
    assert_agrees(load(model), model, [i64(4), noise(3)])


def test_a_scan_output_that_changes_shape_fails_the_run(relay):
    run = relay.load(
        onnx_model(f"""g (int64 n) => (int64[] rows) {{
          {CONSTANTS}
          rows = Loop(n, "") <body = b (int64 i, bool on) => (bool more, int64[] row) {{
            more = Identity(on)  row = Range(zero, i, one)
          }}>
        }}""")
    )
    assert "scan output" in relay.refusal(run, i64(2))


def test_scan_along_other_axes_and_backwards(load):
    model = onnx_model("""g (float[2] s, float[2, t] x) => (float[] total, float[] all) {
      total, all = Scan(s, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = b (float[2] sum, float[2] item) => (float[2] next, float[2] row) {
          next = Add(sum, item)  row = Mul(next, item)
        }>
    }""")
    assert_agrees(load(model), model, [noise(2), noise(2, 5)], [noise(2), noise(2, 1)])


def test_a_sequence_is_filled_by_a_loop_and_then_edited(load):
    model = onnx_model(f"""g (int64 n, int64 at, float[m] x) => (float[] all, float[] one_of, int64 k) {{
      {CONSTANTS}
      none = SequenceEmpty()
      filled = Loop(n, , none) <
        body = b (int64 i, bool on, seq(float[]) s) => (bool more, seq(float[]) t) {{
          more = Identity(on)  f = Cast<to = 1>(i)  v = Add(x, f)  t = SequenceInsert(s, v)
        }}>
      twice = Concat<axis = 0>(x, x)
      longer = SequenceInsert(filled, twice, at)
      shorter = SequenceErase(longer, zero)
      all = ConcatFromSequence<axis = 0>(shorter)
      one_of = SequenceAt(longer, at)
      k = SequenceLength(shorter)
    }}""")
    assert_agrees(load(model), model, *([i64(4), i64(at), noise(3)] for at in (0, 2, -1)))


def test_a_split_of_unknown_length_is_mapped_and_stacked(load):
    model = onnx_model("""g (float[n, 3] x, float[3] v) => (float[] y) {
      rows = SplitToSequence<keepdims = 0>(x)
      sums = SequenceMap(rows, v) <body = b (float[3] r, float[3] w) => (float[3] s) { s = Add(r, w) }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(sums)
    }""")
    assert_agrees(load(model), model, [noise(4, 3), noise(3)], [noise(1, 3), noise(3)])


def test_an_optional_comes_out_of_a_branch(relay, load):
    run = load(
        onnx_model("""g (bool c, float[2] x) => (bool has, float[2] y) {
          o = If(c) <then_branch = t () => (optional(float[2]) a) { a = Optional(x) },
                     else_branch = e () => (optional(float[2]) b) { b = Optional<type = float[2]>() }>
          has = OptionalHasElement(o)
          y = If(has) <then_branch = t () => (float[2] p) { p = OptionalGetElement(o) },
                       else_branch = e () => (float[2] q) { q = Neg(x) }>
        }""")
    )
    assert_matches(run(YES, f32([1, 2])), [YES, f32([1, 2])])
    assert_matches(run(NO, f32([1, 2])), [NO, f32([-1, -2])])


def test_a_loops_optional_state_ends_as_the_sequence_that_its_body_gives(relay, load):
    model = onnx_model("""g (int64 n, bool c, float[2] x) => (float[] y) {
      start = If(c) <
        then_branch = t () => (optional(seq(float[2])) a) {
          minus = Neg(x)  one = SequenceConstruct(minus)  a = Optional(one)
        },
        else_branch = e () => (optional(seq(float[2])) b) { b = Optional<type = seq(float[2])>() }>
      all = Loop(n, , start) <body = l (int64 i, bool go, optional(seq(float[2])) so_far)
                                    => (bool again, seq(float[2]) longer) {
        again = Identity(go)
        has = OptionalHasElement(so_far)
        front = If(has) <then_branch = t () => (seq(float[2]) p) { p = OptionalGetElement(so_far) },
                         else_branch = e () => (seq(float[2]) q) { q = SequenceEmpty() }>
        longer = SequenceInsert(front, x)
      }>
      y = ConcatFromSequence<axis = 0>(all)
    }""")
    run, x = load(model), f32([1, 2])
    assert_agrees(run, model, [i64(2), YES, x], [i64(2), NO, x])
    assert_matches(run(i64(0), YES, x), [-x])
    assert "made no trip" in relay.refusal(run, i64(0), NO, x)


def model_with_functions(graph, *functions):
    header = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
    parts = (f'<domain: "local", opset_import: ["" : 18, "local" : 1]{rest}' for rest in functions)
    return onnx.parser.parse_model(f"{header} {graph} {' '.join(parts)}")


def test_functions_have_attributes_defaults_and_overloads(relay):
    model = model_with_functions(
        """g (float[n] x) => (float[n] a, float[n] b, float[n] c, float[n] d) {
          a = local.Leak(x)  b = local.Leak<slope = 3.0>(x)
          c = local.Leak:other(x)  d = local.Outer<s = 5.0>(x)
        }""",
        "> Leak<slope: float = 2.0>(v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }",
        ', overload: "other"> Leak(v) => (w) { w = Abs(v) }',
        "> Outer<s>(v) => (w) { w = local.Leak<slope: float = @s>(v) }",
    )
    expected = [f32([-2, 1]), f32([-3, 1]), f32([1, 1]), f32([-5, 1])]
    assert_matches(relay.load(model)(f32([-1, 1])), expected)


@pytest.mark.parametrize(
    "functions",
    [
        ["> F0(v) => (w) { w = local.F0(v) }"],
        [f"> F{i}(v) => (w) {{ u = local.F{i + 1}(v)  w = local.F{i + 1}(u) }}" for i in range(60)]
        + ["> F60(v) => (w) { w = Identity(v) }"],
    ],
    ids=["recursive", "doubling"],
)
def test_functions_that_expand_without_end_are_refused(relay, functions):
    model = model_with_functions("g (float[2] x) => (float[2] y) { y = local.F0(x) }", *functions)
    assert "too large" in relay.refusal(relay.compile, model)


def test_sequences_and_optionals_pass_through_the_signature_as_json(relay):
    def sequence(*items):
        if not items:
            return {"constructor": "OnnxEmpty", "fields": []}
        return {"constructor": "OnnxAppend", "fields": [sequence(*items[:-1]), items[-1]]}

    model = onnx_model("""g (seq(float[n]) s, optional(float[n]) o) => (seq(float[n]) t) {
      x = OptionalGetElement(o)  first = Constant<value_int = 0>()  t = SequenceInsert(s, x, first)
    }""")
    (relay.folder / "s.json").write_text(json.dumps(sequence([1, 2], [3])))
    (relay.folder / "o.json").write_text('{"constructor": "OnnxSome", "fields": [[9]]}')
    relay.vm("run", relay.compile(model), "-i", "s.json", "-i", "o.json", "-o", "t.json")
    result, items = json.loads((relay.folder / "t.json").read_text()), []
    while result["constructor"] == "OnnxAppend":
        result, item = result["fields"]
        items.insert(0, item)
    assert items == [[9], [1, 2], [3]]
