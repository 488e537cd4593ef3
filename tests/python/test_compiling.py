import json
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import Relay, assert_matches, f32, onnx_model

import relay_vm
from relay_vm import Error, VirtualMachine

SCALE = "def @main(%x: Tensor[(n), float32], %w: float32) { %x * %w }"
NEGATE = onnx_model("g (float[n] x) => (float[n] y) { y = Neg(x) }")


@pytest.fixture(scope="module")
def scale():
    return relay_vm.compile(SCALE)


def test_a_model_is_a_path_a_proto_or_its_bytes(tmp_path):
    onnx.save(NEGATE, tmp_path / "{model}.onnx")
    path = tmp_path / "{model}.onnx"
    for model in [path, str(path), NEGATE, NEGATE.SerializeToString()]:
        assert_matches([VirtualMachine(relay_vm.compile(model)).run(x=f32([1]))], [f32([-1])])


def test_keywords_give_the_file_that_relayc_writes(tmp_path):
    relay = Relay(tmp_path)
    path = relay.save(SCALE)
    np.savez(tmp_path / "w.npz", w=f32(3))
    written = relay.compile(path, "-O1", "--dim", "n=2", "--params", "w.npz", "--weights", "bf16")
    for params in [tmp_path / "w.npz", {"w": f32(3)}]:
        executable = relay_vm.compile(
            path, opt_level=1, dims={"n": 2}, params=params, weights="bf16"
        )
        assert executable.to_bytes() == written.read_bytes()


def test_signatures_show_fixed_named_and_open_sizes():
    text = "def @main(%x: Tensor[(?, n, ?), int8]) { (%x, Some(1)) }"
    main = relay_vm.compile(text, input_shapes={"x": [2, None, None]}).functions["main"]
    [(name, type)] = main.inputs
    assert (name, type.dtype, type.shape) == ("x", "int8", (2, "n", None))
    assert list(main.outputs[1].type.constructors) == ["Some", "None"]


def test_listings_and_reports(capsys):
    assert "define " in relay_vm.compile(
        SCALE, emit="llvm", time_passes=True, print_ir_after="fuse"
    )
    report = capsys.readouterr().err
    assert "// after fuse" in report and " ms\n" in report


def test_one_file_serves_several_targets(tmp_path):
    relay_vm.compile(SCALE, target=["x86-64-v2", "aarch64"]).save(tmp_path / "both.rvm")
    info = Relay(tmp_path).vm("info", "both.rvm")
    assert "x86-64-v2" in info and "aarch64" in info


def test_tuning_writes_records_that_compile_reads(tmp_path):
    text = "def @main(%x: Tensor[(8, 16), float32], %w: Tensor[(32, 16), float32]) { nn.dense(%x, %w) }"
    x, w = np.ones((8, 16), np.float32), np.ones((32, 16), np.float32)
    records = tmp_path / "records.json"
    tuned = relay_vm.compile(text, params={"w": w}, tune=600, records=records)
    [record] = json.loads(records.read_text())["records"]
    assert record["kernel"].startswith("nn.dense")
    assert_matches([VirtualMachine(tuned).run(x)], [x @ w.T])
    assert relay_vm.compile(text, params={"w": w}, records=records).to_bytes() == tuned.to_bytes()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"opt_level": 4}, "opt_level must be one of 0, 1, 2, 3"),
        ({"weights": "fp8"}, "weights must be one of"),
        ({"emit": "c"}, "emit must be one of"),
        ({"target": "z80"}, "z80"),
        ({"dims": {"n": -1}}, "cannot have the size -1"),
        ({"params": {"w": "three"}}, "'w' must be a tensor"),
        ({"records": "missing.json"}, "missing.json"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(Error, match=message):
        relay_vm.compile(SCALE, **options)


def test_errors_have_the_command_lines_message(tmp_path):
    relay = Relay(tmp_path)
    path = relay.save("def @main(%x: float32) { %x + True }")
    with pytest.raises(Error) as caught:
        relay_vm.compile(path)
    assert f"{caught.value}\n" == relay.refusal(relay.compile, path)
    assert type(pickle.loads(pickle.dumps(caught.value))) is Error


def test_an_executable_saves_loads_and_pickles(scale, tmp_path):
    scale.save(tmp_path / "scale.rvm")
    loaded = relay_vm.load(tmp_path / "scale.rvm")
    for copy in [loaded, relay_vm.load(scale.to_bytes()), pickle.loads(pickle.dumps(loaded))]:
        assert_matches([VirtualMachine(copy).run([1, 2], 3)], [f32([3, 6])])
    with pytest.raises(Error):
        relay_vm.load(scale.to_bytes()[:100])


def test_running_a_model_does_not_map_the_compiler(scale, tmp_path):
    scale.save(tmp_path / "scale.rvm")
    script = """import relay_vm
assert relay_vm.VirtualMachine(relay_vm.load("scale.rvm")).run([2], 3) == [6]
print(open("/proc/self/maps").read())"""
    maps = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "_runtime" in maps and "LLVM" not in maps and "protobuf" not in maps
