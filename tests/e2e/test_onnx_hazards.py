"""Kinds of fault that compilers of this sort are known for, in ONNX models."""

import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, i64, onnx_model


def test_an_input_used_only_in_branches_is_one_parameter(load):
    choose = load(
        onnx_model("""g (bool c, float[3] x) => (float[3] y) {
          y = If(c) <then_branch = yes () => (float[3] a) { a = Neg(x) },
                     else_branch = no () => (float[3] b) { b = Add(x, x) }>
        }""")
    )
    x = f32([1, 2, 3])
    assert_matches(choose(np.array(True), x), [-x])
    assert_matches(choose(np.array(False), x), [2 * x])


DOUBLE_AT_MOST_THRICE = onnx_model("""
  g (int64 limit, bool start, float[3] x) => (float[3] last, float[trips, 3] all) {
    last, all = Loop(limit, start, x) <
      body = b (int64 i, bool on, float[3] v) => (bool more, float[3] next, float[3] row) {
        two = Constant<value_int = 2>()
        more = Less(i, two)
        next = Add(v, v)
        row = Identity(next)
      }>
  }""")


@pytest.mark.parametrize(("limit", "start"), [(0, True), (5, False)])
def test_a_loop_that_never_runs_gives_its_initial_state(load, limit, start):
    x = f32([1, 2, 3])
    got = load(DOUBLE_AT_MOST_THRICE)(i64(limit), np.array(start), x)
    assert_matches(got, [x, np.zeros((0, 3), np.float32)])


def test_a_loops_storage_is_not_sized_from_its_limit(load):
    x = f32([1, 2, 3])
    got = load(DOUBLE_AT_MOST_THRICE)(i64(2**63 - 1), np.array(True), x)
    assert_matches(got, [8 * x, np.stack([2 * x, 4 * x, 8 * x])])


@pytest.mark.parametrize(
    ("signature", "left", "right"),
    [
        ("(float[0, 3] a, float[3] b) => (float[0] y)", (0, 3), (3,)),
        ("(float[2, 0] a, float[0, 3] b) => (float[2, 3] y)", (2, 0), (0, 3)),
        ("(float[2, k] a, float[k, 3] b) => (float[2, 3] y)", (2, 0), (0, 3)),
    ],
)
def test_products_of_empty_tensors(load, signature, left, right):
    a, b = np.ones(left, np.float32), np.ones(right, np.float32)
    assert_matches(load(onnx_model(f"g {signature} {{ y = MatMul(a, b) }}"))(a, b), [a @ b])


def test_sizes_do_not_double_with_each_slice_in_a_chain(load):
    slices = " ".join(f"x{i + 1} = Slice(x{i}, begin, end)" for i in range(40))
    crop = load(
        onnx_model(f"""g (float[n] x0) => (float[] x40) {{
          begin = Constant<value_ints = [1]>()  end = Constant<value_ints = [-1]>()  {slices}
        }}""")
    )
    for length in (83, 5):
        x = np.arange(length, dtype=np.float32)
        assert_matches(crop(x), [x[40:-40]])


WEIGHT, SHIFT = f32([1, 2, 3, 4]), f32([10, 20, 30, 40])
SIDE_FILE = b"\xff" * 12 + WEIGHT.tobytes() + SHIFT.tobytes()


def model_with_side_file(folder, location):
    """x * weight + shift, where an initializer and a tensor attribute lie at offsets in one file."""

    def external(name, offset):
        tensor = onnx.numpy_helper.from_array(WEIGHT, name)
        onnx.external_data_helper.set_external_data(tensor, location, offset, WEIGHT.nbytes)
        tensor.ClearField("raw_data")
        return tensor

    model = onnx_model("""g (float[4] x) => (float[4] y) {
      shift = Constant<value = float[1] {0}>()
      scaled = Mul(x, weight)
      y = Add(scaled, shift)
    }""")
    model.graph.initializer.append(external("weight", 12))
    model.graph.node[0].attribute[0].t.CopyFrom(external("shift", 28))
    path = folder / "elsewhere/model.onnx"
    path.parent.mkdir()
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_found_beside_the_model(relay, load):
    model = model_with_side_file(relay.folder, "side.bin")
    model.with_name("side.bin").write_bytes(SIDE_FILE)
    x = f32([5, 6, 7, 8])
    assert_matches(load(model)(x), [x * WEIGHT + SHIFT])


def test_a_short_side_file_names_the_tensor(relay):
    model = model_with_side_file(relay.folder, "side.bin")
    model.with_name("side.bin").write_bytes(SIDE_FILE[:-1])
    assert "shift" in relay.refusal(relay.compile, model)


@pytest.mark.parametrize("way", ["relative", "absolute"])
def test_external_data_outside_the_models_folder_is_refused(relay, way):
    outside = relay.folder / "side.bin"
    outside.write_bytes(SIDE_FILE)
    model = model_with_side_file(relay.folder, "../side.bin" if way == "relative" else str(outside))
    assert "side.bin" in relay.refusal(relay.compile, model)
