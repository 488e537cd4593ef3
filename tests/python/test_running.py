"""Threads, signals and limits."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import relay_vm
from relay_vm import Cancelled, Error

PROGRAM = """
def @spin(%n: int32) -> int32 { if (%n == 1) { 0 } else { @spin(%n + 2) } }
def @deep(%n: int32) -> int32 { if (%n == 0) { 0 } else { 1 + @deep(%n - 1) } }
def @main(%a: int32, %b: int32) { %a / %b }
"""


@contextmanager
def repeating(action):
    """Another thread, which can run only while the GIL is free, acts until the block ends."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.05):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def test_another_thread_runs_meanwhile_and_can_cancel(machine):
    program = machine(PROGRAM, timeout=60)
    with repeating(program.cancel), pytest.raises(Cancelled, match="cancelled"):
        program["spin"](0)
    assert program.run(6, 3) == 2


def test_ctrl_c_stops_an_endless_run(machine):
    program = machine(PROGRAM)
    spin = program["spin"]
    interrupts = [KeyboardInterrupt]

    def interrupt_once(*_):
        if interrupts:
            raise interrupts.pop()

    previous = signal.signal(signal.SIGINT, interrupt_once)
    try:
        with repeating(press_ctrl_c), pytest.raises(KeyboardInterrupt):
            spin(0)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert program.run(6, 3) == 2


def test_an_ignored_sigint_stays_ignored():
    vm = relay_vm.VirtualMachine(relay_vm.compile(PROGRAM), timeout=0.2)
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with (
            repeating(press_ctrl_c),
            pytest.raises(Cancelled, match="timeout"),
        ):
            vm["spin"](0)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_failure_names_its_line_and_limits_hold(machine):
    program = machine(PROGRAM, max_depth=100)
    with pytest.raises(Error, match="<text>:4"):
        program.run(1, 0)
    with pytest.raises(Error, match="depth"):
        program["deep"](1000)
    with pytest.raises(Error, match="there is no function @other"):
        program["other"]


def test_threads_share_an_executable():
    executable = relay_vm.compile("def @main(%x: Tensor[(?), int32]) { sum(%x) }")

    def total(n):
        vm = relay_vm.VirtualMachine(executable, threads=1)
        return {int(vm.run(np.ones(n, np.int32))) for _ in range(50)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(total, range(8))) == [{n} for n in range(8)]
