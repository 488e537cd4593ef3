import threading

import pytest
from harness import i32

import relay_vm
from relay_vm import Cancelled, Error, Pipeline

PROGRAM = """
def @divide(%x: int32, %w: int32) { %w / %x }
def @wrap(%v: int32) { Some(%v + 1) }
def @spin(%n: int32) -> int32 { if (%n == 1) { 0 } else { @spin(%n + 2) } }
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "program.rvm"
    relay_vm.compile(PROGRAM).save(path)
    return path


@pytest.fixture
def pipeline(path):
    config = {
        "modules": [{"name": name, "path": path, "function": name} for name in ["divide", "wrap"]],
        "inputs": {"x": "divide.x"},
        "params": {"weights": "divide"},
        "connections": [{"from": "divide", "to": "wrap"}],
        "outputs": {"quotient": "divide", "wrapped": "wrap"},
    }
    with Pipeline(config) as pipeline:
        pipeline.set_params("weights", {"w": i32(1000)})
        yield pipeline


def test_items_from_one_buffer_come_in_order(pipeline):
    assert (pipeline.num_inputs, pipeline.num_outputs) == (1, 2)
    assert pipeline.get_input("x") is None and pipeline.get_output() is None
    buffer = i32(0)
    for x in range(1, 101):
        buffer[()] = x
        assert pipeline.run(x=buffer) == x - 1
    assert pipeline.get_input("x") == 100
    results = [(quotient, some[0]) for quotient, some in iter(pipeline.get_output, None)]
    assert results == [(1000 // x, 1000 // x + 1) for x in range(1, 101)]
    assert [stage.items for stage in pipeline.statistics()] == [100, 100]


def test_one_items_failure_leaves_the_others(pipeline):
    for x in [0, 10]:
        pipeline.run(x=x)
    with pytest.raises(Error, match="zero"):
        pipeline.get_output()
    assert pipeline.get_output()[0] == 100


def test_a_thread_collects_until_the_pipeline_stops(pipeline):
    quotients = []

    def collect():
        while pipeline.wait():
            quotients.append(pipeline.get_output()[0])

    assert not pipeline.wait(0.01)
    collector = threading.Thread(target=collect)
    collector.start()
    for x in range(1, 51):
        pipeline.run(x=x)
    pipeline.stop()
    collector.join()
    assert quotients == [1000 // x for x in range(1, 51)]


def test_stop_cancels_an_endless_item(path):
    module = {"name": "m", "path": path, "function": "spin"}
    pipeline = Pipeline({"modules": [module], "inputs": {"n": "m"}, "outputs": {"y": "m"}})
    pipeline.run(n=0)
    pipeline.stop(0)
    with pytest.raises(Cancelled):
        pipeline.get_output()


def test_a_wrong_configuration_names_its_place(path):
    module = {"name": "m", "path": path, "function": "other"}
    with pytest.raises(Error, match=r"modules\[0\]"):
        Pipeline({"modules": [module], "inputs": {"x": "m"}, "outputs": {"y": "m"}})
