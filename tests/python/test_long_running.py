"""Hazards that need one process to stay alive: forks, small stacks and many calls."""

import gc
import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import relay_vm
from tools.evaluate.command_line import call

RELU = "def @main(%x: Tensor[(?, 1024), float32]) { nn.relu(%x) }"


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_memory_follows_the_largest_call_as_sizes_grow():
    vm = relay_vm.VirtualMachine(relay_vm.compile(RELU), threads=1)
    x = np.ones((4000, 1024), np.float32)
    before = resident_bytes()
    for rows in range(1, 4001, 31):
        assert vm.run(x[:rows]).shape == (rows, 1024)
    assert resident_bytes() - before < 4 * x.nbytes


def test_a_forked_child_runs_and_frees_its_parents_machine():
    vm = relay_vm.VirtualMachine(relay_vm.compile(RELU), threads=2)
    x = np.random.default_rng(0).standard_normal((1000, 1024), np.float32)
    expected = np.maximum(x, 0)
    assert np.array_equal(vm.run(x), expected)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(60)
            right = np.array_equal(vm.run(x), expected)
            del vm
            status = 0 if right else 1
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(vm.run(x), expected)


def test_python_exits_cleanly_while_a_daemon_thread_runs():
    script = """if True:
      import threading, relay_vm
      vm = relay_vm.VirtualMachine(relay_vm.compile("def @main() { () }"))
      started = threading.Event()
      def serve():
          while True:
              vm.run()
              started.set()
      threading.Thread(target=serve, daemon=True).start()
      started.wait()
    """
    call(sys.executable, "-c", script)


def test_an_unoptimised_convolution_fits_a_worker_threads_stack():
    source = """
      def @main(%x: Tensor[(1, 64, 224, 224), float32], %w: Tensor[(64, 64, 3, 3), float32]) {
        nn.conv2d(%x, %w, channels=64, kernel_size=[3, 3])
      }"""
    vm = relay_vm.VirtualMachine(relay_vm.compile(source, opt_level=0), threads=1)
    x, w = np.ones((1, 64, 224, 224), np.float32), np.ones((64, 64, 3, 3), np.float32)
    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(vm.run, x, w).result()
    finally:
        threading.stack_size(usual)
    np.testing.assert_allclose(result, np.full((1, 64, 222, 222), 64 * 3 * 3), rtol=1e-5)


def test_many_calls_and_loads_leave_memory_and_descriptors_flat(tmp_path):
    relay_vm.compile("def @main(%x: Tensor[(?), int32]) { (Cons(%x, Nil), %x + %x) }").save(
        tmp_path / "a.rvm"
    )

    def serve(number):
        vm = relay_vm.VirtualMachine(relay_vm.load(tmp_path / "a.rvm"), threads=2)
        for size in range(1 + number % 7, 400, 4):
            items, doubled = vm.run(np.full(size, number, np.int32))
            assert items[0][-1] == number and doubled[-1] == 2 * number

    def usage_after(loads):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, range(loads)))
        gc.collect()
        return resident_bytes(), len(list(Path("/proc/self/fd").iterdir()))

    (memory_before, descriptors_before), (memory, descriptors) = usage_after(300), usage_after(1000)
    assert descriptors == descriptors_before
    assert memory - memory_before < 4 << 20
