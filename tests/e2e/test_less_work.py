"""Layers that are computed for few rows, or merged with their siblings, give what they gave before."""

import re

import numpy as np
import onnx
import pytest
from harness import assert_matches, i64, onnx_model
from onnx_oracle import assert_agrees

WIDTH = 64
RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.uniform(-0.3, 0.3, shape).astype(np.float32)


def with_weights(graph, opset=21, **weights):
    model = onnx_model(graph, opset)
    model.ir_version = 10
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(w, name) for name, w in weights.items()
    )
    return model


def transformer_layer(ending, decoding="", **more):
    """One layer, whose result `y` the ending reads. `decoding` may define some of its matrices."""
    names = [name for name in ["wq", "wk", "wv", "wo", "wf"] if f"{name} =" not in decoding]
    weights = {name: noise(WIDTH, WIDTH) for name in names}
    weights |= {name: noise(WIDTH) for name in ["bq", "bv", "gain"]}
    return with_weights(
        f"""layer (float[batch, length, {WIDTH}] x, float[batch, 1, length, length] mask) => (out)
            <int64[4] heads = {{0, 0, 4, 16}}, int64[3] joined = {{0, 0, {WIDTH}}}> {{
              {decoding}
              q0 = MatMul(x, wq)  q1 = Add(q0, bq)  q2 = Reshape(q1, heads)
              q = Transpose<perm = [0, 2, 1, 3]>(q2)
              k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
              v0 = MatMul(x, wv)  v1 = Add(bv, v0)  v2 = Reshape(v1, heads)
              v = Transpose<perm = [0, 2, 1, 3]>(v2)
              scores = MatMul(q, k)  masked = Add(scores, mask)  shares = Softmax(masked)
              m0 = MatMul(shares, v)  m1 = Transpose<perm = [0, 2, 1, 3]>(m0)  m = Reshape(m1, joined)
              o = MatMul(m, wo)  sum = Add(o, x)  normal = LayerNormalization(sum, gain)
              f = MatMul(normal, wf)  y = Tanh(f)
              {ending}
            }}""".replace("(out)", "(float[?, ?, ?] out)"),
        **weights,
        **more,
    )


def sequences(*sizes):
    return [
        (noise(batch, length, WIDTH), noise(batch, 1, length, length)) for batch, length in sizes
    ]


def products_in(relay, model):
    """The shapes of the results of the products in the body for likely sizes."""
    listing = relay.relayc(relay.save(model), "--emit", "optimized")
    main = listing[listing.index("def @main(") :].split("} else {")[0]
    return re.findall(r"Tensor\[\((.*)\), float32\] = core.matmul", main)


ENDINGS = {
    "first": ("out = Gather<axis = 1>(y, at)", {"at": i64([0])}),
    "last": ("out = Gather<axis = 1>(y, at)", {"at": i64([-1])}),
    "several": ("out = Gather<axis = 1>(y, at)", {"at": i64([0, -1, 0])}),
    "slice": (
        "out = Slice(y, start, end, axis)",
        {"start": i64([-1]), "end": i64([2**62]), "axis": i64([1])},
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_last_layer_is_computed_for_the_rows_that_are_read(relay, ending):
    text, constants = ENDINGS[ending]
    model = transformer_layer(text, **constants)
    assert_agrees(relay.load(model), model, *sequences((1, 1), (1, 20), (3, 7)))
    products = products_in(relay, model)
    # Keys and values need every row.
    assert len(products) == 6
    assert [shape for shape in products if shape.startswith("batch, length,")] == [
        f"batch, length, {2 * WIDTH}"
    ]


PICKED_AT_RUN_TIME = """pick (float[batch, length, 4] x, float[1, length, 3] shift, int32[2] at)
                        => (float[batch, 2, 3] out) {
  product = MatMul(x, w)  y = Add(product, shift)  out = Gather<axis = 1>(y, at)
}"""


def test_bad_indices_and_empty_tensors_behave_as_in_the_interpreter(relay):
    model = with_weights(PICKED_AT_RUN_TIME, w=noise(4, 3))
    assert products_in(relay, model) == ["batch, 2, 3"]
    compiled, interpreted = relay.load(model), relay.load(model, "interpreter")

    def inputs(batch, length, at):
        return noise(batch, length, 4), noise(1, length, 3), np.array(at, np.int32)

    for case in [(2, 5, [4, -5]), (1, 1, [0, -1]), (0, 5, [0, 1]), (0, 5, [0, 9]), (0, 0, [0, 0])]:
        arrays = inputs(*case)
        assert_matches(compiled(*arrays), interpreted(*arrays))
    for case in [(2, 5, [0, 5]), (2, 5, [-6, 0]), (2, 0, [0, 0])]:
        for function in [compiled, interpreted]:
            message = relay.refusal(function, *inputs(*case))
            assert "an index is out of range" in message and "Gather" in message


@pytest.mark.parametrize("mode", ["clip", "wrap"])
def test_a_gather_keeps_its_rule_for_indices_out_of_range(relay, mode):
    function = relay.load(
        f"""def @main(%x: Tensor[(?, 4), float32], %w: Tensor[(4, 3), float32], %at: Tensor[(2, 2), int64]) {{
              take(tanh(nn.matmul(%x, %w)), %at, axis=0, mode="{mode}")
            }}"""
    )
    x, w, at = noise(9, 4), noise(4, 3), i64([[-11, 3], [20, -1]])
    assert_matches(function(x, w, at), [np.take(np.tanh(x @ w), at, 0, mode=mode)])


def test_attention_reads_merged_queries_keys_and_values_in_place(relay):
    model = transformer_layer("out = Identity(y)")
    assert_agrees(relay.load(model), model, *sequences((1, 1), (2, 19)))
    assert products_in(relay, model)[0] == f"batch, length, {3 * WIDTH}"
    fixed = ["--dim", "batch=2", "--dim", "length=19"]
    listing = relay.relayc(relay.save(model), *fixed, "--emit", "lowered")
    # The merged product, attention, the output's product, the norm and the last product.
    assert listing.count("call_tir(") == 5


def stored_as(form, name):
    """The node that decodes a matrix, and the constants that it reads."""
    if form == "float16":
        return f"{name} = Cast<to = 1>({name}_stored)", {
            f"{name}_stored": noise(WIDTH, WIDTH).astype(np.float16)
        }
    shape, attributes = {
        "tensor": ((), ""),
        "columns": ((WIDTH,), "<axis = 1>"),
        "blocks": ((2, WIDTH), "<axis = 0, block_size = 32>"),
    }[form]
    return f"{name} = DequantizeLinear{attributes}({name}_levels, {name}_scale, {name}_zero)", {
        f"{name}_levels": RANDOM.integers(-100, 100, (WIDTH, WIDTH), np.int8),
        f"{name}_scale": np.asarray(RANDOM.uniform(0.001, 0.003, shape), np.float32),
        f"{name}_zero": np.asarray(RANDOM.integers(-5, 5, shape), np.int8),
    }


@pytest.mark.parametrize(
    ("forms", "merged"),
    [
        (["float16"] * 3, 3),
        (["tensor", "columns", "tensor"], 3),
        (["blocks"] * 3, 3),
        (["columns", "float16", "columns"], 2),
    ],
)
def test_merged_narrow_weights_stay_narrow(relay, forms, merged):
    nodes, constants = zip(*map(stored_as, forms, ["wq", "wk", "wv"]), strict=True)
    model = transformer_layer(
        "out = Identity(y)", "\n".join(nodes), **(constants[0] | constants[1] | constants[2])
    )
    assert products_in(relay, model)[0] == f"batch, length, {merged * WIDTH}"
    [arrays] = sequences((2, 9))
    assert_matches(relay.load(model)(*arrays), relay.load(model, "interpreter")(*arrays))
    fixed = ["--dim", "batch=2", "--dim", "length=9"]
    # One matrix in float32 would take twice this much more.
    assert size_of(relay, model, *fixed) < size_of(relay, model, *fixed, "-O1") + WIDTH * WIDTH


def size_of(relay, model, *flags):
    return relay.compile(model, *flags).stat().st_size


def test_scales_and_shifts_by_one_number_keep_a_hard_swish_right(relay):
    model = with_weights(
        """swish (float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] out)
           <float[1] scale = {1.7}, float[1] shift = {-0.4}, float zero = {0}, float three = {3}, float six = {6}> {
             c = Conv(x, first, bias)  scaled = Mul(scale, c)  y = Add(scaled, shift)
             raised = Add(y, three)  gate = Clip(raised, zero, six)  gated = Mul(y, gate)
             swish = Div(gated, six)  again = Mul(scale, swish)  z = Add(again, shift)
             out = Conv<pads = [1, 1, 1, 1]>(z, second)
           }""",
        first=noise(8, 8, 1, 1),
        bias=noise(8),
        second=noise(8, 8, 3, 3),
    )
    assert_agrees(relay.load(model), model, [10 * noise(1, 8, 6, 6)])
    listing = relay.relayc(relay.save(model), "--emit", "optimized")
    assert listing.count("multiply(") == 2 and "divide(" not in listing


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_a_dense_block_and_its_transition_agree_with_onnx_runtime(relay, ceil_mode):
    layers = 20
    parts = ["x"] + [f"y{i}" for i in range(layers)]
    block = "\n".join(
        f"joined{i} = Concat<axis = 1>({', '.join(parts[: i + 1])})  on{i} = Relu(joined{i})"
        f"  y{i} = Conv(on{i}, w{i})"
        for i in range(layers)
    )
    model = with_weights(
        f"""dense (float[1, 4, height, width] x) => (float[1, 8, ?, ?] out) {{
              {block}
              all = Concat<axis = 1>({", ".join(parts)})  mixed = Conv(all, last, bias)
              out = AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = {ceil_mode}>(mixed)
            }}""",
        **{f"w{i}": noise(4, 4 * (i + 1), 1, 1) for i in range(layers)},
        last=noise(8, 4 * len(parts), 1, 1),
        bias=noise(8),
    )
    assert_agrees(relay.load(model), model, [noise(1, 4, 6, 8)], [noise(1, 4, 5, 3)])
