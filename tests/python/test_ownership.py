"""Whatever outlives a call owns its memory: the host may reuse an input, or write to a result."""

import json

import numpy as np
import pytest
from harness import f32
from test_to_python import translate

import relay_vm
from relay_vm import ADT, Error, Reference

PROGRAM = """
def @differences() {
  let %last = ref(zeros(shape=[4], dtype="float32"));
  fn(%x: V) { let %d = sum(%x - ref_read(%last)); ref_write(%last, %x); %d }
}
def @through_a_view() {
  let %last = ref(zeros(shape=[2, 2], dtype="float32"));
  fn(%x: V) {
    let %now = reshape(%x, newshape=[2, 2]);
    let %d = sum(%now - ref_read(%last)); ref_write(%last, %now); %d
  }
}
def @through_a_list() {
  let %seen = ref(Cons((zeros(shape=[4], dtype="float32"), 0), Nil));
  fn(%x: V) { let %d = sum(%x - @hd(ref_read(%seen)).0); ref_write(%seen, Cons((%x, 0), ref_read(%seen))); %d }
}
def @through_a_closure() {
  let %last = ref(fn() { zeros(shape=[4], dtype="float32") });
  fn(%x: V) { let %get = ref_read(%last); ref_write(%last, fn() { %x }); sum(%x - %get()) }
}
def @through_a_new_reference() {
  let %last = ref(ref(zeros(shape=[4], dtype="float32")));
  fn(%x: V) { let %d = sum(%x - ref_read(ref_read(%last))); ref_write(%last, ref(%x)); %d }
}
def @totals() {
  let %total = ref(zeros(shape=[4], dtype="float32"));
  fn(%x: V) { let %new = %x + ref_read(%total); ref_write(%total, %new); %new }
}
def @hold(%x: V) {
  let %again = fn(%n: int32) -> V { if (%n == 0) { %x } else { %again(%n - 1) } };
  (%x, reshape(%x, newshape=[2, 2]), Some(%x), ref(%x), fn() { %x }, %again)
}
def @read(%r: ref(V)) { ref_read(%r) }
def @write_and_fail(%r: ref(Tensor[(?), float32]), %x: Tensor[(?), float32]) -> () {
  ref_write(%r, %x); fail("too late")
}
def @main(%x: V) { %x }
""".replace("V", "Tensor[(4), float32]")


@pytest.fixture(scope="module", params=["-O0", "-O3", "interpreter", "to_python"])
def program(request):
    if request.param == "interpreter":
        return relay_vm.interpreter(PROGRAM)
    if request.param == "to_python":
        return vars(translate(PROGRAM))
    return relay_vm.VirtualMachine(relay_vm.compile(PROGRAM, opt_level=int(request.param[2])))


@pytest.mark.parametrize(
    "name",
    [
        "differences",
        "through_a_view",
        "through_a_list",
        "through_a_closure",
        "through_a_new_reference",
    ],
)
def test_state_survives_the_reuse_of_a_buffer(program, name):
    step = program[name]()
    buffer = np.empty(4, np.float32)
    differences = []
    for value in [1, 2, 3]:
        buffer[:] = value
        differences.append(step(buffer))
    assert differences == [4, 4, 4]


def test_state_survives_a_write_to_a_result(program):
    step = program["totals"]()
    for count in [1, 2, 3]:
        total = step(f32([1, 1, 1, 1]))
        assert total.tolist() == [count] * 4
        total[:] = 99


def test_no_kind_of_result_shares_an_input(program):
    buffer = f32([1, 2, 3, 4])
    same, view, some, cell, get, again = program["hold"](buffer)
    buffer[:] = 0
    get()[:] = 0
    for kept in [same, view, some[0], cell.value, get(), again(2)]:
        assert kept.ravel().tolist() == [1, 2, 3, 4]


def test_a_hosts_reference_takes_a_copy(machine):
    read = machine(PROGRAM)["read"]
    buffer = f32([1, 2, 3, 4])
    cell = Reference(buffer)
    read(cell)[:] = 0
    buffer += 10
    assert read(cell).tolist() == [1, 2, 3, 4]
    cell.value = buffer
    buffer[:] = 0
    assert read(cell).tolist() == [11, 12, 13, 14]
    cell.value[0] = 5
    assert read(cell).tolist() == [5, 12, 13, 14]


def test_a_failed_run_leaves_a_copy_even_beyond_its_memory_limit(machine):
    buffer = np.ones(1 << 20, np.float32)
    cell = Reference(f32([0]))
    with pytest.raises(Error, match="too late"):
        machine(PROGRAM, max_memory=1 << 20)["write_and_fail"](cell, buffer)
    buffer[:] = 0
    assert cell.value.sum() == 1 << 20


def test_a_list_that_the_host_passes_back_keeps_each_input(machine):
    push = machine(
        "def @main(%x: Tensor[(1), float32], %xs: List[Tensor[(1), float32]]) { Cons(%x, %xs) }"
    )
    buffer, items = f32([0]), ADT("Nil")
    for value in [1, 2]:
        buffer[:] = value
        items = push.run(buffer, items)
    assert (items[0], items[1][0]) == (2, 1)


def test_the_interpreter_copies_its_params():
    weights = f32([1, 2, 3, 4])
    interpreter = relay_vm.interpreter(PROGRAM, params={"x": weights})
    weights[:] = 0
    assert interpreter.run().tolist() == [1, 2, 3, 4]


def test_a_pipelines_result_does_not_share_its_input(tmp_path):
    relay_vm.compile(PROGRAM).save(tmp_path / "same.rvm")
    config = {
        "modules": [{"name": "a", "path": "same.rvm"}],
        "inputs": {"x": "a"},
        "outputs": {"y": "a"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    with relay_vm.Pipeline(tmp_path / "config.json") as pipeline:
        pipeline.set_input("x", f32([1, 2, 3, 4]))
        for _ in range(2):
            pipeline.get_input("x")[:] = 0
            pipeline.run()
            [result] = pipeline.get_output()
            assert result.tolist() == [1, 2, 3, 4]
            result[:] = 0
