"""A user's mistake gives exit 1 and a message that says where, what, and what would fit."""

import re

import numpy as np
import pytest
from harness import f32, onnx_model

ADD = """def @main(%left: Tensor[(2, 3), float32], %right: Tensor[(2, 3), float32]) {
  %left + %right
}"""
SYNTAX_ERROR = """def @main(%x: float32) {
  let %y = %x + ;
  %y
}"""
TYPE_ERROR = """def @main(%x: Tensor[(1, 300), float32], %w: Tensor[(2048, 512), float32]) {
  nn.dense(%x, %w)
}"""
GOOD = np.zeros((2, 3), np.float32)


def test_a_syntax_error_shows_its_place(relay):
    message = relay.refusal(relay.compile, SYNTAX_ERROR)
    assert re.search(r"\.relay:2:17: error: ", message)
    assert "let %y = %x + ;" in message and "^" in message


def test_a_type_error_shows_its_place_and_both_shapes(relay):
    message = relay.refusal(relay.compile, TYPE_ERROR)
    assert re.search(r"\.relay:2:3: error: .*nn\.dense", message)
    assert "nn.dense(%x, %w)" in message and "^" in message
    assert "300" in message and "512" in message


@pytest.mark.parametrize("name", ["absent.relay", "absent.onnx"])
def test_a_missing_model_is_named(relay, name):
    assert name in relay.refusal(relay.relayc, name, "-o", "out.rvm")
    assert not (relay.folder / "out.rvm").exists()


def test_missing_params_are_named(relay):
    assert "absent.npz" in relay.refusal(relay.compile, ADD, "--params", "absent.npz")


@pytest.mark.parametrize("command", ["run", "disasm", "info", "bench"])
def test_a_missing_executable_is_named(relay, command):
    assert "absent.rvm" in relay.refusal(relay.vm, command, "absent.rvm")


def test_a_missing_input_file_is_named(relay):
    flags = ["-i", "absent.npy", "-i", "absent.npy"]
    assert "absent.npy" in relay.refusal(relay.vm, "run", relay.compile(ADD), *flags)


def test_too_few_inputs_name_the_one_left_out(relay, load):
    assert "right" in relay.refusal(load(ADD), GOOD)


def test_too_many_inputs_show_how_many_fit(relay, load):
    assert re.search(r"\b2\b", relay.refusal(load(ADD), GOOD, GOOD, GOOD))


@pytest.mark.parametrize("shape", [(3, 2), (2, 3, 1)])
def test_a_wrong_shape_shows_both(relay, load, shape):
    message = relay.refusal(load(ADD), GOOD, np.zeros(shape, np.float32))
    assert "right" in message and "(2, 3)" in message and str(shape) in message


def test_a_wrong_element_type_shows_both(relay, load):
    message = relay.refusal(load(ADD), GOOD, GOOD.astype(np.int64))
    assert "right" in message and "float32" in message and "int64" in message


def test_a_named_dimension_must_agree_between_inputs(relay, load):
    add = load("def @main(%a: Tensor[(n), float32], %b: Tensor[(n), float32]) { %a + %b }")
    message = relay.refusal(add, f32(range(5)), f32(range(7)))
    assert re.search(r"\b5\b", message) and re.search(r"\b7\b", message)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9999])
def test_a_truncated_executable_is_refused(relay, share):
    whole = relay.compile(ADD).read_bytes()
    (relay.folder / "cut.rvm").write_bytes(whole[: int(len(whole) * share)])
    assert "cut.rvm" in relay.refusal(relay.run, relay.folder / "cut.rvm", [GOOD, GOOD])


def test_unsupported_relay_operators_are_listed_at_once(relay):
    source = "def @main(%x: float32) { nn.first_unknown(second_unknown(%x) + third_unknown(%x)) }"
    message = relay.refusal(relay.compile, source)
    # The quoted source line holds all three names whatever the message says.
    message = "\n".join(line for line in message.splitlines() if "def @main" not in line)
    assert all(name in message for name in ["nn.first_unknown", "second_unknown", "third_unknown"])


def test_unsupported_onnx_operators_are_listed_at_once(relay):
    model = onnx_model("""g (float[2] x) => (float[2] y) {
      a = FirstUnknown(x)
      b = Relu(a)
      y = SecondUnknown(b)
    }""")
    message = relay.refusal(relay.compile, model)
    assert "FirstUnknown" in message and "SecondUnknown" in message


@pytest.mark.parametrize("source", [SYNTAX_ERROR, TYPE_ERROR], ids=["syntax", "type"])
def test_a_failed_compile_leaves_the_old_output(relay, source):
    model, executable = relay.save(source), relay.compile(ADD)
    old, files = executable.read_bytes(), set(relay.folder.iterdir())
    relay.refusal(relay.relayc, model, "-o", executable)
    assert executable.read_bytes() == old
    assert set(relay.folder.iterdir()) == files


def test_bad_usage_gives_exit_2(relay):
    message = relay.refusal(relay.compile, ADD, "--no-such-flag", status=2)
    assert "--no-such-flag" in message
    message = relay.refusal(relay.vm, "run", relay.compile(ADD), "--no-such-flag", status=2)
    assert "--no-such-flag" in message
