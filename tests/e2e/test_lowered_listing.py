"""The offsets of packed weights in `--emit lowered` are where the compiled file has them."""

import re

import ml_dtypes
import numpy as np
import pytest

TARGETS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64+i8mm"]
FUNCTIONS = {"floor_div": np.floor_divide, "floor_mod": np.mod}
FILE_ALIGNMENT = 64


def levels(*shape, dtype=np.float32):
    """Small whole numbers, which every encoding holds exactly."""
    return np.random.default_rng(0).integers(-60, 61, shape).astype(dtype)


def assert_stored_as_listed(relay, model, weights, flags, label, stored, **indices):
    """`stored` holds the expected elements. Each index is an array that broadcasts to its shape."""
    np.savez(relay.folder / "weights.npz", w=weights)
    command = [relay.save(model), "--params", "weights.npz", *flags]
    listing = relay.relayc(*command, "--emit", "lowered")
    [formula] = re.findall(rf"^{label} b\d\((.*)\)$", listing, re.MULTILINE)
    offsets = np.broadcast_to(eval(formula, FUNCTIONS | indices), stored.shape)
    assert len(np.unique(offsets)) == stored.size

    contents = np.fromfile(relay.compile(*command), np.uint8)
    starts = range(0, contents.size - offsets.max() * stored.itemsize, FILE_ALIGNMENT)
    elements = contents[: contents.size // stored.itemsize * stored.itemsize].view(stored.dtype)
    assert any(
        elements[start // stored.itemsize + offsets].tobytes() == stored.tobytes()
        for start in starts
    ), listing


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("encoding", "dtype"),
    [("float32", np.float32), ("bf16", ml_dtypes.bfloat16), ("int8", np.int8)],
)
def test_the_weights_of_a_product(relay, target, encoding, dtype):
    model = """def @main(%x: Tensor[(?, 21), float32], %w: Tensor[(70, 21), float32]) {
      nn.dense(%x, %w)
    }"""
    weights = levels(70, 21)
    weights[:, 0] = 127  # Then each column's scale is 1.
    column, depth = np.indices(weights.shape)
    flags = ["--target", target, "--weights", encoding]
    stored = weights.astype(dtype)
    assert_stored_as_listed(relay, model, weights, flags, "right", stored, i1=column, i2=depth)


@pytest.mark.parametrize("target", TARGETS)
def test_the_weights_of_a_batch_of_integer_products(relay, target):
    model = """def @main(%x: Tensor[(3, 8, 21), uint8], %w: Tensor[(3, 70, 21), int8]) {
      nn.batch_matmul(%x, %w, transpose_b=True, out_dtype="int32")
    }"""
    weights = levels(3, 70, 21, dtype=np.int8)
    batch, column, depth = np.indices(weights.shape)
    indices = {"i1": column, "i2": depth, "i3": batch}
    flags = ["--target", target]
    assert_stored_as_listed(relay, model, weights, flags, "right", weights, **indices)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("groups", "outputs", "inputs"), [(1, 40, 5), (2, 24, 3), (20, 1, 1), (9, 2, 3)]
)
def test_the_weights_of_a_convolution(relay, target, groups, outputs, inputs):
    weights = levels(groups * outputs, 2, 3, inputs)
    model = f"""
    def @main(%x: Tensor[(1, 9, 9, {groups * inputs}), float32], %w: Tensor[{weights.shape}, float32]) {{
      nn.conv2d(%x, %w, groups={groups}, data_layout="NHWC", kernel_layout="OHWI")
    }}"""
    stored = weights.reshape(groups, outputs, 6, inputs)
    indices = dict(zip(["group", "output", "tap", "input"], np.indices(stored.shape), strict=True))
    flags = ["--target", target]
    assert_stored_as_listed(relay, model, weights, flags, "weights", stored, **indices)
