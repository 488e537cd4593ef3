"""Python functions that a program calls, and what it prints."""

import gc
import sys
import weakref

import numpy as np
import pytest

import relay_vm
from relay_vm import ADT, Error

PROGRAM = """
type Row = Tensor[(2), float32]
def @main(%n: int32, %show: fn(int32) -> ()) -> () {
  if (%n > 0) { %show(%n); @main(%n - 1, %show) } else { %show(0) }
}
def @twice(%f: fn(Row) -> Row, %x: Row) { let %once = %f(%x); (%once, %f(%once * 2) + %once) }
def @overwrite(%f: fn(Row) -> (), %x: Row) { let %y = %x + 1; %f(%y); scatter_elements(%y, [0], [0.0]) }
def @lists(%f: fn(List[int32]) -> List[int32]) {
  @sum(%f(@update(@iterate(fn(%rest) { Cons(1, %rest) }, 40)(Nil), 39, 5)))
}
def @keep(%f: fn(int32) -> int32) { (%f, fn() { %f(1) + 1 }) }
def @length(%f: fn() -> ()) { stream_length(%f) }
def @loud(%f: fn() -> ()) { print("first", 1); %f(); print("last", [1.5]) }
"""
X = np.array([1, 2], np.float32)


@pytest.fixture(scope="module")
def vm(machine):
    return machine(PROGRAM)


def test_a_loop_calls_back_at_each_step(vm):
    seen = []
    assert vm.run(3, lambda n: seen.append(int(n)) or "ignored") == ()
    assert seen == [3, 2, 1, 0]


def test_the_host_may_reuse_the_memory_that_it_returned(vm):
    buffer = np.zeros(2, np.float32)
    once, again = vm["twice"](lambda x: np.add(x, 1, out=buffer), X)
    assert (once.tolist(), again.tolist()) == ([2, 3], [7, 10])


def test_the_host_may_keep_and_change_its_arguments(vm):
    kept = []

    def spoil(y):
        kept.append(y)
        y += 100

    assert vm["overwrite"](spoil, X).tolist() == [0, 3]
    assert kept[0].tolist() == [102, 103]


def test_data_values_pass_both_ways(vm):
    assert vm["lists"](lambda numbers: ADT("Cons", [100, numbers])) == 144


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt, Error])
def test_an_exception_ends_the_run_and_leaves_the_machine_usable(vm, kind):
    def fail(n):
        if n == 2:
            raise kind("mine")

    with pytest.raises(kind, match="mine"):
        vm.run(3, fail)
    assert vm.run(1, fail) == ()


@pytest.mark.parametrize("wrong", [np.zeros(3, np.float32), np.zeros(2), None, "text"])
def test_a_result_of_another_type_is_refused(vm, wrong):
    with pytest.raises(Error, match=r"result to be Tensor\[\(2\), float32\]"):
        vm["twice"](lambda x: wrong, X)


def test_the_calling_machine_is_busy_but_can_be_cancelled(vm):
    with pytest.raises(Error, match="already running"):
        vm.run(1, lambda n: vm.run(0, print))
    seen = []
    with pytest.raises(relay_vm.Cancelled):
        vm.run(5, lambda n: (seen.append(n), vm.cancel()))
    assert len(seen) == 1


def test_a_function_lives_as_long_as_a_closure_holds_it(vm):
    def increment(n):
        return n + 10

    alive = weakref.ref(increment)
    same, closure = vm["keep"](increment)
    del increment
    assert (same(5), closure()) == (15, 12)
    del same, closure
    gc.collect()
    assert alive() is None


def test_a_host_function_is_no_stream(vm):
    with pytest.raises(Error, match="not a stream"):
        vm["length"](lambda: None)


def test_print_keeps_its_place_among_the_hosts_own_lines(vm, capsys):

    vm["loud"](lambda: print("host", file=sys.stderr))
    assert capsys.readouterr().err == "first: 1\nhost\nlast: Tensor[(1,), float32] [1.5]\n"
