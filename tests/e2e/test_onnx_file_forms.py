"""ONNX files as they arrive: under any name, through a pipe, and with side files of any writer."""

import os
import threading

import onnx
import pytest
from harness import assert_matches, f32, onnx_model

WEIGHT = f32([1, 2, 3])
X = f32([4, 5, 6])


def scaling_model(folder=None, **entries):
    """x * WEIGHT, as bytes. With a folder, the weight is at offset 8 of a side file there."""
    model = onnx_model("g (float[3] x) => (float[3] y) { y = Mul(x, w) }")
    weight = onnx.numpy_helper.from_array(WEIGHT, "w")
    if folder:
        (folder / "side.data").write_bytes(bytes(8) + WEIGHT.tobytes() + bytes(4))
        weight.ClearField("raw_data")
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": "side.data", "offset": "8", **entries}.items():
            weight.external_data.add(key=key, value=value)
    model.graph.initializer.append(weight)
    return model.SerializeToString()


def written(path, contents):
    path.write_bytes(contents)
    return path


def piped(path, contents):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[contents], daemon=True).start()
    return path


@pytest.mark.parametrize("name", ["model.bin", "model", "model.relay", "MODEL.ONNX"])
def test_a_model_is_known_by_its_contents(relay, name):
    path = written(relay.folder / name, scaling_model(relay.folder))
    assert_matches(relay.load(path)(X), [X * WEIGHT])


def test_text_under_another_suffix_is_still_text(relay):
    path = written(relay.folder / "model.bin", b"\n\tdef @main(%x: Tensor[(3), float32]) { -%x }")
    assert_matches(relay.load(path, "interpreter")(X), [-X])


def test_a_truncated_model_under_another_suffix_is_called_one(relay):
    path = written(relay.folder / "model.bin", scaling_model()[:30])
    message = relay.refusal(relay.compile, path)
    assert "model.bin" in message and "truncated" in message


def test_a_model_may_come_through_a_pipe_unless_it_has_side_files(relay):
    assert_matches(relay.load(piped(relay.folder / "whole", scaling_model()))(X), [X * WEIGHT])
    partial = piped(relay.folder / "partial", scaling_model(relay.folder))
    assert "from a pipe" in relay.refusal(relay.compile, partial)


@pytest.mark.parametrize("entries", [{}, {"length": "0"}, {"length": "12"}])
def test_the_shape_gives_a_length_that_is_left_open(relay, entries):
    path = written(relay.folder / "model.onnx", scaling_model(relay.folder, **entries))
    assert_matches(relay.load(path, "interpreter")(X), [X * WEIGHT])


@pytest.mark.parametrize(
    ("entries", "words"),
    [({"length": "16"}, "has 16 bytes"), ({"length": "0", "offset": "16"}, "has only 24")],
)
def test_external_data_must_still_fit(relay, entries, words):
    path = written(relay.folder / "model.onnx", scaling_model(relay.folder, **entries))
    assert words in relay.refusal(relay.compile, path)
