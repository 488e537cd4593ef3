"""Values inside a chain of float16 operators stay float32, as they do in ONNX Runtime."""

import numpy as np
import pytest
from harness import assert_matches, onnx_model
from onnx_oracle import assert_agrees, noise


def activations(*shape):
    """The square of 300 is more than a float16 holds."""
    x = noise(*shape)
    x[..., ::2, 3] = 300
    return x.astype(np.float16)


def model_of(nodes, opset=14):
    return onnx_model(
        f"""g (float16[2, n, 16] x) => (float16[?, ?, ?] y) <float two = {{2}}, float tiny = {{1e-5}}> {{
          power = Cast<to=10>(two) epsilon = Cast<to=10>(tiny) {nodes} }}""",
        opset,
    )


SPELLINGS = {
    "layer norm": """m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) q = Pow(d, power)
      v = ReduceMean<axes=[-1]>(q) e = Add(v, epsilon) s = Sqrt(e) y = Div(d, s)""",
    "RMS norm": """q = Mul(x, x) v = ReduceMean<axes=[-1]>(q) e = Add(v, epsilon) s = Sqrt(e)
      r = Reciprocal(s) y = Mul(x, r)""",
    "attention": """k = Transpose<perm=[0, 2, 1]>(x) s = MatMul(x, k) t = Div(s, power)
      p = Softmax<axis=-1>(t) y = MatMul(p, x)""",
    "cubic GELU": "q = Mul(x, x) c = Mul(q, x) t = Div(c, q) y = Tanh(t)",
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_large_activation_does_not_overflow(load, kind):
    model = model_of(SPELLINGS[kind])
    assert_agrees(load(model), model, [activations(2, 5, 16)], [activations(2, 1, 16)])


def test_relay_text_keeps_float32_inside_a_chain(load):
    norm = load("""def @main(%x: Tensor[(?, 16), float16]) {
      %x / sqrt(mean(%x * %x, axis=[1], keepdims=True)) }""")
    x = activations(3, 16)
    wide = x.astype(np.float64)
    expected = wide / np.sqrt(np.mean(wide * wide, 1, keepdims=True))
    assert_matches(norm(x), [expected.astype(np.float16)])


def test_results_and_casts_are_rounded(load):
    f = load("""def @main(%x: Tensor[(2), float16], %y: Tensor[(2), float32]) {
      (%x * %x, isinf(%x * %x), cast(cast(%y, dtype="float16"), dtype="float32")) }""")
    y = np.array([1 + 2**-12, 1e5], np.float32)
    squares, overflowed, rounded = f(np.array([300, 2], np.float16), y)
    assert squares.tolist() == [np.inf, 4] and overflowed.tolist() == [True, False]
    assert rounded.tolist() == [1, np.inf]


def test_an_imported_onnx_model_keeps_float32_inside_too(relay, load):
    model = model_of(SPELLINGS["RMS norm"])
    source = f"""import "{relay.save(model).name}" as @norm
      def @main(%x: Tensor[(2, ?, 16), float16]) {{ @norm(%x) }}"""
    assert_agrees(load(source), model, [activations(2, 5, 16)])
