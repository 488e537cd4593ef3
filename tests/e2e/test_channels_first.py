"""Pooling, padding and sampling of images whose rows get the vectors' lanes, beside ONNX Runtime."""

import numpy as np
import pytest
from harness import f32, onnx_model
from onnx_oracle import assert_agrees, noise

SHAPES = [(1, 3, 21, 70), (2, 3, 14, 15), (1, 3, 16, 33)]
CONSTANTS = """<int64[8] pads = {0, 0, 2, 3, 0, 0, 1, 5}, float[4] twice = {1, 1, 2, 2},
  float[4] uneven = {1, 1, 3, 1.5}>"""
NODES = [
    "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)",
    "MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(x)",
    "MaxPool<kernel_shape=[13,9], pads=[6,4,6,2]>(x)",
    "MaxPool<kernel_shape=[7,7], dilations=[2,2], pads=[3,3,3,3]>(x)",
    "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
    "AveragePool<kernel_shape=[7,9], strides=[1,2], pads=[3,4,0,4]>(x)",
    "AveragePool<kernel_shape=[7,7], pads=[3,3,3,3], count_include_pad=1>(x)",
    "Pad(x, pads)",
    'Pad<mode="reflect">(x, pads)',
    'Pad<mode="edge">(x, pads)',
    'Resize(x, "", twice)',
    'Resize(x, "", uneven)',
]


@pytest.mark.parametrize("node", NODES)
def test_an_operator_along_rows(relay, node):
    for sizes, shapes in [("n, 3, h, w", SHAPES), (str(SHAPES[0])[1:-1], SHAPES[:1])]:
        model = onnx_model(
            f"g (float[{sizes}] x) => (float[?, ?, ?, ?] y) {CONSTANTS} {{ y = {node} }}"
        )
        assert_agrees(relay.load(model), model, *([noise(*shape)] for shape in shapes))


@pytest.mark.parametrize("side", [3, 9])
def test_a_maximum_passes_on_nan_and_minus_infinity(program, side):
    x = program.random(1, 2, 12, 50)
    x[0, 0, 5, 20] = x[0, 0, 0, 49] = np.nan
    x[0, 1, :, 18:32] = -np.inf
    padded = np.pad(x, [(0, 0), (0, 0), (0, 0), (1, 1)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (2, 3))
    call = f"nn.max_pool2d({program.input(x)}, pool_size=[{side}, {side}], padding=[0, 1])"
    program.expect(call, windows.max((4, 5)))
    program.check()


def test_sampling_an_image_of_many_channels(relay):
    model = onnx_model("""g (float[n, 19, h, w] x, float[n, p, q, 2] grid) => (float[n, 19, p, q] y) {
      y = GridSample(x, grid) }""")
    assert_agrees(relay.load(model), model, [noise(2, 19, 6, 7), f32(noise(2, 5, 21, 2) * 0.7)])
