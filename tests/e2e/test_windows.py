"""An output of a 3 x 3 convolution depends on its own window alone, whatever method computes it."""

import numpy as np
import pytest
from harness import onnx_model
from onnx import numpy_helper

CHANNELS, SIDE = 32, 22
SHAPE = (1, CHANNELS, SIDE, SIDE)
RANDOM = np.random.default_rng(0)
TRAINED = RANDOM.standard_normal((CHANNELS, CHANNELS, 3, 3), np.float32)
IMAGE = RANDOM.standard_normal(SHAPE, np.float32)
# Whole pixels are on or off, so that some windows hold only zeros.
MASK = np.broadcast_to(RANDOM.random((SIDE, SIDE)) < 0.08, SHAPE).astype(np.float32)


def convolution(weights, nodes="y = Conv<pads=[1, 1, 1, 1]>(x, w)", result="float"):
    sizes = f"[1, {CHANNELS}, {SIDE}, {SIDE}]"
    constants = "<float zero = {0}, float tiny = {1e-8}>"
    model = onnx_model(f"g (float{sizes} x) => ({result}{sizes} y) {constants} {{ {nodes} }}")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def sums(x, weights):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,kcij->nkhw", windows, weights.astype(np.float64))


def assert_each_window_is_right(got, x, weights):
    """The error of an output is small beside the terms of its own sum."""
    with np.errstate(invalid="ignore"):
        expected, terms = sums(x, weights), sums(abs(x), abs(weights))
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(got[~finite], expected[~finite])
    assert np.all(abs(got[finite] - expected[finite]) <= 1e-5 * terms[finite])


def test_the_fast_method_is_in_use(relay):
    """Its transformed weights are larger. The tests below would prove little without it."""
    fast, plain = (relay.compile(convolution(TRAINED), level) for level in ["-O3", "-O1"])
    assert fast.stat().st_size - plain.stat().st_size > 1.5 * TRAINED.nbytes


@pytest.mark.parametrize("weights", [np.ones_like(TRAINED), abs(TRAINED), TRAINED])
def test_a_dilated_mask_marks_the_right_pixels(relay, weights):
    nodes = "s = Conv<pads=[1, 1, 1, 1]>(x, w) y = Greater(s, zero)"
    (marked,) = relay.load(convolution(weights, nodes, "bool"))(MASK)
    np.testing.assert_array_equal(marked, sums(MASK, weights) > 0)


def test_a_local_energy_is_never_negative(relay):
    nodes = "q = Mul(x, x) s = Conv<pads=[1, 1, 1, 1]>(q, w) e = Add(s, tiny) y = Sqrt(e)"
    x = IMAGE * MASK
    (energy,) = relay.load(convolution(abs(TRAINED), nodes))(x)
    np.testing.assert_allclose(energy, np.sqrt(sums(x * x, abs(TRAINED)) + 1e-8), rtol=1e-5)


def with_element(value):
    x = IMAGE.copy()
    x[0, 5, 9, 10] = value
    return x


INPUTS = [
    IMAGE,
    IMAGE * MASK,
    IMAGE * np.logspace(-12, 12, SIDE, dtype=np.float32),
    IMAGE * np.float32(1e35),
    *map(with_element, [1e3, 1e6, -1e30, np.inf, np.nan]),
]
WEIGHTS = {
    "trained": TRAINED,
    "one tap": TRAINED * np.eye(9, dtype=np.float32)[0].reshape(3, 3),
    "one channel each": TRAINED * np.eye(CHANNELS, dtype=np.float32)[..., None, None],
    "a channel ignored": TRAINED * (np.arange(CHANNELS) != 5)[:, None, None],
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_no_input_spoils_an_output_outside_its_window(relay, kind):
    convolve = relay.load(convolution(WEIGHTS[kind]))
    for x in INPUTS:
        assert_each_window_is_right(convolve(x)[0], x, WEIGHTS[kind])


def test_equal_windows_tie_where_the_program_compares_them(relay):
    nodes = """s = Conv<pads=[1, 1, 1, 1]>(x, w)
      m = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(s) y = Equal(s, m)"""
    flat = np.broadcast_to(IMAGE[:, :, :1, :1], SHAPE).copy()
    (peaks,) = relay.load(convolution(TRAINED, nodes, "bool"))(flat)
    assert peaks[:, :, 2:-2, 2:-2].all()


def test_a_huge_scale_after_a_convolution_overflows_with_the_right_sign(relay):
    model = convolution(TRAINED, "s = Conv<pads=[1, 1, 1, 1]>(x, w) y = Mul(s, huge)")
    model.graph.initializer.append(
        numpy_helper.from_array(np.full((CHANNELS, 1, 1), 3e38, np.float32), "huge")
    )
    expected = sums(IMAGE, TRAINED)
    large = abs(expected) > 2
    np.testing.assert_array_equal(relay.load(model)(IMAGE)[0][large], expected[large] * np.inf)
