"""Two layers that take turns on bands of rows give what they give one after the other."""

import numpy as np
import pytest
from onnx_oracle import assert_agrees, noise
from test_less_work import with_weights


def small(*shape):
    return noise(*shape) / 8


def inverted_bottleneck(window, stride, pads, ending):
    return with_weights(
        f"""g (float[n, 8, 90, width] x) => (float[n, ?, ?, ?] y) {{
              wide = Conv(x, expand)  active = Relu(wide)
              mixed = Conv<group = 144, strides = [{stride}, {stride}], pads = {pads}>(active, depthwise)
              {ending}
            }}""",
        expand=small(144, 8, 1, 1),
        depthwise=small(144, 1, window, window),
        project=small(8, 144, 1, 1),
    )


PROJECTION = "clipped = Relu(mixed)  y = Conv(clipped, project)"
FEED_FORWARD = with_weights(
    """g (float[n, length, 24] x) => (float[n, length, 24] y) {
         wide = MatMul(x, up)  active = Tanh(wide)  narrow = MatMul(active, down)  y = Add(narrow, x)
       }""",
    up=small(24, 400),
    down=small(400, 24),
)
IMAGES = [(1, 8, 90, 70), (3, 8, 90, 33), (1, 8, 90, 5), (0, 8, 90, 9)]
CHAINS = {
    "separable": (inverted_bottleneck(3, 1, [1, 1, 1, 1], PROJECTION), IMAGES),
    "strided": (inverted_bottleneck(5, 2, [1, 2, 3, 0], "y = Relu(mixed)"), IMAGES),
    "gaps": (inverted_bottleneck(2, 3, [4, 0, 4, 0], PROJECTION), IMAGES),
    "feed_forward": (FEED_FORWARD, [(3, 700, 24), (1, 1, 24), (1, 33, 24), (2, 0, 24)]),
}


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("target", ["native", "x86-64,x86-64-v3,aarch64"])
def test_a_chain_agrees_with_onnx_runtime_on_any_number_of_threads(relay, name, target):
    model, shapes = CHAINS[name]
    assert "in bands" in relay.relayc(relay.save(model), "--target", target, "--emit", "lowered")
    executable = relay.compile(model, "--target", target)

    def run(x):
        alone, shared = (relay.run(executable, [x], "--threads", count) for count in (1, 3))
        np.testing.assert_array_equal(alone[0], shared[0])
        return alone

    assert_agrees(run, model, *([noise(*shape)] for shape in shapes))


@pytest.mark.parametrize(
    ("ending", "width"),
    [
        ("y = MatMul(active, down)", 2000),
        ("z = MatMul(active, down)  y = Concat<axis = 1>(z, active)", 400),
    ],
    ids=["large_weights", "a_second_reader"],
)
def test_other_pairs_stay_apart(relay, ending, width):
    model = with_weights(
        f"""g (float[4000, 32] x) => (float[4000, ?] y) {{
              wide = MatMul(x, up)  active = Tanh(wide)  {ending}
            }}""",
        up=small(32, width),
        down=small(width, 32),
    )
    assert "in bands" not in relay.relayc(
        relay.save(model), "--target", "x86-64-v4", "--emit", "lowered"
    )
