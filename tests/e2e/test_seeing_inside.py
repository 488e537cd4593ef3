"""Names in listings, profiles and errors; added outputs; the check for NaN; hints."""

import json
import os
import pty
import re
import subprocess
import wave

import numpy as np
import onnx
import pytest
from harness import ROOT, assert_matches, f32, i64, onnx_model
from manual import check_page

from tools.benchmarks.command_line import RELAY_VM, RELAYC


def network(width=8, planted=None):
    """Two layers of one shape, which share a kernel. Returns the weights too."""
    model = onnx_model(f"""net (float[n, {width}] x) => (float[n, {width}] y) {{
        first = MatMul(x, w1)
        hidden = Relu(first)
        second = MatMul(hidden, w2)
        y = Relu(second)
    }}""")
    weights = np.random.default_rng(0).normal(size=(2, width, width)).astype(np.float32)
    if planted is not None:
        weights[1, 2, 3] = planted
    for name, values in zip(["w1", "w2"], weights, strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}/node"
    return model, weights


def on_terminal(*command, **variables):
    """What the command writes to a terminal."""
    reader, writer = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    shown = b""
    with subprocess.Popen(command, stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        try:
            while chunk := os.read(reader, 4096):
                shown += chunk
        except OSError:  # The other end is closed.
            os.close(reader)
    return shown.decode()


@pytest.mark.parametrize("page", ["debugging.md", "bytecode.md"])
def test_the_manuals_examples_run(tmp_path, page):
    check_page(page, tmp_path)


def test_a_listing_names_nodes_values_and_weights(relay):
    listing = relay.vm("disasm", relay.compile(network()[0]))
    assert re.search(r"^constant c1: .*  // w2$", listing, re.MULTILINE)
    assert "// r0 is %x" in listing
    assert re.search(
        r"MatMul '/second/node'\n(.*\n)*.*with .*Relu '/y/node'\n.*// %y from w2\n", listing
    )


def test_a_listing_says_why_a_body_appears_twice(relay):
    text = """def @main(%x: Tensor[(?, 8), float32], %y: Tensor[(?, 8), float32], %w: Tensor[(8, 8), float32]) {
        nn.dense(%x + %y, %w) }"""
    assert "The body follows twice" in relay.vm("disasm", relay.compile(text))
    model = onnx_model("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    assert "the model a second time" in relay.vm("disasm", relay.compile(model))


def test_a_listing_has_colour_only_on_a_terminal_and_a_name_cannot_add_any(relay):
    executable = relay.compile('def @main(%"a\\x1b[31m": float32) { %"a\\x1b[31m" + 1 }')
    coloured = on_terminal(RELAY_VM, "disasm", executable)
    assert "\x1b[32m//" in coloured and "\x1b[31m" not in coloured
    assert "\x1b" not in relay.vm("disasm", executable)
    assert "\x1b" not in on_terminal(RELAY_VM, "disasm", executable, NO_COLOR="1")


def test_files_of_the_first_release_are_listed_and_profiled_but_not_checked(relay):
    executable = ROOT / "tests/compatibility/format_1/tensors.rvm"
    assert re.search(r"// tensors.relay:\d+\n", relay.vm("disasm", executable))
    call = next(c for c in json.loads(executable.with_suffix(".json").read_text()) if "result" in c)
    flags = ["--function", call["function"], *(f"--input={json.dumps(v)}" for v in call["inputs"])]
    assert " at tensors.relay:" in relay.vm("profile", executable, *flags, "--runs", "1")
    assert "compile the model again" in relay.refusal(
        relay.vm, "run", executable, *flags, "--check-finite"
    )


def test_a_profile_gives_each_call_of_a_kernel_its_node_and_shapes(relay):
    flags = [relay.compile(network()[0]), "--fill", "ones", "--dim", "n=5", "--runs", "2"]
    [kernel] = json.loads(relay.vm("profile", *flags, "--json", "--trace", "trace.json"))["kernels"]
    nodes = ["MatMul '/first/node'", "MatMul '/second/node'"]
    assert [(site["source"], site["shapes"]) for site in kernel["sites"]] == [
        (node, "(5, 8) -> (5, 8)") for node in nodes
    ]
    events = json.loads((relay.folder / "trace.json").read_text())["traceEvents"][1:]
    assert [event["args"]["source"] for event in events] == nodes * 2
    assert re.search(
        r"k0 MatMul\+Relu  \(5, 8\) -> \(5, 8\)  at MatMul '.*' and 1 more",
        relay.vm("profile", *flags),
    )


def test_info_counts_weights_that_share_their_bytes_once(relay):
    weights = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)
    np.savez(relay.folder / "w.npz", a=weights, b=weights)
    text = "def @main(%a: Tensor[(512, 512), float32], %b: Tensor[(512, 512), float32], %k: float32) { (%a * %k, %b + %k) }"
    executable = relay.compile(text, "--params", "w.npz", "--target", "x86-64,x86-64-v3")
    info = json.loads(relay.vm("info", executable, "--json"))
    assert weights.nbytes <= info["weight_bytes"] < info["file_bytes"]


@pytest.mark.parametrize(
    ("patterns", "names"),
    [(["hidden"], ["hidden"]), (["second", "f*"], ["first", "second"]), (["idd", "y"], ["hidden"])],
)
def test_outputs_adds_the_values_of_an_onnx_model(load, patterns, names):
    model, (w1, w2) = network()
    x = f32([range(8)])
    values = {
        "first": x @ w1,
        "hidden": np.maximum(x @ w1, 0),
        "second": np.maximum(x @ w1, 0) @ w2,
    }
    results = load(model, *(f"--outputs={pattern}" for pattern in patterns))(x)
    assert_matches(results, [np.maximum(values["second"], 0), *(values[name] for name in names)])


def test_outputs_adds_the_variables_of_a_main_that_calls_itself(relay):
    text = """def @main(%n: int32) -> (int32, int32) {
        let %half = %n / 2; let %same = %half; let %cell = ref(0); let %f = fn(%x) { %x };
        if (%n < 2) { (%n, 0) } else { let %inner = @main(%half); (%inner.0, %inner.1 + 1) } }"""
    assert relay.vm("run", relay.compile(text, "--outputs", "*"), "-i", "9") == (
        "output_0: 1\noutput_1: 3\nhalf: 4\nsame: 4\n"
    )
    assert "inside a loop, a branch" in relay.refusal(relay.compile, text, "--outputs", "inner")
    assert "did you mean half?" in relay.refusal(relay.compile, text, "--outputs", "%hafl")


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_check_finite_names_the_node_and_the_weight(relay, level):
    flags = ["--fill", "ones", "--dim", "n=3", "--check-finite"]
    relay.vm("run", relay.compile(network()[0], level), *flags)
    message = relay.refusal(
        relay.vm, "run", relay.compile(network(planted=np.nan)[0], level), *flags
    )
    assert re.match(
        r".*MatMul '/second/node': error: the kernel .* made a NaN\n  first at \[0, 3\]", message
    )
    assert "the weight w2 already holds a NaN" in message


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_check_finite_sees_the_last_element_of_a_computed_shape(relay, dtype):
    executable = relay.compile(f"""def @main(%x: Tensor[(?), float32], %y: Tensor[(?), float32]) {{
        let %halved = strided_slice(%x + %y, begin=[0], end=[1000], strides=[2]);
        log(cast(%halved, dtype="{dtype}")) }}""")
    relay.vm("run", executable, "-i", "[1, 0, 1, 0]", "-i", "[0]", "--check-finite")
    arguments = ["run", executable, "-i", "[0]", "-i", "[1, 0, 1, 0, 0]"]
    assert "made an infinity\n  first at [2]" in relay.refusal(
        relay.vm, *arguments, "--check-finite"
    )
    relay.vm(*arguments, "--check-nan")


def test_check_finite_sees_scalars(relay):
    executable = relay.compile("def @main(%x: float32) {\n 1 / %x }")
    assert ":2:4: error: this made an infinity" in relay.refusal(
        relay.vm, "run", executable, "-i", "0", "--check-finite"
    )


def test_an_index_that_fails_on_any_thread_is_shown(relay):
    model = onnx_model(
        "g (float[n, 64] table, int64[m] at) => (float[m, 64] y) { y = Gather(table, at) }"
    )
    at = np.zeros(200_000, np.int64)
    at[150_000] = -12
    message = relay.refusal(
        relay.run, relay.compile(model), [np.ones((11, 64), np.float32), at], "--threads", "2"
    )
    assert "Gather 'y': error: an index is out of range: it is -12, and the length is 11" in message


def test_a_bad_call_of_an_imported_model_names_its_input(relay):
    name = relay.save(network()[0]).name
    head = f'import "{name}" as @net\ndef @main(%a: Tensor[(1, ?), float32], %k: int32)'
    assert "argument 1 of @net (%x) is int32" in relay.refusal(relay.compile, head + "{ @net(%k) }")
    assert "its parameters are %x" in relay.refusal(relay.compile, head + "{ @net(%a, %a) }")
    executable = relay.compile(head + "{ @net(%a).y }")
    assert "(%x) must have shape" in relay.refusal(
        relay.vm, "run", executable, "-i", "[[1]]", "-i", "0"
    )


@pytest.mark.parametrize("stage", ["relay", "optimized"])
def test_a_listing_leaves_its_weights_out_or_beside_it(relay, stage):
    model, (w1, w2) = network(width=200)
    source = relay.save(model)
    (relay.folder / "bare.relay").write_text(relay.relayc(source, "--emit", stage))
    (relay.folder / "whole.relay").write_text(
        relay.relayc(source, "--emit", stage, "--with-weights")
    )
    (relay.folder / "moved").mkdir()
    relay.relayc(source, "--emit", stage, "-o", "moved/split.relay")
    for name in ("bare.relay", "moved/split.relay"):
        assert (relay.folder / name).stat().st_size < 2000
    assert "--with-weights" in relay.refusal(relay.compile, relay.folder / "bare.relay")
    x = np.ones((1, 200), np.float32)
    for name in ("whole.relay", "moved/split.relay"):
        result = relay.load(relay.folder / name)(x)
        assert_matches(result, [np.maximum(np.maximum(x @ w1, 0) @ w2, 0)])


def test_relay_files_import_each_other_once(relay):
    (relay.folder / "lib").mkdir()
    (relay.folder / "lib/a.relay").write_bytes(
        b'\xef\xbb\xbfimport "b.relay"\r\ndef @twice(%x: Number) { %x * @two }\r\ndef @main() { 0 }'
    )
    (relay.folder / "lib/b.relay").write_text(
        'import "../lib/a.relay"; const @two = 2; type Number = int64'
    )
    text = 'import "lib/a.relay"\nimport "lib/b.relay"\ndef @main(%x: Number) { @twice(%x) + @two }'
    assert_matches(relay.load(text)(i64(20)), [i64(42)])
    assert re.search(
        "b.relay:1:.*@two is already defined, at",
        relay.refusal(relay.compile, text + " const @two = 3;"),
    )


def test_other_files_are_not_read_as_relay_text(relay):
    (relay.folder / "key").write_text("opensesame")
    message = relay.refusal(relay.compile, 'import "key"\ndef @main() { 1 }')
    assert "must end in .relay" in message
    assert "opensesame" not in message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pipe.relay", 'import "pipe.relay"\ndef @main() { 1 }'),
        ("pipe.onnx", 'import "pipe.onnx" as @net\ndef @main() { 1 }'),
        ("pipe.npz", 'def @main() { meta[relay.Constant][0] }\n#[metadata]\n"pipe.npz"'),
    ],
)
def test_a_program_cannot_name_a_pipe(relay, name, text):
    os.mkfifo(relay.folder / name)
    assert f"{name} is not a regular file" in relay.refusal(relay.compile, text)


def test_sounds_and_images_are_named(relay):
    with wave.open(str(relay.folder / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(64))
    (relay.folder / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(32))
    executable = relay.compile("def @main(%x: Tensor[(?), float32]) { %x }")
    for name, kind in [("a.wav", "a WAV sound file"), ("a.png", "a PNG image")]:
        assert f"{name} is {kind}" in relay.refusal(relay.vm, "run", executable, "-i", name)


@pytest.mark.parametrize(
    ("word", "hint"),
    [("rnu", "mean run?"), ("disassemble", "mean disasm?"), ("m.rvm", "run m.rvm")],
)
def test_a_wrong_command_gets_a_hint(relay, word, hint):
    assert hint in relay.refusal(relay.vm, word, status=2)


def test_a_slow_compile_shows_its_progress_on_a_terminal(relay):
    """The model comes through a pipe only once the progress has been shown."""
    os.mkfifo(relay.folder / "slow.relay")
    reader, writer = pty.openpty()
    command = [RELAYC, "slow.relay", "-o", "slow.rvm"]
    with subprocess.Popen(
        command, stderr=writer, cwd=relay.folder, env={"TERM": "xterm"}
    ) as process:
        shown = os.read(reader, 100)
        (relay.folder / "slow.relay").write_text("def @main() { 1 }")
    assert shown.startswith(b"\rrelayc: reading the model (") and process.returncode == 0
    assert os.read(reader, 4096).endswith(b"\r\x1b[K")
    os.close(reader)
    os.close(writer)
