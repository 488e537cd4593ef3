"""Products and convolutions that the compiler rearranges, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from harness import onnx_model
from onnx import numpy_helper
from onnx_oracle import assert_agrees, noise


def convolution(declared, weights, attributes):
    """With a bias and an activation, on an input whose axes are `declared`."""
    axes = ", ".join("?" for _ in weights)
    model = onnx_model(f"""g (float[{declared}] x) => (float[{axes}] y) {{
      sums = Conv<{attributes}>(x, w, b)  y = Relu(sums)
    }}""")
    for name, value in {"w": noise(*weights) / 4, "b": noise(weights[0])}.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


@pytest.mark.parametrize(
    ("declared", "weights", "attributes", "inputs"),
    [
        ("2, 1, 1403", (37, 1, 10), "strides = [5]", [(2, 1, 1403)]),
        ("n, 1, t", (9, 1, 4), "dilations = [3]", [(1, 1, 10), (2, 1, 300), (0, 1, 20)]),
        ("n, 2, t", (32, 2, 7), "pads = [3, 2], strides = [2]", [(2, 2, 301), (1, 2, 2)]),
        ("n, 3, t", (12, 1, 5), "group = 3", [(2, 3, 77)]),
        ("2, 15, 17, 19", (21, 5, 1, 1), "group = 3", [(2, 15, 17, 19)]),
        ("n, 70, h, w", (13, 70, 1, 1), "group = 1", [(1, 70, 1, 1), (3, 70, 9, 23)]),
    ],
)
def test_a_shallow_convolution_writes_its_channels_first(
    relay, declared, weights, attributes, inputs
):
    model = convolution(declared, weights, attributes)
    assert_agrees(relay.load(model), model, *([noise(*shape)] for shape in inputs))
    onnx.save(model, relay.folder / "listed.onnx")
    listing = relay.relayc(relay.folder / "listed.onnx", "--emit", "lowered")
    kernels = re.findall("^(map|matmul|convolution) ", listing, re.MULTILINE)
    assert kernels == (["map", "matmul"] if "pads" in attributes else ["matmul"])


@pytest.mark.parametrize("pixels", [2, 5, 7, 13, 49])
def test_a_batch_of_small_images_has_tiles_of_every_height_that_it_needs(relay, pixels):
    model = convolution(f"n, 8, {pixels}", (64, 8, 3), "pads = [1, 1]")
    assert_agrees(relay.load(model), model, *([noise(n, 8, pixels)] for n in range(1, 5)))


@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((20, 2, 3), "strides = [2]"),
        ((20, 2, 3), "dilations = [2]"),
        ((20, 2, 3), "pads = [0, 2]"),
        ((20, 2, 1, 1), "strides = [2, 1]"),
        ((20, 2, 1, 2), "group = 1"),
    ],
)
def test_windows_that_are_nearly_a_matrix_are_read_rightly(relay, weights, attributes):
    shape = (2, 2, 601) if len(weights) == 3 else (2, 2, 31, 23)
    model = convolution(", ".join(map(str, shape)), weights, attributes)
    assert_agrees(relay.load(model), model, [noise(*shape)])


@pytest.mark.parametrize("filters", [1, 3, 4, 5])
def test_a_3x3_convolution_to_few_channels(relay, filters):
    random = np.random.default_rng(filters)
    model = onnx_model(
        f"g (float[1, 128, 48, 48] x) => (float[1, {filters}, 46, 46] y) {{ y = Conv(x, w) }}"
    )
    weights = random.standard_normal((filters, 128, 3, 3), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    assert_agrees(relay.load(model), model, [random.standard_normal((1, 128, 48, 48), np.float32)])
