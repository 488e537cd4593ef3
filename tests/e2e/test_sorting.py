"""Sorts, top-k and non-maximum suppression, at the lengths that select each of their methods."""

import numpy as np
import pytest
from harness import assert_matches, f32, onnx_model
from onnx_oracle import assert_agrees

RANDOM = np.random.default_rng(0)


def ranks(x):
    """Integers that order as the elements do: NaN is the greatest, and the zeros are equal."""
    return np.unique(x, return_inverse=True)[1].reshape(x.shape)


def awkward_rows(dtype, length):
    """Rows that are random, full of ties, sorted both ways, constant, and made of extremes."""
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        spread = RANDOM.integers(limits.min, limits.max, length, dtype, True)
        extremes = np.array([limits.min, limits.max, 0, 1], dtype)
    else:
        spread = (RANDOM.standard_normal(length) * 100).astype(dtype)
        tiny = np.finfo(dtype).smallest_subnormal
        extremes = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny], dtype)
    rising = np.sort(spread)
    constant = [np.full(length, extreme) for extreme in extremes[:2]]
    ties = RANDOM.choice(spread[:5], length)
    return np.stack(
        [spread, ties, rising, rising[::-1], *constant, RANDOM.choice(extremes, length)]
    )


def expect_top(program, x, k, ascending):
    order = np.argsort(ranks(x) * (1 if ascending else -1), 1, kind="stable")[:, :k]
    call = (
        f'topk({program.input(x)}, k={k}, is_ascend={ascending}, ret_type="indices", dtype="int64")'
    )
    program.expect(call, order)


def test_top_k_of_every_length(program):
    for length, k in [
        (1, 1),
        (8, 2),
        (23, 16),
        (24, 16),
        (96, 96),
        (97, 97),
        (257, 3),
        (700, 17),
        (1030, 120),
    ]:
        expect_top(program, awkward_rows(np.float32, length), k, ascending=k % 2 == 1)
    program.check()


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint32", "int64", "uint64"])
def test_top_k_of_every_type(relay, dtype):
    x = awkward_rows(np.dtype(dtype), 300)
    attributes = 'ret_type="indices", dtype="int64"'
    top = relay.load(f"""def @main(%x: Tensor[(?, ?), {dtype}], %k: int64) {{
      (dyn.topk(%x, %k, {attributes}), topk(%x, k=5, is_ascend=True, {attributes})) }}""")
    rising, falling = (np.argsort(sign * ranks(x), 1, kind="stable") for sign in (1, -1))
    for k in [20, 300]:
        assert_matches(top(x, np.array(k)), [falling[:, :k], rising[:, :5]])


def scattered_boxes(images, classes, count):
    corners = RANDOM.uniform(0, 100, (images, count, 2))
    boxes = np.concatenate([corners, corners + RANDOM.uniform(2, 12, corners.shape)], -1)
    scores = RANDOM.permutation(images * classes * count).reshape(images, classes, count)
    return [f32(boxes), f32(scores)]


def suppression(after, results="int64[?, ?] y"):
    return onnx_model(f"""g (float[b, n, 4] boxes, float[b, c, n] scores) => ({results})
      <int64[1] most = {{1000}}, float[1] overlap = {{0.3}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
       int64[1] ten = {{10}}, int64[1] back = {{-1}}> {{
      rows = NonMaxSuppression(boxes, scores, most, overlap)  {after} }}""")


def test_suppression_that_keeps_hundreds_of_boxes(load):
    model = suppression("y = Identity(rows)")
    assert_agrees(load(model), model, scattered_boxes(2, 2, 400), scattered_boxes(1, 3, 17))


# The nodes after the suppression, and the results if they are not the usual one.
USES_OF_SURVIVORS = {
    "the_first": ["y = Slice(rows, one, ten)"],
    "all_but_the_last": ["y = Slice(rows, zero, back)"],
    "the_last_ones_backwards": ["y = Slice(rows, back, ten, zero, back)"],
    "backwards_from_the_tenth": ["y = Slice(rows, ten, one, zero, back)"],
    "some_columns": ["y = Slice(rows, one, ten, one)"],
    "the_first_of_a_gathered_row": ["r = Gather(rows, back)  y = Slice(r, zero, ten)"],
    "the_first_and_their_number": [
        "y = Slice(rows, zero, ten)  size = Shape(rows)",
        "int64[?, ?] y, int64[2] size",
    ],
}


@pytest.mark.parametrize("use", USES_OF_SURVIVORS)
def test_a_slice_of_the_survivors_is_that_of_all_of_them(relay, use):
    model = suppression(*USES_OF_SURVIVORS[use])
    assert_agrees(relay.load(model), model, scattered_boxes(2, 2, 40), scattered_boxes(1, 3, 4))


def test_suppression_stops_at_the_rows_that_are_read_outside_its_branch(relay):
    model = onnx_model("""g (float[1, n, 4] boxes, float[1, 1, n] scores, bool skip) => (int64[?] y)
      <int64[1] zero = {0}, int64[1] enough = {37}> {
      kept = If(skip) <then_branch = t () => (int64[?] none) { none = Identity(zero) },
        else_branch = e () => (int64[?] numbers)
          <int64[1] most = {9999}, float[1] overlap = {0.3}, int64[1] one = {1}, int64[1] two = {2}> {
          rows = NonMaxSuppression(boxes, scores, most, overlap)
          column = Gather<axis = 1>(rows, two)  numbers = Squeeze(column, one) }>
      y = Slice(kept, zero, enough, zero) }""")
    assert_agrees(relay.load(model), model, [*scattered_boxes(1, 1, 200), False])
    relay.relayc(relay.save(model), "--emit", "optimized", "-o", "listing")
    assert "9999" not in (relay.folder / "listing").read_text()
