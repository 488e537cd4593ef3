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
import pytest

import relay_vm
from tools.benchmarks.command_line import call

RELU = "def @main(%x: Tensor[(?, 1024), float32]) { nn.relu(%x) }"

# Each knot is a closure that calls itself through a reference, and captures a tensor of its own.
KNOTS = """
def @knot(%x: Tensor[(?), float32]) {
  let %own = %x + %x;
  let %self = ref(fn(%n: int32) { 0.0 });
  ref_write(%self, fn(%n: int32) {
    if (%n == 0) { take(%own, 0) } else { let %again = ref_read(%self); %again(%n - 1) }
  });
  ref_read(%self)
}
def @many(%x: Tensor[(?), float32], %count: int32) -> float32 {
  let %f = @knot(%x);
  if (%count == 1) { %f(3) } else { %f(%count) + @many(%x, %count - 1) }
}
"""
MEGABYTE = np.ones(1 << 18, np.float32)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_memory_follows_the_largest_call_as_sizes_grow():
    vm = relay_vm.VirtualMachine(relay_vm.compile(RELU), threads=1)
    x = np.ones((4000, 1024), np.float32)
    before = resident_bytes()
    for rows in range(1, 4001, 31):
        assert vm.run(x[:rows]).shape == (rows, 1024)
    assert resident_bytes() - before < 4 * x.nbytes


def test_cycles_are_freed_between_runs_and_within_one(machine):
    many = machine(KNOTS)["many"]
    small = MEGABYTE[: 1 << 15]
    before = resident_bytes()
    assert [many(small, 1) for _ in range(300)] == [2] * 300
    assert many(small, 300) == 600
    assert resident_bytes() - before < 100 * small.nbytes
    assert machine(KNOTS, max_memory=4 * small.nbytes)["many"](small, 20) == 40


def test_a_cycle_lives_until_the_host_drops_it(machine):
    program = machine(KNOTS)
    large = np.ones(5 << 20, np.float32)
    before = resident_bytes()
    closure = program["knot"](large)
    del program
    gc.collect()
    assert closure(5) == 2 and resident_bytes() - before > large.nbytes / 2
    del closure
    assert resident_bytes() - before < large.nbytes / 2


# The first needs an arena, the second many blocks of middling size, and the third many small ones.
BATCHES = """
def @wide(%n: int32) {
  let %rows = dyn.full(1.0, expand_dims(%n * 10000, axis=0), dtype="float32");
  sum(cumsum(cumsum(%rows, axis=0), axis=0))
}
def @blocks(%n: int32) -> List[Tensor[(25000), int32]] {
  if (%n == 0) { Nil } else { Cons(full(%n, shape=[25000], dtype="int32"), @blocks(%n - 1)) }
}
def @middling(%n: int32) { @length(@blocks(%n)) }
def @items(%n: int32) -> List[int32] { if (%n == 0) { Nil } else { Cons(%n, @items(%n - 1)) } }
def @small(%n: int32) { @length(@items(%n * 1000)) }
"""


@pytest.mark.parametrize("function", ["wide", "middling", "small"])
def test_a_large_batchs_memory_goes_back(function):
    vm = relay_vm.VirtualMachine(relay_vm.compile(BATCHES), threads=1)
    before = resident_bytes()
    vm[function](1000)
    assert resident_bytes() - before > 32 << 20
    for _ in range(40):
        vm[function](1)
    assert resident_bytes() - before < 12 << 20
    vm[function](1000)
    del vm
    assert resident_bytes() - before < 12 << 20


def test_a_result_that_outlives_its_machine_goes_back_when_dropped():
    vm = relay_vm.VirtualMachine(relay_vm.compile(RELU), threads=1)
    x = np.ones((16000, 1024), np.float32)
    before = resident_bytes()
    result = vm.run(x)
    del vm, result
    assert resident_bytes() - before < x.nbytes / 4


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
