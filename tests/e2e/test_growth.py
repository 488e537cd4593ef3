"""Code must not grow with the number of inputs, steps or layers. These count kernels and bytes."""

import numpy as np
import onnx
import pytest
from harness import assert_matches, onnx_model
from onnx_oracle import assert_agrees

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def with_weights(graph, **weights):
    model = onnx_model(graph)
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


def kernel_count(relay, executable):
    lines = relay.vm("disasm", executable).splitlines()
    return sum(line.startswith("kernel ") for line in lines)


def check(relay, make, inputs_for, *flags, few=20, many=60):
    """The model agrees with ONNX Runtime, and has no more kernels when it is longer."""
    counts = []
    for n in (few, many):
        executable = relay.compile(make(n), *flags)
        assert_agrees(lambda *x, file=executable: relay.run(file, x), make(n), *inputs_for(n))
        counts.append(kernel_count(relay, executable))
    assert 0 < counts[1] <= counts[0]


def variadic(op, n, shape, dtype="float"):
    names = [f"x{i}" for i in range(n)]
    inputs = ", ".join(f"{dtype}{shape} {name}" for name in names)
    return onnx_model(f"g ({inputs}) => ({dtype}{shape} y) {{ y = {op}({', '.join(names)}) }}")


def test_a_sum_of_many_unknown_sizes_broadcasts_each(relay):
    def inputs_for(n):
        mixed = [normal(1 if i % 3 else 5, 1 if i % 4 else 9) for i in range(n)]
        return [mixed, mixed[1:2] * (n - 1) + mixed[:1], [normal(0, 3)] + mixed[1:2] * (n - 1)]

    check(relay, lambda n: variadic("Sum", n, "[?, ?]"), inputs_for, few=128, many=256)


def test_a_chain_of_broadcasts_tests_each_input_once(relay):
    listing = relay.relayc(relay.save(variadic("Sum", 8, "[?, 8]")), "--emit", "llvm")
    few = relay.relayc(relay.save(variadic("Sum", 4, "[?, 8]")), "--emit", "llvm")
    assert len(listing) < 2 * len(few)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(
    ("dtype", "name"), [("float32", "float"), ("bool", "bool"), ("int64", "int64")]
)
def test_a_wide_concatenation_is_one_kernel(relay, axis, dtype, name):
    def inputs_for(n):
        def parts(shape):
            lengths = random.choice([0, 1, 2, 17, 70], n)
            shapes = [(*shape[:axis], length, *shape[axis + 1 :]) for length in lengths]
            return [
                random.integers(0, 2 if dtype == "bool" else 999, s).astype(dtype) for s in shapes
            ]

        return [parts((1, 1, 1)), parts((37, 5, 3)), parts((0, 2, 0))]

    shape = str(["?" if i == axis else "abc"[i] for i in range(3)]).replace("'", "")
    check(relay, lambda n: variadic(f"Concat<axis = {axis}>", n, shape, name), inputs_for)


@pytest.mark.parametrize("flags", [[], ["--target", "x86-64,native"]], ids=["one target", "two"])
@pytest.mark.parametrize("length", ["60", "t"])
def test_unrolled_steps_share_their_kernels_and_weights(relay, length, flags):
    weight = normal(96, 96) / 80

    def make(n):
        steps = "".join(
            f"i{i} = Constant<value_int = {i}>()  k{i} = Constant<value_float = {i / 7 - 3.05}>()"
            f" g{i} = Gather(x, i{i})  m{i} = MatMul(h{i}, w)  a{i} = Add(g{i}, m{i})"
            f" t{i} = Tanh(a{i})  h{i + 1} = Mul(t{i}, k{i})\n"
            for i in range(n)
        )
        graph = (
            f"g (float[{length}, b, 96] x, float[b, 96] h0) => (float[b, 96] h{n}) {{ {steps} }}"
        )
        return with_weights(graph, w=weight)

    executable = relay.compile(make(60), *flags)
    assert kernel_count(relay, executable) == kernel_count(relay, relay.compile(make(20), *flags))
    assert executable.stat().st_size < 10 * weight.nbytes
    # With one row, the axes that are both named b differ.
    for rows in (3, 1):
        x, h = normal(60, 3, 96), normal(rows, 96)
        got = relay.run(executable, [x, h])
        for i in range(60):
            h = np.tanh(x[i] + h @ weight) * np.float32(i / 7 - 3.05)
        assert_matches(got, [h])


def test_a_shared_kernel_still_checks_its_own_index(relay):
    steps = "".join(
        f"i{i} = Constant<value_int = {i}>() y{i} = Gather(x, i{i})\n" for i in range(12)
    )
    outputs = ", ".join(f"float[8] y{i}" for i in range(12))
    executable = relay.compile(onnx_model(f"g (float[t, 8] x) => ({outputs}) {{ {steps} }}"))
    x = normal(12, 8)
    assert_matches(relay.run(executable, [x]), list(x))
    assert "out of range" in relay.refusal(relay.run, executable, [x[:11]])


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint32", "int64", "uint64"]
)
def test_literals_of_every_type_keep_their_bits(relay, dtype):
    if dtype.startswith("float"):
        tiny = np.finfo(dtype).smallest_subnormal
        values = [-np.inf, np.inf, tiny, -tiny, -0.0, 0.0, 0.1, -3, 7, 1000, np.nan]
    else:
        limits = np.iinfo(dtype)
        values = [limits.min, limits.max, limits.max - 1, *range(2, 10)]
    constants = {f"k{i}": np.array(value, dtype) for i, value in enumerate(values)}
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    outputs = ", ".join(f"{name}[n] y{key}" for key in constants)
    nodes = " ".join(f"y{key} = Where(mask, x, {key})" for key in constants)
    model = with_weights(f"g (bool[n] mask, {name}[n] x) => ({outputs}) {{ {nodes} }}", **constants)
    executable = relay.compile(model, "--dim", "n=40")
    assert kernel_count(relay, executable) <= 2
    mask, x = np.arange(40) % 3 == 0, np.arange(40).astype(dtype)
    for got, constant in zip(relay.run(executable, [mask, x]), constants.values(), strict=True):
        assert got.tobytes() == np.where(mask, x, constant).tobytes()


def test_layers_whose_lengths_are_computed_differently_share_a_kernel(relay):
    def make(n):
        layers = "".join(
            f"c{i} = Conv<strides = [2]>(h{i}, w) h{i + 1} = Tanh(c{i})\n" for i in range(n)
        )
        graph = f"g (float[1, 16, t] h0) => (float[1, 16, ?] h{n}) {{ {layers} }}"
        return with_weights(graph, w=weight)

    weight = normal(16, 16, 3) / 7
    check(relay, make, lambda n: [[normal(1, 16, t)] for t in (1023, 1500)], few=5, many=9)


def test_equal_weights_of_two_models_are_stored_once(relay):
    weight = normal(256, 256)
    for name, op in (("a", "Relu"), ("b", "Neg")):
        graph = f"g (float[n, 256] x) => (float[n, 256] y) {{ p = MatMul(x, w) y = {op}(p) }}"
        onnx.save(with_weights(graph, w=weight.copy()), relay.folder / f"{name}.onnx")
    executable = relay.compile("""
        import "a.onnx" as @a
        import "b.onnx" as @b
        def @main(%x: Tensor[(n, 256), float32]) { (@a(%x), @b(%x)) }""")
    assert executable.stat().st_size < 1.5 * weight.nbytes
    x = normal(3, 256)
    assert_matches(relay.run(executable, [x]), [np.maximum(x @ weight, 0), -(x @ weight)])


def test_two_lengths_are_compared_once(relay):
    executable = relay.compile("""
        def @main(%x: Tensor[(n, 4), float32], %y: Tensor[(?, 4), float32]) {
          let %same: Tensor[(n, 4), float32] = %y;
          %x - %same
        }""")
    assert relay.vm("disasm", executable).count("check_eq") == 1
    x, y = normal(3, 4), normal(3, 4)
    assert_matches(relay.run(executable, [x, y]), [x - y])
    assert "must have shape (3, 4), but has (2, 4)" in relay.refusal(
        relay.run, executable, [x, y[:2]]
    )
