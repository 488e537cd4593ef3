"""relay-vm on emulated CPUs. `.ci/long qemu` builds what this needs and runs it."""

import json

import numpy as np
import onnx
import pytest
from harness import ROOT, assert_matches, f32, onnx_model
from networks import NETWORKS
from onnx_oracle import assert_agrees, noise
from test_block_weights import BlockWeights, product_model, rounded_rows
from test_frozen_files import EXECUTABLES, assert_gives_its_results
from test_hazards import TO_HALF, assert_rounds_to_half
from test_language_cases import CASES, numbered

from tools.benchmarks.command_line import RELAY_VM, call, results_of
from tools.benchmarks.compare import read_arrays

CROSS = ROOT / "build/aarch64"
QEMU_ARM = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]

# For each target, relay-vm on a CPU that has no later one.
MACHINES = {
    "aarch64": [*QEMU_ARM, "-cpu", "cortex-a53", CROSS / "bin/relay-vm"],
    "aarch64+i8mm": [*QEMU_ARM, "-cpu", "max", CROSS / "bin/relay-vm"],
    "x86-64-v3": ["qemu-x86_64", "-cpu", "Haswell", RELAY_VM],
    "x86-64-v2": ["qemu-x86_64", "-cpu", "Nehalem", RELAY_VM],
    "x86-64": ["qemu-x86_64", "-cpu", "Opteron_G1", RELAY_VM],
}
DOUBLE = "def @main(%x: Tensor[(64), float32]) { %x + %x }"


@pytest.fixture(params=MACHINES)
def target(request):
    return request.param


def run(target, executable, inputs):
    return results_of([*MACHINES[target], "run", executable, "--threads", 2], inputs)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_language_cases(relay, target, case):
    arrays = read_arrays(case.with_suffix(".npz"))
    got = run(target, relay.compile(case, "--target", target), numbered(arrays, "input_"))
    assert_matches(got, numbered(arrays, "output_"))


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_match_onnx_runtime(relay, target, name):
    network = NETWORKS[name]()
    executable = relay.compile(network.model, "--target", target)
    assert_agrees(lambda *inputs: run(target, executable, inputs), network.model, *network.inputs)


def test_float16_rounds_to_nearest_even(relay, target):
    executable = relay.compile(TO_HALF, "--target", target)
    assert_rounds_to_half(lambda x: run(target, executable, [x]))


def test_one_file_runs_its_best_kernels_on_each_cpu(relay, target):
    executable = relay.compile(DOUBLE, "--target", ",".join(["x86-64-v4", *MACHINES]))
    sets = json.loads(call(*MACHINES[target], "info", executable, "--json"))["targets"]
    assert [each["target"] for each in sets if each["chosen"]] == [target]
    assert_matches(run(target, executable, [f32(range(64))]), [f32(range(0, 128, 2))])


def test_code_for_another_cpu_is_refused(relay, target):
    executable = relay.compile(DOUBLE, "--target", "x86-64-v4")
    message = relay.refusal(run, target, executable, [f32(range(64))])
    assert (
        "--target" in message
        and ("aarch64" if target.startswith("aarch64") else "avx512f") in message
    )


@pytest.mark.parametrize(
    ("left", "right", "extension", "instruction"),
    [
        ("int8", "int8", "i8mm", "smmla"),
        ("uint8", "int8", "i8mm", "usmmla"),
        ("uint8", "uint8", "i8mm", "ummla"),
        ("int8", "int8", "dotprod", "sdot"),
        ("uint8", "uint8", "dotprod", "udot"),
    ],
)
@pytest.mark.parametrize("is_constant", [True, False])
def test_arm_byte_instructions_are_exact(relay, left, right, extension, instruction, is_constant):
    random = np.random.default_rng(0)

    def levels(dtype, *shape):
        return random.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True
        )

    weights = levels(right, 203, 37)
    weights[:, 0] = np.iinfo(right).max
    second = "" if is_constant else f", {right}[203, 37] w"
    model = onnx_model(
        f"g ({left}[n, 203] x{second}) => (int32[n, 37] y) {{ y = MatMulInteger(x, w) }}"
    )
    if is_constant:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        # Activations take the sign of constant weights.
        instruction = instruction.replace("usmmla", "smmla")
    assert (
        instruction
        in relay.relayc(
            relay.save(model), "--emit", "asm", "--target", f"aarch64+{extension}"
        ).split()
    )
    executable = relay.compile(model, "--target", f"aarch64+{extension}")
    for rows in (1, 2, 7, 50):
        x = levels(left, rows, 203)
        x[0] = np.iinfo(left).max
        (got,) = run("aarch64+i8mm", executable, [x] if is_constant else [x, weights])
        np.testing.assert_array_equal(got, x.astype(np.int32) @ weights.astype(np.int32))


@pytest.mark.parametrize("symmetric", [True, False])
def test_arm_multiplies_levels_in_blocks(relay, symmetric):
    weights = BlockWeights(256, 37, symmetric=symmetric)
    model = product_model(weights, accuracy_level=4)
    executable = relay.compile(model, "--target", "aarch64+dotprod")
    for rows in (1, 9, 70):
        x = noise(rows, 256)
        expected = f32(rounded_rows(x, 32) @ weights.matrix)
        assert_matches(run("aarch64+i8mm", executable, [x]), [expected])


def test_arm_multiplies_bfloat16(relay):
    random = np.random.default_rng(0)
    # bfloat16 holds these exactly, and float32 their sums.
    weights, x = (f32(random.integers(-100, 100, shape)) for shape in [(203, 37), (51, 203)])
    model = onnx_model("g (float[n, 203] x) => (float[n, 37] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    flags = ["--target", "aarch64+bf16", "--compute", "bf16"]
    assert "bfmmla" in relay.relayc(relay.save(model), "--emit", "asm", *flags).split()
    executable = relay.compile(model, *flags)
    for rows in (1, 2, 51):
        (got,) = run("aarch64+i8mm", executable, [x[:rows] * 1.001])
        np.testing.assert_array_equal(got, x[:rows] @ weights)


@pytest.mark.parametrize("executable", EXECUTABLES, ids=lambda path: path.stem)
def test_frozen_files(relay, target, executable):
    assert_gives_its_results(relay, executable, MACHINES[target])
