"""Kinds of fault that compilers of this sort are known for, in Relay programs."""

import json
import platform
import resource
from pathlib import Path

import numpy as np
import pytest
from harness import assert_matches, f32, i32, i64

CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
DOUBLE = "def @main(%x: Tensor[(64), float32]) { %x + %x }"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")


@pytest.mark.parametrize("condition", [False, True])
def test_a_branch_does_not_overwrite_a_live_value(load, condition):
    swap = load("""
      def @main(%c: bool, %a: Tensor[(3), float32], %b: Tensor[(8), float32]) {
        let %p = %a + 1f;
        let %q = %b * 2f;
        let %r = if (%c) { %p } else { %q };
        let %s = if (%c) { %q } else { %p };
        (%r, %s)
      }""")
    a, b = f32(range(3)), f32(range(8))
    expected = [a + 1, b * 2] if condition else [b * 2, a + 1]
    assert_matches(swap(np.array(condition), a, b), expected)


@pytest.mark.parametrize("engine", ["-O0", "-O1", "-O2", "-O3", "interpreter"])
@pytest.mark.parametrize(
    "write",
    [
        "let %unused = ref_write(%r, 5);",
        "let %set = fn() { ref_write(%r, 5) }; let %unused = %set();",
    ],
    ids=["directly", "in_a_closure"],
)
def test_an_unused_write_still_happens(relay, engine, write):
    source = f"def @main() {{ let %r = ref(1); {write} ref_read(%r) }}"
    assert_matches(relay.load(source, engine)(), [i32(5)])


def test_an_unknown_dimension_may_or_may_not_be_one(relay, load):
    add = load('def @main(%x: Tensor[(?), float32]) { %x + zeros(shape=[3, 2], dtype="float32") }')
    assert_matches(add(f32([7])), [f32([[7, 7]] * 3)])
    assert_matches(add(f32([7, 8])), [f32([[7, 8]] * 3)])
    assert "broadcast" in relay.refusal(add, f32([7, 8, 9]))


def test_an_operator_takes_a_size_that_depends_on_data(load):
    sines = load("""
      def @main(%x: Tensor[(?), float32]) {
        sin(take(%x, reshape(argwhere(%x > 0f), newshape=[-1]), axis=0))
      }""")
    assert_matches(sines(f32([1, -2, 3])), [np.sin(f32([1, 3]))])
    assert_matches(sines(f32([-1, -2])), [f32([])])


@pytest.fixture
def stack_of_8_mb():
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_STACK, limits)


def test_nothing_recurses_on_a_models_length(relay, load, stack_of_8_mb):
    lets = "".join(f"let %v{i + 1} = %v{i} + 1;\n" for i in range(100_000))
    source = relay.save(f"def @main(%v0: int32) {{\n{lets}%v100000 }}")
    printed = relay.relayc(source, "--emit", "relay")
    assert_matches(load(printed)(i32(0)), [i32(100_000)])


def test_sizes_stay_small_along_a_chain_of_inlined_calls(load):
    calls = "".join(f"let %v{i + 1} = @shuffle(%v{i}, %k);\n" for i in range(30))
    shuffle = load(f"""
      def @shuffle(%x: Tensor[(?), float32], %k: Tensor[(1), int64]) {{
        concatenate((strided_slice(%x, begin=[-70], end=[-1], strides=[2]),
                     dyn.strided_slice(%x, %k, %k * 5i64, %k)))
      }}
      def @main(%v0: Tensor[(?), float32], %k: Tensor[(1), int64]) {{ {calls} %v30 }}""")
    x = expected = f32(range(100))
    for _ in range(30):
        expected = np.concatenate([expected[-70:-1:2], expected[2:10:2]])
    assert_matches(shuffle(x, i64([2])), [expected])


def test_an_addition_needs_no_optional_pass(load):
    double = load("def @main(%x: Tensor[(3), float32]) { %x + %x }")
    assert_matches(double(f32([1, 2, 3])), [f32([2, 4, 6])])


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_large_convolution_needs_no_optional_pass(relay, level):
    source = """
      def @main(%x: Tensor[(1, 64, 224, 224), float32], %w: Tensor[(64, 64, 3, 3), float32]) {
        nn.conv2d(%x, %w, padding=[1, 1, 1, 1], channels=64, kernel_size=[3, 3])
      }"""
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 64, 224, 224), np.float32)
    w = random.standard_normal((64, 64, 3, 3), np.float32)
    padded = np.pad(x[0], [(0, 0), (1, 1), (1, 1)])
    expected = sum(
        np.tensordot(w[:, :, i, j], padded[:, i : i + 224, j : j + 224], 1)
        for i, j in np.ndindex(3, 3)
    )
    got = relay.run(relay.compile(source, level), [x, w], "--threads", 2)
    assert_matches(got, [expected[None]])


def test_printed_text_keeps_every_bit(relay, load):
    source = """
      def @main() {
        (2147483648i64, 9223372036854775807i64, inff, -inff, 1e-45f, 0.1f, 16777215f, nanf)
      }"""
    *numbers, nan = load(relay.relayc(relay.save(source), "--emit", "relay"))()
    expected = [i64(2**31), i64(2**63 - 1), *f32([np.inf, -np.inf, 1e-45, 0.1, 16777215])]
    assert [(n.dtype, n.tobytes()) for n in numbers] == [(e.dtype, e.tobytes()) for e in expected]
    assert np.isnan(nan)


def test_a_product_with_no_rows_is_empty(load):
    product = load("""
      def @main(%a: Tensor[(?, 3), float32], %v: Tensor[(3), float32]) {
        squeeze(nn.dense(%a, expand_dims(%v, axis=0)), axis=[1])
      }""")
    assert_matches(product(np.zeros((0, 3), np.float32), f32([1, 2, 3])), [f32([])])


def test_a_product_with_no_terms_clears_a_reused_buffer(load):
    # The first product leaves its values in memory that the second is likely to be given.
    products = load("""
      def @main(%a: Tensor[(2, ?), float32], %b: Tensor[(3, ?), float32],
                %c: Tensor[(2, ?), float32], %d: Tensor[(3, ?), float32]) {
        let %total = sum(nn.dense(%a, %b));
        let %empty = nn.dense(%c * %total, %d);
        (%total, nn.softmax(%empty), %empty)
      }""")
    a, b = f32(range(8)).reshape(2, 4), f32(range(12)).reshape(3, 4)
    zeros = np.zeros((2, 3), np.float32)
    assert_matches(products(a, b, a[:, :0], b[:, :0]), [(a @ b.T).sum(), zeros + 1 / 3, zeros])


TO_HALF = 'def @main(%x: Tensor[(?), float32]) { cast(%x, dtype="float16") }'
# Values that round up, ties, the largest finite value and beyond, and subnormals.
HALF_EDGES = f32([0.4999, 0.9999, 2049, 2051, 65504, 65519, 65520, 6e-8, 2e-8, -0.0] * 3)


def assert_rounds_to_half(to_half):
    with np.errstate(over="ignore"):
        assert to_half(HALF_EDGES)[0].tobytes() == HALF_EDGES.astype(np.float16).tobytes()


def test_float16_rounds_to_nearest_even(load):
    assert_rounds_to_half(load(TO_HALF))


@x86_only
def test_float16_rounds_alike_without_f16c(relay):
    assert_rounds_to_half(relay.load(TO_HALF, "-O3", "--target", "x86-64-v2"))


def test_results_that_alias_an_input_stay_intact(load):
    pairs = load("""
      def @pair(%x: Tensor[(4), float32]) { (%x, %x + 1f) }
      def @main(%x: Tensor[(4), float32]) {
        let %first = @pair(%x);
        let %second = @pair(%first.1);
        (%first, %second, @pair(%second.1), %x)
      }""")
    x = f32(range(4))
    assert_matches(pairs(x), [x, x + 1, x + 1, x + 2, x + 2, x + 3, x])


def test_code_for_another_architecture_is_refused(relay):
    target = "aarch64" if platform.machine() == "x86_64" else "x86-64"
    executable = relay.compile(DOUBLE, "--target", target)
    message = relay.refusal(relay.run, executable, [f32(range(64))])
    assert f"an {target} CPU" in message and "--target" in message
    assert not json.loads(relay.vm("info", executable, "--json"))["runs_here"]


def test_code_for_avx512_runs_only_where_linux_reports_it(relay):
    executable = relay.compile(DOUBLE, "--target", "x86-64-v4")
    [target] = json.loads(relay.vm("info", executable, "--json"))["targets"]
    needed = {f"avx512{part}" for part in ["f", "bw", "cd", "dq", "vl"]}
    assert needed <= set(target["cpu_features"])
    x = f32(range(64))
    if needed <= set(CPU_FLAGS):
        assert_matches(relay.run(executable, [x]), [x + x])
    else:
        assert "--target" in relay.refusal(relay.run, executable, [x])
