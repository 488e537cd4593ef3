"""Every kind of value, in and out of the VM and the interpreter."""

import copy
import gc
import pickle

import ml_dtypes
import numpy as np
import pytest
from harness import assert_matches, f32, i32

import relay_vm
from relay_vm import ADT, Closure, Error, Reference
from relay_vm._tensors import to_tensor

PROGRAM = """
type Tree2 { Leaf(int32), Fork(Tree2, Tree2) }
def @same(%x: Tensor[(?, ?), float32]) { %x }
def @double(%x: Tensor[(?, ?), float32]) { %x + %x }
def @swap(%pair: (int8, (float64, bool))) { (%pair.1, %pair.0, ()) }
def @total(%xs: List[int32]) { @sum(%xs) }
def @count_down(%n: int32) -> List[int32] { if (%n == 0) { Nil } else { Cons(%n, @count_down(%n - 1)) } }
def @same_tree(%t: Tree2) { %t }
def @adder(%k: int32) { fn(%v: int32) { %v + %k } }
def @twice(%f: fn(int32) -> int32, %v: int32) { %f(%f(%v)) }
def @halver() { fn(%v: float32) { %v / 2.0 } }
def @bump(%cell: ref(int32)) { ref_write(%cell, ref_read(%cell) + 1); %cell }
def @counter() { let %n = ref(0); (%n, fn() { ref_write(%n, ref_read(%n) + 1); ref_read(%n) }) }
def @constant() { arange(0, 3, 1, dtype="int32") }
def @filler() { let %r = ref(zeros(shape=[3], dtype="int32")); (%r, fn() { ref_write(%r, @constant()) }) }
def @spoil(%r: ref(Tensor[(3), int32])) -> () { ref_write(%r, @constant()); fail("too late") }
def @main(%a: int32, %"b:0": int32) { %a - %"b:0" }
"""
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(scope="module")
def program(machine):
    return machine(PROGRAM)


@pytest.fixture(scope="module")
def vm():
    return relay_vm.VirtualMachine(relay_vm.compile(PROGRAM))


class Foreign:
    """A tensor of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_inputs_go_by_position_or_name(program):
    assert (
        program.run(5, 2) == program.run(5, **{"b:0": 2}) == program.run(**{"b:0": 2, "a": 5}) == 3
    )


@pytest.mark.parametrize(
    "inputs, named, message",
    [
        ([1], {}, "@main needs a value for %b:0"),
        ([1, 2, 3], {}, "@main takes 2 inputs, but got 3"),
        ([1], {"a": 2}, "@main got %a twice"),
        ([1], {"c": 2}, "@main has no input %c"),
        ([1.5, 2], {}, "@main expects %a to be int32, but it holds float64"),
        ([2**31, 2], {}, "out of bounds for int32"),
        ([np.int64(1), 2], {}, "@main expects %a to be int32, but it is int64"),
        ([np.array(1j), 2], {}, "but it holds complex128"),
        ([np.array("one"), 2], {}, "but it holds <U3"),
        ([None, 2], {}, "but it is of type NoneType"),
        ([[[1], [1, 2]], 2], {}, "cannot be converted"),
    ],
)
def test_wrong_inputs_are_named(program, inputs, named, message):
    with pytest.raises(Error, match=message):
        program.run(*inputs, **named)


def test_tensors_pass_without_a_copy(vm):
    for given in [MATRIX, Foreign(MATRIX)]:
        assert np.shares_memory(to_tensor(given).numpy(), MATRIX)
    assert not vm["double"](MATRIX).flags.owndata


def test_a_read_only_input_gives_writable_results(vm):
    frozen = np.frombuffer(MATRIX.tobytes(), np.float32).reshape(3, 4)
    assert vm["same"](frozen).flags.writeable and vm["double"](frozen).flags.writeable


@pytest.mark.parametrize(
    "array",
    [
        MATRIX.T,
        MATRIX[::-1, ::2],
        MATRIX[:0],
        MATRIX.astype(">f4"),
        np.broadcast_to(MATRIX[0], (5, 4)),
        np.frombuffer(b"\0" + MATRIX.tobytes(), np.float32, offset=1).reshape(3, 4),
        np.rec.fromarrays([MATRIX, MATRIX.astype(np.int8)]).f0,
    ],
    ids=["transposed", "reversed", "empty", "big-endian", "broadcast", "misaligned", "field"],
)
def test_any_layout_works(program, array):
    assert_matches([program["double"](array)], [f32(array) * 2])


def test_strided_tensors_of_other_libraries_and_lists_work(program):
    assert_matches([program["double"](Foreign(MATRIX.T))], [MATRIX.T * 2])
    assert_matches([program["double"]([[1, 2.5]])], [f32([[2, 5]])])


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint16, np.uint64, np.float16, ml_dtypes.bfloat16, np.float64]
)
def test_element_types_survive(machine, dtype):
    given = np.array([0, 1, 3]).astype(dtype)
    got = machine(f"def @main(%x: Tensor[(3), {given.dtype}]) {{ %x }}").run(given)
    assert got.dtype == given.dtype and got.tobytes() == given.tobytes()


def test_a_list_may_hold_any_uint64(machine):
    run = machine("def @main(%x: Tensor[(2), uint64]) { %x }").run
    assert run([2**64 - 1, 1]).tolist() == [2**64 - 1, 1]
    with pytest.raises(Error, match="cannot be converted"):
        run([2**64 - 1, -1])


def test_results_outlive_their_inputs_and_machine(machine):
    run = machine("def @main(%x: Tensor[(2), int32]) { (%x, %x + 1) }").run
    results = [run(i32([i, i])) for i in range(10)]
    del run
    gc.collect()
    for i, result in enumerate(results):
        assert_matches(result, [i32([i, i]), i32([i + 1, i + 1])])


def test_writing_to_a_result_leaves_the_model_alone(program):
    program["constant"]()[:] = 9
    assert_matches([program["constant"]()], [i32([0, 1, 2])])


def test_writing_to_what_a_closure_stored_leaves_the_model_alone(program):
    cell, fill = program["filler"]()
    fill()
    cell.value[:] = 9
    fill()
    assert_matches([cell.value], [i32([0, 1, 2])])


def test_writing_to_what_a_failed_run_stored_leaves_the_model_alone(program):
    cell, _ = program["filler"]()
    with pytest.raises(Error, match="too late"):
        program["spoil"](cell)
    cell.value[:] = 9
    assert_matches([program["constant"]()], [i32([0, 1, 2])])


def test_tuples_are_tuples(program):
    (number, flag), small, unit = program["swap"]((3, [0.1, True]))
    assert_matches([number, flag, small], [np.float64(0.1), True, np.int8(3)])
    assert unit == ()


def test_an_adt_can_be_indexed_matched_and_pickled(program):
    value = program["count_down"](2)
    assert (value.constructor, len(value), value[0]) == ("Cons", 2, 2)
    assert value.tag == value[1].tag != value[-1][-1].tag
    match pickle.loads(pickle.dumps(value)):
        case ADT("Cons", [first, ADT("Cons", [second, ADT("Nil")])]):
            assert (first, second) == (2, 1)
        case other:
            pytest.fail(repr(other))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_long_list_pickles_and_what_was_shared_stays_shared(duplicate):
    value = ADT("Nil", tag=2)
    for i in range(100_000):
        value = ADT("Cons", [i, value], tag=1) if i % 2 else ADT("Link", [(i, value)], tag=3)
    value, again = duplicate(ADT("Pair", [value, value]))
    assert value is again
    for i in reversed(range(100_000)):
        assert (value.constructor, value.tag) == (("Cons", 1) if i % 2 else ("Link", 3))
        number, value = value.fields if i % 2 else value[0]
        assert number == i
    assert (value.constructor, value.fields) == ("Nil", ())


def test_an_adt_can_be_built(program):
    assert program["total"](ADT("Cons", [4, program["count_down"](2)])) == 7
    with pytest.raises(Error, match="has no constructor 'Leaf'; it has Cons, Nil"):
        program["total"](ADT("Leaf", [1]))
    with pytest.raises(Error, match="gives 1 fields to Cons, which has 2"):
        program["total"](ADT("Cons", [1]))


def test_long_lists_need_no_stack(program):
    long = program["count_down"](20_000)
    assert program["total"](long) == 20_000 * 20_001 // 2
    assert "..." in repr(long)


def test_shared_parts_stay_shared(program):
    tree = ADT("Leaf", [1])
    for _ in range(60):
        tree = ADT("Fork", [tree, tree])
    left, right = program["same_tree"](tree)
    assert left is right


def test_a_closure_can_be_called_and_passed_back(program, machine):
    add_three = program["adder"](3)
    assert isinstance(add_three, Closure)
    assert add_three(4) == 7 and program["twice"](add_three, 1) == 7
    with pytest.raises(Error, match="int32, but it is float32"):
        add_three(np.float32(1))
    with pytest.raises(Error, match="in place of fn"):
        program["twice"](program["halver"](), 1)
    with pytest.raises(Error, match="from another executable"):
        program["twice"](machine("def @main() { fn(%v: int32) { %v } }").run(), 1)


def test_a_reference_is_shared_with_the_program(program):
    cell = Reference(1)
    assert program["bump"](cell) == cell != Reference(2)
    assert cell.value == 2
    count, tick = program["counter"]()
    count.value = 10
    assert tick() == count.value == 11
    with pytest.raises(Error, match=r"int32, but it is Tensor\[\(2,\), int32\]"):
        count.value = [1, 2]
    assert tick() == 12
