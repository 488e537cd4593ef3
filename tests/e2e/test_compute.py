"""--compute, --keep-float and --check-with. NumPy says what each precision should give."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from onnx_oracle import noise, session_of
from test_less_work import with_weights

pytestmark = pytest.mark.skipif(
    "avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2"
)

INT8 = ["--compute", "int8", "--target", "x86-64-v3"]
FIRST, SECOND = noise(96, 128) / 8, noise(128, 64) / 8


def named(model):
    for node in model.graph.node:
        node.name = f"/net/{node.output[0]}"
    return model


def two_layers(first=FIRST):
    return named(
        with_weights(
            """g (float[n, 96] x) => (float[n, 64] y) {
                 hidden = MatMul(x, first)  active = Relu(hidden)  y = MatMul(active, second)
               }""",
            first=first,
            second=SECOND,
        )
    )


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def rounded_weights(weights, axes):
    scale = np.abs(weights).max(axes, keepdims=True) / 127
    return np.round(weights / scale) * scale


def rounded_activations(x, axes):
    low = np.minimum(x.min(axes, keepdims=True), 0)
    scale = np.maximum((np.maximum(x.max(axes, keepdims=True), 0) - low) / 255, 1e-30)
    zero = np.round(-low / scale)
    return (np.clip(np.round(x / scale) + zero, 0, 255) - zero) * scale


def arithmetic_of(relay, executable):
    report = json.loads(relay.vm("profile", executable, "--fill", "ones", "--runs", 1, "--json"))
    return [kernel["arithmetic"] for kernel in report["kernels"]]


@pytest.mark.parametrize("target", ["x86-64-v3", "native"])
def test_int8_scales_each_row_and_each_column(relay, target):
    model = with_weights("g (float[n, 96] x) => (float[n, 128] y) { y = MatMul(x, w) }", w=FIRST)
    x = noise(40, 96) * np.float32(10) ** np.arange(-20, 20, dtype=np.float32)[:, None]
    x[3], x[4], x[5, 7] = 0, np.abs(x[4]), np.nan
    [got] = relay.run(relay.compile(model, "--compute", "int8", "--target", target), [x])
    expected = rounded_activations(x.astype(np.float64), 1) @ rounded_weights(FIRST, 0)
    assert not got[3].any() and np.isnan(got[5]).all()
    # Rounding in float32 may put an element that is near a tie on the other level.
    errors = [error(got[row], expected[row]) for row in range(40) if row not in (3, 5)]
    assert np.median(errors) < 1e-5 and max(errors) < 2e-3


def test_int8_scales_each_image_of_a_convolution(relay):
    weights = noise(64, 32, 3, 3)

    def convolution(w):
        return with_weights(
            """g (float[n, 32, 11, 9] x) => (float[n, 64, ?, ?] y) {
                 y = Conv<strides = [2, 1], pads = [1, 0, 2, 1]>(x, w)
               }""",
            w=w,
        )

    x = noise(3, 32, 11, 9) * np.float32([1, 1000, 0.001]).reshape(3, 1, 1, 1) + np.float32(0.0005)
    [got] = relay.run(relay.compile(convolution(weights), *INT8), [x])
    session = session_of(convolution(rounded_weights(weights, (1, 2, 3))))
    [expected] = session.run(None, {"x": rounded_activations(x, (1, 2, 3))})
    assert max(map(error, got, expected)) < 5e-4


def test_a_pattern_keeps_its_layers_float(relay):
    assert arithmetic_of(relay, relay.compile(two_layers(), *INT8)).count("int8") == 2
    executable = relay.compile(two_layers(), *INT8, "--keep-float", "net/hid*n")
    assert arithmetic_of(relay, executable).count("int8") == 1
    x = noise(5, 96)
    expected = rounded_activations(np.maximum(x @ FIRST, 0), 1) @ rounded_weights(SECOND, 0)
    assert error(relay.run(executable, [x])[0], expected) < 1e-3

    flags = ["--compute", "bf16", "--target", "x86-64-v4+bf16", "--emit", "lowered"]
    listing = relay.relayc(relay.save(two_layers()), *flags, "--keep-float", "/net/y")
    assert re.findall(r"schedule product (\S+)", listing) == ["bf16-pairs", "float32"]


def test_a_pattern_that_names_no_layer_is_refused(relay):
    message = relay.refusal(relay.compile, two_layers(), *INT8, "--keep-float", "hiden")
    assert '"hiden"' in message and "MatMul '/net/hidden'" in message


@pytest.mark.parametrize(
    ("compute", "target"),
    [("int8", "x86-64-v2"), ("int8", "x86-64-v3,aarch64"), ("bf16", "x86-64-v4")],
)
def test_everything_stays_float_without_the_instructions(relay, compute, target):
    model = relay.save(two_layers())
    lowered = relay.compile(model, "--target", target, "--compute", compute)
    assert lowered.read_bytes() == relay.compile(model, "--target", target).read_bytes()


def test_layers_that_would_not_gain_stay_float(relay):
    model = with_weights(
        "g (float[n, 8] x) => (float[n, 16] y) { y = MatMul(x, w) }", w=noise(8, 16)
    )
    assert arithmetic_of(relay, relay.compile(model, *INT8)) == ["float32"]


def test_the_check_gives_each_error_and_puts_the_worst_layer_first(relay):
    # One huge weight in each column, on an input that is always 0, leaves the others few levels.
    first = FIRST.copy()
    first[0] = 5
    x = noise(20, 96)
    x[:, 0] = 0
    np.save(relay.folder / "x.npy", x)
    report = relay.relayc(relay.save(two_layers(first)), *INT8, "--check-with", "x.npy")
    figures = [(name, float(number)) for number, name in re.findall(r"(\S+e-\d+)  (.*)", report)]
    assert [name for name, _ in figures] == ["y", "MatMul '/net/hidden'", "MatMul '/net/y'"]

    def lowered(values, weights):
        return rounded_activations(values, 1) @ rounded_weights(weights, 0)

    hidden, rough = np.maximum(x @ first, 0), np.maximum(lowered(x, first), 0)
    results = [lowered(rough, SECOND), rough @ SECOND, lowered(hidden, SECOND)]
    expected = [error(result, hidden @ SECOND) for result in results]
    np.testing.assert_allclose([number for _, number in figures], expected, rtol=0.02)
