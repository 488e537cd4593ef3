"""python -m relay_vm compare, and the other ways to see into a model from Python."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import relay_vm

WIDTH = 150
WEIGHTS = np.random.default_rng(0).normal(size=(2, WIDTH, WIDTH)).astype(np.float32)
X = np.ones((1, WIDTH), np.float32)
Y = np.tanh(X @ WEIGHTS[0]) @ WEIGHTS[1]


def save(path, change=0):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        net (float[n, {WIDTH}] x) => (float[n, {WIDTH}] y) {{
            first = MatMul(x, w1)
            hidden = Tanh(first)
            second = MatMul(hidden, w2)
            y = Identity(second)
        }}""")
    weights = WEIGHTS.copy()
    weights[1, 2, 3] += change
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights, ["w1", "w2"]))
    onnx.save(model, path, save_as_external_data=True, location=path.name + ".data")
    return path


def compare(model, *flags):
    np.save(model.with_suffix(".npy"), X)
    command = ["compare", model, "-i", model.with_suffix(".npy"), *flags]
    done = subprocess.run(
        [sys.executable, "-m", "relay_vm", *command], capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def test_a_right_model_agrees(tmp_path):
    assert compare(save(tmp_path / "a.onnx")) == (0, "All 4 values agree with ONNX Runtime.\n")


def test_a_changed_weight_is_found(tmp_path):
    status, text = compare(save(tmp_path / "a.onnx", 1), "--against", save(tmp_path / "b.onnx"))
    assert status == 1
    assert (
        "MatMul 'second', in its output 'second'\n  1 of its 150 elements differ, most at [0, 3]"
        in text
    )
    assert "its weight 'w2' differs" in text


def test_a_nan_is_found_though_both_engines_make_it(tmp_path):
    status, text = compare(save(tmp_path / "a.onnx", np.nan))
    assert status == 1 and "MatMul 'second'" in text and "its weight 'w2' holds a NaN" in text


def test_rounded_weights_depart_at_their_first_layer(tmp_path):
    status, text = compare(save(tmp_path / "a.onnx"), "--weights", "int8")
    assert status == 1 and "MatMul 'first'" in text


def test_bad_inputs_are_named(tmp_path):
    status, text = compare(save(tmp_path / "a.onnx"), "-i", "x=missing.npy")
    assert status == 1 and text.startswith("relay_vm: error: input x: cannot read 'missing.npy'")


def test_a_machine_can_check_for_nan_and_go_on(tmp_path):
    executable = relay_vm.compile(save(tmp_path / "a.onnx"), outputs="hidden")
    vm = relay_vm.VirtualMachine(executable, check_finite=True)
    with pytest.raises(relay_vm.Error, match="its input 1 already holds a NaN"):
        vm.run(X * np.nan)
    np.testing.assert_allclose(vm.run(X)[1], np.tanh(X @ WEIGHTS[0]), atol=1e-4)


def run_module(source):
    names = {}
    exec(source, names)
    return names["main"](X)


def test_to_python_reads_weights_from_the_model_unless_they_have_changed(tmp_path):
    source = relay_vm.to_python(save(tmp_path / "a.onnx"), dims={"n": 1})
    assert len(source) < 2000
    np.testing.assert_allclose(run_module(source), Y, atol=1e-3)
    (tmp_path / "a.onnx.data").unlink()
    save(tmp_path / "a.onnx", 1)
    with pytest.raises(relay_vm.Error, match="have changed"):
        run_module(source)


def test_a_model_in_memory_needs_a_place_for_its_weights(tmp_path):
    model = onnx.load(save(tmp_path / "a.onnx"))
    with pytest.raises(relay_vm.Error, match="with_weights"):
        run_module(relay_vm.to_python(model))
    for place in (True, tmp_path / "weights"):
        source = relay_vm.to_python(model, with_weights=place)
        assert (len(source) > WEIGHTS.nbytes) == (place is True)
        np.testing.assert_allclose(run_module(source), Y, atol=1e-3)
    listing = relay_vm.compile(model, emit="optimized", with_weights=tmp_path / "w.npz")
    (tmp_path / "listing.relay").write_text(listing)
    result = relay_vm.interpreter(tmp_path / "listing.relay").run(X)
    np.testing.assert_allclose(result, Y, atol=1e-3)
