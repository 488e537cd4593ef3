"""Past each limit in docs/limits.md comes a clear refusal, in little memory and CPU time."""

import io
import json
import struct
import zipfile

import onnx
import pytest
from harness import onnx_model
from onnx import helper

from tools.benchmarks.command_line import RELAY_VM, RELAYC, call

HUGE = 2**40
VECTOR = "%x: Tensor[(?), float32]"
IMAGE = "%x: Tensor[(1, 1, 4, 4), float32]"


def confined(program, *arguments):
    """As under `ulimit -v` of 1 GiB, and `ulimit -t` far above what a refusal takes."""
    return call("prlimit", f"--as={1 << 30}", "--cpu=60", program, *arguments)


def nested(opening, middle, closing, depth=100_000):
    return opening * depth + middle + closing * depth


def doubling(step, count):
    return "".join(f"let %v{i + 1} = {step.replace('V', f'%v{i}')};\n" for i in range(count))


def product_of_sums(count):
    parameters = ", ".join(f"%a{i}: Tensor[(n{i}), float32]" for i in range(count))
    size = " * ".join(f"(n{i} + 1)" for i in range(count))
    return f'def @main({parameters}) {{ zeros(shape=[1 * {size}], dtype="int8") }}'


def generic_tree(depth):
    """Each level calls the next at 40 types."""
    calls = "".join(f'@NEXT((%x, zeros(shape=[{n}], dtype="int8"))); ' for n in range(40))
    levels = [
        f"def @f{i}[A](%x: A) {{ {calls.replace('NEXT', f'f{i + 1}')} () }}" for i in range(depth)
    ]
    return "\n".join([*levels, f"def @f{depth}[A](%x: A) {{ () }}", "def @main() { @f0(1) }"])


# Relay text, and a part of its message.
PROGRAMS = {
    "parentheses": (f"def @main() {{ {nested('(', '1', ')')} }}", "256"),
    "calls": (f"def @main() {{ {nested('abs(', '1', ')')} }}", "256"),
    "negations": (f"def @main(%x: int32) {{ {nested('- ', '%x', '')} }}", "256"),
    "branches": (f"def @main() {{ {nested('if (True) {', '1', '} else { 2 }')} }}", "256"),
    "closures": (f"def @main() {{ {nested('fn() {', '1', '}')} }}", "256"),
    "types": (f"def @main(%x: {nested('List[', 'int32', ']')}) {{ %x }}", "256"),
    "patterns": (f"def @main() {{ match? (None) {{ {nested('Some(', '_', ')')} => 1 }} }}", "256"),
    "attributes": (f"def @main({VECTOR}) {{ sum(%x, axis={nested('[', '0', ']')}) }}", "256"),
    "sizes": (f"def @main(%x: Tensor[({nested('(', '1', ')')}), int8]) {{ %x }}", "256"),
    "declared_rank": (f"def @main(%x: Tensor[({'1, ' * 32}1), float32]) {{ %x }}", "32"),
    "computed_rank": (
        f"def @main({VECTOR}) {{ expand_dims(%x, axis=0, num_newaxis={HUGE}) }}",
        "cannot add",
    ),
    "elements": (f'def @main() {{ zeros(shape=[{HUGE}, {HUGE}], dtype="int8") }}', "too large"),
    "terms": (product_of_sums(40), "4096"),
    "type_size": (f"def @main(%v0: int32) {{ {doubling('(V, V)', 100)} %v100 }}", "200000"),
    "generic_copies": (generic_tree(4), "50000"),
    "recursion_at_new_types": (
        "def @f[A](%x: A) -> () { @f(Some(%x)) } def @main() { @f(1) }",
        "ever new types",
    ),
    "kernel_statement": (
        f"kernel @k(out y: Buffer[(), int64]) {{ y[] = 1{' + 1' * 100_000}; }}",
        "1000",
    ),
    "window": (f"def @main({IMAGE}) {{ nn.max_pool2d(%x, pool_size=[{HUGE}, 1]) }}", "2147483648"),
    "sections": (f"def @main({VECTOR}) {{ split(%x, indices_or_sections={HUGE}) }}", "65536"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_past_a_limit_is_refused(relay, name):
    text, complaint = PROGRAMS[name]
    message = relay.refusal(confined, RELAYC, relay.save(text), "-o", relay.folder / "out.rvm")
    assert complaint in message.partition("error:")[2].splitlines()[0] and len(message) < 2000


def nested_subgraphs():
    model = onnx_model("g (bool c) => (bool y) { y = Identity(c) }")
    graph = model.graph
    for depth in range(300):
        graph.ClearField("node")
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        for name in ["else_branch", "then_branch"]:
            branch = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            branch.output.add(name=f"y{depth}")
            branch.node.add(op_type="Identity", input=["c"], output=[f"y{depth}"])
        graph = branch
    return model


def with_functions(count, body):
    model = onnx_model("g (float[1] x) => (float[1] y) { y = local.f0(x) }")
    model.opset_import.add(domain="local", version=1)
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    for i in range(count + 1):
        nodes = body.replace("NEXT", f"local.f{i + 1}") if i < count else "y = Neg(x)"
        model.functions.append(
            onnx.parser.parse_function(f"{header} f{i} (x) => (y) {{ {nodes} }}")
        )
    return model


def with_weights(**fields):
    model = onnx_model("g () => (float[] y) { y = Neg(w) }")
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, **fields)
    return model


def with_sparse_weights():
    model = onnx_model("g () => (float[] y) { y = Neg(w) }")
    values = helper.make_tensor("w", onnx.TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("i", onnx.TensorProto.INT64, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [HUGE]))
    return model


MODELS = {
    "subgraphs": (nested_subgraphs, "256"),
    "functions": (lambda: with_functions(1000, "y = NEXT(x)"), "256"),
    "expansion": (lambda: with_functions(40, "h = NEXT(x)  y = NEXT(h)"), "500000"),
    "rank": (lambda: with_weights(dims=[1] * 33, float_data=[1]), "32"),
    "claimed_size": (lambda: with_weights(dims=[HUGE], raw_data=b"four"), "'w'"),
    "overflowing_size": (lambda: with_weights(dims=[HUGE, HUGE], float_data=[1]), "'w'"),
    "sparse_size": (with_sparse_weights, "'w'"),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_onnx_model_past_a_limit_is_refused(relay, name):
    make, complaint = MODELS[name]
    message = relay.refusal(confined, RELAYC, relay.save(make()), "-o", relay.folder / "out.rvm")
    assert complaint in message.partition("error:")[2] and "out of memory" not in message


def npy(shape, header_bytes=None):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", header_bytes or len(header)) + header + b"four"


def npz_that_claims_4_gb():
    elements = 10**9
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy((elements,)))
        archive.getinfo("x.npy").file_size += 4 * (elements - 1)
    return file.getvalue()


def safetensors(shape, header_bytes=None):
    header = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", header_bytes or len(header)) + header + b"four"


def params(names=1, rank=1, size=1):
    start = struct.pack("<4Q1sQ", 0xF7E58D4F05049CB7, 0, names, 1, b"x", 1)
    return (
        start
        + struct.pack("<2Q3i2BH2q", 0xDD5E40F096B4A13F, 0, 1, 0, rank, 2, 32, 1, size, 4 * size)
        + b"four"
    )


FILES = {
    "claimed_size.npy": (npy((HUGE,)), "but the file has 4"),
    "overflowing_size.npy": (npy((HUGE, HUGE)), "too large"),
    "rank.npy": (npy((1,) * 65), "64"),
    "header.npy": (npy((1,), 2**32 - 1), "header"),
    "claimed_size.npz": (npz_that_claims_4_gb(), "claims"),
    "claimed_size.safetensors": (safetensors([HUGE]), "but the file has 4"),
    "rank.safetensors": (safetensors([1] * 65), "64"),
    "header.safetensors": (safetensors([1], HUGE), "header"),
    "names.params": (params(names=HUGE), "truncated"),
    "rank.params": (params(rank=2**31 - 1), "2147483647"),
    "claimed_size.params": (params(size=HUGE), "truncated"),
    "claimed_size.json": (
        json.dumps({"dtype": "float32", "shape": [HUGE], "data": [1]}).encode(),
        str(HUGE),
    ),
    "nesting.json": (nested("[", "1", "]", 10**6).encode(), "64"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(relay, name):
    contents, complaint = FILES[name]
    path = relay.folder / name
    path.write_bytes(contents)
    executable = relay.compile(f"def @main({VECTOR}) {{ %x }}")
    message = relay.refusal(confined, RELAY_VM, "run", executable, "-i", path)
    assert (
        name in message
        and complaint in message.replace(str(path), "")
        and "out of memory" not in message
    )


RUNS = """
def @square(%n: int64) { dim n = size_from(%n); zeros(shape=[n, n], dtype="float32") }
def @deep(%n: int64) -> int64 { @deep(%n + 1i64) + 1i64 }
def @hoard(%n: int64) -> () {
  let %more = fn(%kept: List[int64]) -> () { %more(Cons(%n, %kept)) };
  %more(Nil)
}
def @spin(%n: int64) -> () { @spin(%n + 1i64) }
"""


@pytest.mark.parametrize("engine", ["compiled", "interpreted"])
@pytest.mark.parametrize(
    ("function", "flags", "complaint"),
    [
        ("square", ["-i", HUGE], "too large"),
        ("square", ["-i", 2**16], "out of memory"),
        ("square", ["-i", 2**10, "--max-memory", "1M"], "memory limit"),
        ("deep", ["-i", 0, "--max-depth", 100_000], "100000"),
        ("hoard", ["-i", 0, "--max-memory", "16M"], "memory limit"),
        ("spin", ["-i", 0, "--timeout", 0.1], "timeout"),
    ],
)
def test_a_run_past_a_limit_fails(relay, engine, function, flags, complaint):
    start = (
        [RELAY_VM, "run", relay.compile(RUNS)]
        if engine == "compiled"
        else [RELAYC, relay.save(RUNS), "--interpret"]
    )
    assert complaint in relay.refusal(confined, *start, "--function", function, *flags)


@pytest.mark.parametrize(
    ("function", "complaint"), [("deep", "5000000"), ("hoard", "out of memory")]
)
def test_a_run_with_no_limits_set_ends_with_an_error(relay, function, complaint):
    command = [RELAY_VM, "run", relay.compile(RUNS), "--function", function, "-i", 0]
    assert complaint in relay.refusal(confined, *command)
