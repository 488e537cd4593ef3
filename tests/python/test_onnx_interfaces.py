from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, onnx_model

import relay_vm
from relay_vm import backend
from tools.benchmarks.peers import import_onnxruntime

MODEL = onnx_model("""g (float[n, 2] x, int64[2] k) => (float[n, 2] y, int64[2] same) {
    y = Relu(x)
    same = Identity(k)
}""")
FEED = {"x": f32([[1, -2]]), "k": np.array([3, 4])}


@pytest.fixture(scope="module")
def session():
    return relay_vm.InferenceSession(MODEL.SerializeToString())


def test_a_session_answers_as_onnx_runtimes_does(session):
    peer = import_onnxruntime().InferenceSession(MODEL.SerializeToString())
    for ports in ["get_inputs", "get_outputs"]:
        ours, theirs = (
            [(port.name, port.type, port.shape) for port in getattr(one, ports)()]
            for one in (session, peer)
        )
        assert ours == theirs
    for names in [None, [], ["same"], ["same", "y"]]:
        assert_matches(session.run(names, FEED), peer.run(names, FEED))
    assert not np.shares_memory(session.run(["same"], FEED)[0], FEED["k"])
    with pytest.raises(relay_vm.Error, match="there is no output 'z'; there are y, same"):
        session.run(["z"], FEED)


def test_threads_share_a_session(session):
    def size(n):
        return len(session.run(["y"], {**FEED, "x": np.ones((n, 2), np.float32)})[0])

    sizes = range(0, 50_000, 500)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(size, sizes)) == list(sizes)


def test_sequences_are_lists_and_optionals_may_be_none():
    model = onnx_model("""g (seq(float[2]) s, float[2] x, optional(float[2]) o)
            => (seq(float[2]) longer, bool has) {
        longer = SequenceInsert(s, x)
        has = OptionalHasElement(o)
    }""")
    session = relay_vm.InferenceSession(model)
    assert session.get_inputs()[0].type == "seq(tensor(float))"
    a, b, c = f32([1, 2]), f32([3, 4]), f32([5, 6])
    longer, has = session.run(None, {"s": [a, b], "x": c})
    assert_matches([*longer, has], [a, b, c, False])
    assert session.run(["has"], {"s": [], "x": c, "o": a}) == [True]


def test_the_backend_runs_models_and_nodes():
    outputs = backend.prepare(MODEL, "CPU", rtol=1e-3).run(list(FEED.values()))
    assert_matches([outputs["y"], outputs[1]], [f32([[1, 0]]), FEED["k"]])
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert_matches(backend.run_node(node, [f32([3]), f32([1])]), [f32([2])])
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")


def test_a_session_takes_loose_inputs_and_gives_the_rank_of_each_run():
    model = onnx_model("""g (float[n, n] x, float gain) => (float[] y) {
      s = Squeeze(x)  y = Mul(s, gain) }""").SerializeToString()
    ours, peer = relay_vm.InferenceSession(model), import_onnxruntime().InferenceSession(model)
    for x, gain in [([[1, 2], [3, 4]], 2), ([[1, 2, 3]], [2]), ([[5]], 2)]:
        feed = {"x": f32(x), "gain": f32(gain)}
        assert_matches(ours.run(None, feed), peer.run(None, feed))
