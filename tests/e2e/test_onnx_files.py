"""Reading ONNX files: signatures, stored tensors, and what is refused."""

import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, onnx_model
from onnx import TensorProto, helper, numpy_helper

from tools.benchmarks.command_line import CommandError

ADD = onnx_model("g (float[n, 2] a, float[n, 2] b) => (float[7, 7, 7] y) { y = Add(a, b) }")


def constant_model(tensor, node="y = Identity(w)", opset=21):
    model = onnx_model(f"g () => (float[] y) {{ {node} }}", opset)
    model.graph.initializer.append(tensor)
    return model


def test_neither_names_nor_declared_outputs_are_trusted(relay):
    add, x = relay.load(ADD), np.ones((3, 2), np.float32)
    assert_matches(add(x, x), [2 * x])
    assert_matches(add(x, x[:1]), [2 * x])


@pytest.mark.parametrize("flags", [("--dim", "n=3"), ("--input-shapes", "a:[3,?] b:[3,2]")])
def test_flags_fix_dimensions(relay, flags):
    add, x = relay.load(ADD, "-O3", *flags), np.ones((3, 2), np.float32)
    assert_matches(add(x, x), [2 * x])
    relay.refusal(add, x[:1], x[:1])


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (("--dim", "m=3"), "'n'"),
        (("--input-shapes", "c:[3,2]"), "'a', 'b'"),
        (("--input-shapes", "a:[3]"), "(n, 2)"),
    ],
)
def test_a_flag_that_does_not_fit_says_what_would(relay, flags, hint):
    assert hint in relay.refusal(relay.compile, ADD, *flags)


def test_an_input_with_an_initializer_is_a_constant_and_nodes_may_be_in_any_order(relay):
    model = onnx_model("g (float[2] w, float[2] x) => (float[2] y) { y = Neg(s)  s = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(f32([1, 2]), "w"))
    assert_matches(relay.load(model)(f32([10, 20])), [f32([-11, -22])])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint32", "float16", "float64"])
def test_tensors_in_typed_fields(relay, dtype):
    values = np.array([0, 1, -3]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [3], values)
    assert_matches(relay.load(constant_model(tensor), "interpreter")(), [values])


def test_four_bit_weights_are_dequantised(relay):
    weights = numpy_helper.from_array(np.array([-8, 7, -1], ml_dtypes.int4), "w")
    model = constant_model(weights, "s = Constant<value_float = 0.5>() y = DequantizeLinear(w, s)")
    assert_matches(relay.load(model)(), [f32([-4, 3.5, -0.5])])
    assert "int4" in relay.refusal(relay.compile, constant_model(weights))


def test_a_sparse_initializer(relay):
    model = onnx_model("g () => (float[2, 2] y) { y = Neg(w) }")
    values = numpy_helper.from_array(f32([5, 6]), "w")
    indices = numpy_helper.from_array(np.array([[0, 1], [1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    assert_matches(relay.load(model)(), [f32([[0, -5], [-6, 0]])])


def test_external_data_may_be_linked_only_to_where_the_model_is(relay):
    """A download cache links the model and its data into one folder of blobs."""
    tensor = numpy_helper.from_array(f32([1, 2]), "w")
    onnx.external_data_helper.set_external_data(tensor, "data")
    blobs, snapshot = relay.folder / "blobs", relay.folder / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    (blobs / "1").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    for path in (blobs / "2", snapshot / "copied.onnx"):
        path.write_bytes(constant_model(tensor).SerializeToString())
    (snapshot / "data").symlink_to(blobs / "1")
    (snapshot / "linked.onnx").symlink_to(blobs / "2")
    assert_matches(relay.load(snapshot / "linked.onnx")(), [f32([1, 2])])
    assert "outside" in relay.refusal(relay.compile, snapshot / "copied.onnx")


def test_unsupported_operators_are_listed_at_once_with_advice(relay):
    model = onnx_model("""g (bool c, float[2] x) => (float[2] y) {
      a = com.microsoft.MoE(x, x)
      y = If(c) <then_branch = t () => (float[2] p) { p = Frobnicate(a) },
                 else_branch = e () => (float[2] q) { q = ai.onnx.ml.Binarizer(a) }>
    }""")
    message = relay.refusal(relay.compile, model)
    assert "Frobnicate, ai.onnx.ml.Binarizer, com.microsoft.MoE" in message
    assert "as it was exported" in message


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (onnx_model("g (string[2] x) => (string[2] y) { y = Identity(x) }"), ["'x'", "string"]),
        (onnx_model("g (float[] x) => (float[] y) { y = Neg(x) }"), ["'x'", "--input-shapes"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = Neg(x) }", 99), ["opset 99"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = Neg(z) }"), ["Neg", "'z'"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = Neg(z)  z = Neg(y) }"), ["cycle"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = Add(x) }"), ["Add", "input 1"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = Cast<to = 1.0>(x) }"), ["'to'"]),
        (onnx_model("g (float[2, 3] x) => (float[2] y) { y = MatMul(x, x) }"), ["MatMul 'y'"]),
        (onnx_model("g (float[2] x) => (float[2] y) { y = LRN<size = 3>(x) }"), ["LRN", "rank 2"]),
        (
            onnx_model(f"g (float[{2**32}, {2**32}] x) => (int64 y) {{ y = Size(x) }}"),
            ["too large"],
        ),
        (
            onnx_model("g (float[2] x) => (float[] y) { o = Optional(x)  y = Optional(o) }"),
            ["Optional 'y'", "a tensor or a sequence"],
        ),
        (
            constant_model(TensorProto(name="w", data_type=1, dims=[2**40], raw_data=b"1234")),
            ["'w'", "4 bytes"],
        ),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(relay, model, words):
    message = relay.refusal(relay.compile, model)
    assert all(word in message for word in words), message


def test_a_damaged_file_never_crashes_the_importer(relay):
    whole = onnx_model("""g (float[1, 2, n, 4] x, float[2, 2, 3, 3] w, int64 t) => (float[] y) {
      c = Conv<pads = [1, 1, 1, 1], strides = [1, 2]>(x, w)
      p = MaxPool<kernel_shape = [2, 2]>(c)
      s = Constant<value = int64[2] {2, -1}>()
      r = Reshape(p, s)
      y = Loop(t, , r) <body = b (int64 i, bool on, float[] v) => (bool more, float[] u) {
        more = Identity(on)  u = Concat<axis = 1>(v, r)
      }>
    }""").SerializeToString()
    dice, path, refused = random.Random(0), relay.folder / "damaged.onnx", 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.choice([0, 1, 2, 3, 127, 255])
        path.write_bytes(damaged)
        try:
            relay.relayc(path, "--emit", "relay")
        except CommandError as error:
            assert error.status == 1 and "internal error" not in error.stderr, str(error)
            refused += 1
    assert 0 < refused < 60
