"""Random operators draw new numbers in each run, and a seed repeats the whole sequence."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import onnx_model

import relay_vm

X = np.full((1, 64), 0.5, np.float32)
# Each has a place for its seed.
NODES = {
    "RandomUniform": "y = RandomUniform <shape = [1, 64], SEED> ()",
    "RandomNormal": "y = RandomNormal <shape = [1, 64], SEED> ()",
    "RandomUniformLike": "y = RandomUniformLike <dtype = 1, SEED> (x)",
    "RandomNormalLike": "y = RandomNormalLike <dtype = 1, SEED> (x)",
    "Bernoulli": "y = Bernoulli <dtype = 1, SEED> (x)",
    "Multinomial": "c = Multinomial <sample_size = 64, SEED> (x) y = Cast <to = 1> (c)",
    "Dropout": "r = Constant <value = float {0.5}> () t = Constant <value = bool {1}> () y = Dropout <SEED> (x, r, t)",
}


def model_of(operator, seed=None):
    attribute = (
        f"seed = {seed if operator == 'Dropout' else float(seed)}" if seed is not None else ""
    )
    nodes = NODES[operator].replace("SEED", attribute).replace(", >", ">").replace("<>", "")
    return onnx_model(f"g (float[1, 64] x) => (float[1, 64] y) {{ {nodes} }}")


def three_runs(run):
    return [np.asarray(run()).tobytes() for _ in range(3)]


@pytest.mark.parametrize("operator", NODES)
def test_each_seed_and_each_attribute_has_a_sequence_of_its_own(machine, operator):
    def sequence(attribute, **seed):
        program = machine(model_of(operator, attribute), **seed)
        return three_runs(lambda: program.run(X))

    sequences = [sequence(None), sequence(None, seed=1), sequence(0), sequence(1)]
    assert len({draw for draws in sequences for draw in draws}) == 12
    assert (sequence(None, seed=1), sequence(1)) == (sequences[1], sequences[3])


def test_every_host_draws_the_same_sequence(tmp_path):
    model = model_of("RandomUniformLike", 5)
    relay_vm.compile(model, opt_level=0).save(tmp_path / "noise.rvm")
    vm = relay_vm.VirtualMachine(relay_vm.compile(model), seed=9)
    expected = three_runs(lambda: vm.run(X))

    interpreter = relay_vm.interpreter(model, seed=9)
    assert three_runs(lambda: interpreter.run(X)) == expected
    session = relay_vm.InferenceSession(model, seed=9)
    assert three_runs(lambda: session.run(None, {"x": X})) == expected
    module = {"name": "a", "path": tmp_path / "noise.rvm", "seed": 9}
    with relay_vm.Pipeline(
        {"modules": [module], "inputs": {"x": "a"}, "outputs": {"y": "a"}}
    ) as pipeline:
        for _ in range(3):
            pipeline.run(x=X)
        assert three_runs(pipeline.get_output) == expected


def test_the_modules_of_a_pipeline_draw_different_numbers(tmp_path):
    relay_vm.compile(model_of("RandomUniformLike")).save(tmp_path / "noise.rvm")
    modules = [{"name": name, "path": tmp_path / "noise.rvm"} for name in "ab"]
    config = {"modules": modules, "inputs": {"x": ["a", "b"]}, "outputs": {"a": "a", "b": "b"}}
    with relay_vm.Pipeline(config) as pipeline:
        pipeline.run(x=X)
        assert not np.array_equal(*pipeline.get_output())


def test_the_threads_of_a_session_draw_different_numbers():
    graph = "g (float[n] x) => (float[n] y) { y = RandomNormalLike(x) }"
    session = relay_vm.InferenceSession(onnx_model(graph))
    feed = {"x": np.zeros(1 << 18, np.float32)}
    with ThreadPoolExecutor(4) as pool:
        draws = set(pool.map(lambda _: session.run(None, feed)[0][:8].tobytes(), range(100)))
    assert len(draws) == 100
