"""What a host may do to its process: change files, descriptors and float modes, fork and signal."""

import ctypes
import platform
import struct
import sys
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from harness import f32, onnx_model

import relay_vm
from relay_vm import Error
from tools.benchmarks.command_line import RELAY_VM, CommandError, call

# So large that a mapped file leaves it unchecked.
WEIGHTS = 2 << 20
LOOKUP = f"def @main(%w: Tensor[({WEIGHTS}), float32], %i: int32) {{ take(%w, %i) }}"


def run_script(script, folder):
    """In a process of its own, which must exit normally."""
    header = "import os, signal, sys, threading, numpy as np, relay_vm\nsignal.alarm(120)\nif True:"
    return call(sys.executable, "-c", header + script, cwd=folder)


def lookup_file(value):
    return relay_vm.compile(LOOKUP, params={"w": np.full(WEIGHTS, value, np.float32)}).to_bytes()


def test_a_changed_weight_is_refused_unless_the_file_is_mapped(tmp_path):
    path = tmp_path / "damaged.rvm"
    path.write_bytes(lookup_file(1)[:-1] + b"\x40")  # The last 1 becomes 4.
    last = WEIGHTS - 1

    def pipeline(**choice):
        module = {"name": "a", "path": path, **choice}
        return relay_vm.Pipeline({"modules": [module], "inputs": {"i": "a"}, "outputs": {"y": "a"}})

    for load in [
        lambda: relay_vm.load(path),
        lambda: relay_vm.load(path.read_bytes()),
        lambda: relay_vm.InferenceSession(path),
        lambda: call(RELAY_VM, "run", path, "-i", 0),
        lambda: call(RELAY_VM, "info", path),
        pipeline,
    ]:
        with pytest.raises((Error, CommandError), match="the checksum of its weights is wrong"):
            load()

    assert relay_vm.VirtualMachine(relay_vm.load(path, mmap=True)).run(last) == 4
    assert float(call(RELAY_VM, "run", path, "--mmap", "-i", last)) == 4
    with pipeline(mmap=True) as mapped:
        mapped.run(i=last)
        assert mapped.get_output() == [4]


def test_writing_into_a_loaded_file_has_no_effect(tmp_path):
    path = tmp_path / "live.rvm"
    path.write_bytes(lookup_file(1))
    vm = relay_vm.VirtualMachine(relay_vm.load(path))
    for contents in [lookup_file(2), b""]:
        path.write_bytes(contents)
        assert vm.run(WEIGHTS - 1) == 1


def test_writing_into_loaded_params_or_external_data_has_no_effect(tmp_path):
    header = b'{"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}'.ljust(120)
    params = tmp_path / "w.safetensors"
    params.write_bytes(struct.pack("<Q", len(header)) + header + f32([1, 2]).tobytes())
    model = onnx_model("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
    relay_vm.compile(model).save(tmp_path / "add.rvm")
    module = {"name": "a", "path": tmp_path / "add.rvm", "params": params}
    pipeline = relay_vm.Pipeline(
        {"modules": [module], "inputs": {"x": "a.x"}, "outputs": {"y": "a"}}
    )

    model.graph.initializer.append(onnx.numpy_helper.from_array(f32([1, 2]), "w"))
    onnx.save(
        model, tmp_path / "add.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    interpreter = relay_vm.interpreter(tmp_path / "add.onnx")

    for path in [params, tmp_path / "w.bin"]:
        path.write_bytes(bytes(path.stat().st_size))
    pipeline.run(x=f32([10, 10]))
    assert pipeline.get_output()[0].tolist() == interpreter.run(f32([10, 10])).tolist() == [11, 12]


def test_a_host_may_close_every_descriptor(tmp_path):
    for name in ["add", "multiply"]:
        text = f"def @main(%x: Tensor[(99), float32]) {{ {name}(%x, %x) }}"
        relay_vm.compile(text).save(tmp_path / f"{name}.rvm")
    script = """
      x = np.full(99, 3, np.float32)
      add = relay_vm.VirtualMachine(relay_vm.load("add.rvm"))
      os.closerange(3, 256)
      multiply = relay_vm.VirtualMachine(relay_vm.load("multiply.rvm"))
      print(add.run(x)[0], multiply.run(x)[0])
      os.closerange(3, 256)
      files = [os.open("add.rvm", os.O_RDONLY) for _ in range(8)]
      del add, multiply
      print({os.read(file, 4)[1:].decode() for file in files})
    """
    assert run_script(script, tmp_path) == "6.0 9.0\n{'RVM'}\n"


LIBM = ctypes.CDLL("libm.so.6")


def float_environment():
    environment = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(environment)
    return environment


@contextmanager
def unusual_float_mode():
    """Flushes subnormals and rounds upwards."""
    on_x86 = platform.machine() == "x86_64"
    usual = float_environment()
    LIBM.fesetround(0x800 if on_x86 else 0x400000)
    unusual = float_environment()
    unusual[7 if on_x86 else 0] |= 0x8040 if on_x86 else 1 << 24
    LIBM.fesetenv(unusual)
    try:
        yield
    finally:
        LIBM.fesetenv(usual)


def test_the_hosts_float_mode_changes_no_bit_and_is_restored(machine):
    text = """
      def @main(%x: Tensor[(?), float32], %s: float32, %w: Tensor[(99), float32]) {
        (%x + %x, %x + 1.0, %s + %s, %w + %w, %w + 1.0, 0.7, 1e-45f + 1e-45f)
      }"""
    least = np.ones(1 << 19, np.uint32).view(np.float32)
    scalar, weights = least[:1].reshape(()), least[:99]
    with unusual_float_mode():
        results = machine(text, params={"w": weights}).run(least, scalar)
        in_the_host = [weights + weights, f32([1]) + f32([2**-25])]

    def bits(arrays):
        return [np.unique(array.view(np.uint32)).tolist() for array in arrays]

    one, seven_tenths = 0x3F800000, 0x3F333333
    assert bits(results) == [[2], [one], [2], [2], [one], [seven_tenths], [2]]
    assert bits(in_the_host) == [[0], [one + 1]]


def test_a_forked_child_cannot_use_a_pipeline_and_can_exit(tmp_path):
    relay_vm.compile("def @main(%x: int32) { %x + 1 }").save(tmp_path / "a.rvm")
    script = """
      config = {"modules": [{"name": "a", "path": "a.rvm"}], "inputs": {"x": "a"}, "outputs": {"y": "a"}}
      with relay_vm.Pipeline(config) as pipeline:
          uses = [
              lambda: pipeline.run(x=1), pipeline.get_output, pipeline.wait, pipeline.stop,
              pipeline.statistics, lambda: pipeline.set_input("x", 1), lambda: pipeline.get_input("x"),
          ]
          for tried in [[], uses]:
              if os.fork() == 0:
                  signal.alarm(60)
                  for use in tried:
                      try:
                          use()
                      except relay_vm.Error as error:
                          print("refused" if "before a fork" in str(error) else error)
                  sys.exit(0)
              print(os.wait()[1], flush=True)
          pipeline.run(x=1)
          print(pipeline.get_output()[0])
    """
    assert run_script(script, tmp_path).split() == ["0", *["refused"] * 7, "0", "2"]


def test_ctrl_c_ends_a_compile_in_the_middle_of_a_stage(tmp_path):
    # The stage stands still until the caller has been interrupted, as it might inside LLVM.
    script = """
      signal.signal(signal.SIGINT, signal.default_int_handler)
      interrupted = threading.Event()
      stages = []
      class Log:
          def write(self, line):
              stages.append(line.split()[0])
              if stages[-1] == "emit":
                  os.kill(os.getpid(), signal.SIGINT)
                  interrupted.wait()
      text = "def @main(%x: Tensor[(?), float32]) { %x + %x }"
      sys.stderr = Log()
      try:
          relay_vm.compile(text, time_passes=True)
      except KeyboardInterrupt:
          interrupted.set()
      sys.stderr = sys.__stderr__
      print(relay_vm.VirtualMachine(relay_vm.compile(text)).run([2]), stages[-1])
    """
    assert run_script(script, tmp_path) == "[4.] emit\n"
