"""`relay-vm pipeline`. The executor's own tests are in tests/vm/pipeline."""

import json

import numpy as np
import pytest
from harness import i32
from manual import check_page

SPLIT = """def @main(%x: Tensor[(n), int32], %by: int32) { (sum(%x), 100 / %by) }"""
JOIN = """def @main(%a: int32, %b: int32, %offset: int32) { %a * %b + %offset }"""


@pytest.fixture
def stream(relay):
    config = {
        "modules": [
            {"name": "split", "path": relay.compile(SPLIT).name},
            {"name": "join", "path": relay.compile(JOIN).name},
        ],
        "inputs": {"x": "split.x", "by": "split.by"},
        "connections": [{"from": "split.0", "to": "join.a"}, {"from": "split.1", "to": "join.b"}],
        "params": {"weights": ["join"]},
        "outputs": {"y": "join"},
        "max_pending": 3,
    }
    (relay.folder / "p.json").write_text(json.dumps(config))
    np.savez(relay.folder / "weights.npz", offset=i32(7))
    (relay.folder / "in").mkdir()
    for i in range(1, 31):
        np.savez(relay.folder / f"in/item {i}.npz", x=i32(range(i)), by=i32(i))
    flags = ["pipeline", "p.json", "--params", "weights=weights.npz", "-i", "in", "-o"]
    return lambda *more: relay.vm(*flags, *more)


def assert_results(folder):
    results = {path.stem: np.load(path)["y"] for path in folder.iterdir()}
    assert results == {f"item {i}": sum(range(i)) * (100 // i) + 7 for i in range(1, 31)}


def test_the_manuals_examples_run(tmp_path):
    check_page("pipelines.md", tmp_path)
    assert np.load(tmp_path / "results/b.npz")["energy"] == 8


def test_a_folder_streams_to_a_folder(relay, stream):
    report = json.loads(stream("new/out", "--json"))
    assert_results(relay.folder / "new/out")
    assert [(s["module"], s["items"]) for s in report["stages"]] == [("split", 30), ("join", 30)]
    assert all(0 < stage["busy_share"] <= 1 for stage in report["stages"])


def test_failed_items_are_named_and_the_rest_go_on(relay, stream):
    np.savez(relay.folder / "in/item 10 zero.npz", x=i32([1]), by=i32(0))
    np.savez(relay.folder / "in/item 20 partial.npz", x=i32([1]))
    message = relay.refusal(stream, "out")
    assert "in/item 10 zero.npz: error: in module 'split'" in message
    assert "in/item 20 partial.npz: error: the file has no tensor named 'by'" in message
    assert "2 of 32 items failed" in message
    assert_results(relay.folder / "out")


def test_results_never_replace_the_inputs(relay, stream):
    assert "other than the inputs" in relay.refusal(stream, "in/.")
