import types

import numpy as np
import pytest
from harness import assert_matches, f32, i32, onnx_model
from test_language_cases import CASES, numbered

import relay_vm
from relay_vm import ADT, Error, Reference
from tools.benchmarks.compare import read_arrays


def translate(model, **options):
    module = types.ModuleType("translated")
    exec(relay_vm.to_python(model, **options), vars(module))
    return module


def tensors_in(value):
    return [value] if isinstance(value, np.ndarray) else [t for v in value for t in tensors_in(v)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_gives_the_results_of_the_language_cases(case):
    arrays = read_arrays(case.with_suffix(".npz"))
    result = translate(case).main(*numbered(arrays, "input_"))
    assert_matches(tensors_in(result), numbered(arrays, "output_"))


def test_builds_the_objects_that_the_vm_does():
    text = "def @main(%n: int32) { (Some(%n), ref(%n), fn(%v: int32) { %v + %n }) }"
    expected = relay_vm.VirtualMachine(relay_vm.compile(text)).run(2)[0]
    some, cell, add = translate(text).main(n=2)
    assert isinstance(some, ADT) and (some.tag, some.fields) == (expected.tag, expected.fields)
    assert isinstance(cell, Reference) and cell.value == 2
    assert add(3) == 5


def test_recurses_past_pythons_limit():
    text = "def @main(%n: int32) -> int32 { if (%n == 0) { 0 } else { 1 + @main(%n - 1) } }"
    assert translate(text).main(3000) == 3000


def test_a_long_chain_of_else_if_does_not_nest():
    chain = "".join(f"if (%k <= {i}) {{ {i * i} }} else " for i in range(1000))
    module = translate(f"def @main(%k: int32) {{ 1 + {chain} {{ -5 }} }}")
    assert [module.main(k) for k in (-3, 500, 999, 1000)] == [1, 250_001, 998_002, -4]


def test_names_stay_names():
    module = translate("""
        def @op(%lambda: int32, %"a b\\n": int32, %a_b_: int32, %tensor: int32) {
          let %_op = %lambda - %"a b\\n"; %_op * %a_b_ + %tensor + 1
        }
        def @main() { @op(5, 2, 10, 4) }""")
    assert module.main() == 35


def test_constants_keep_their_bits():
    weights = np.random.default_rng(0).random((9, 9), np.float32)
    text = "def @main(%w: Tensor[(9, 9), float32]) { (%w, -inff, 0.1, 9223372036854775807) }"
    got = translate(text, params={"w": weights}).main()
    expected = [weights, f32(-np.inf), f32(0.1), np.int64(2**63 - 1)]
    assert [array.tobytes() for array in got] == [array.tobytes() for array in expected]


def test_sizes_are_computed_and_checked():
    main = translate("""def @main(%a: Tensor[(n), int32], %b: Tensor[(n), int32]) {
        reshape(concatenate((%a, %b)), newshape=[2, -1]) }""").main
    assert_matches([main([1, 2], [3, 4])], [i32([[1, 2], [3, 4]])])
    with pytest.raises(Error):
        main([1, 2], [3])
    with pytest.raises(Error, match="%a must be"):
        main(f32([1]), [3])


def test_a_match_can_fail():
    main = translate("def @main(%o: Option[int32]) { match? (%o) { Some(%v) => %v } }").main
    with pytest.raises(Error, match="no clause"):
        main(ADT("None"))


def test_calls_kernels():
    main = translate("""
        kernel @histogram(x: Buffer[(n), int32], out counts: Buffer[(bins), int32]) {
          for i in range(n) { counts[x[i]] += 1; }
        }
        def @main(%x: Tensor[(?), int32], %k: int32) { call_tir(@histogram, (%x,), bins=%k) }""").main
    assert_matches([main([2, 0, 2], 4)], [i32([1, 0, 2, 0])])


@pytest.mark.parametrize("seed", [{}, {"seed": 7}])
def test_draws_the_vms_random_numbers(seed):
    model = onnx_model("g (float[5] x) => (float[5] y) { y = RandomUniformLike <seed = 3.0> (x) }")
    x = np.zeros(5, np.float32)
    vm = relay_vm.VirtualMachine(relay_vm.compile(model), **seed)
    first, second = translate(model, **seed).main, translate(model, **seed).main
    for _ in range(3):
        assert_matches([first(x), second(x)], [vm.run(x)] * 2)


def test_an_output_of_open_rank_is_a_plain_array():
    squeeze = translate(onnx_model("g (float[n, 2] x) => (float[] y) { y = Squeeze(x) }")).main
    for x in (f32([[1, 2]]), f32([[1, 2], [3, 4]])):
        assert_matches([squeeze(x)], [x.squeeze()])
