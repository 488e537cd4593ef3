"""The relay-vm program: its files, flags and reports."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import f32, onnx_model
from manual import check_page

from tools.benchmarks.command_line import RELAY_VM

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
CUBE = "def @main(%x: Tensor[(?, ?, ?), float32]) { %x }"
DENSE = """def @main(%x: Tensor[(rows, 64), float32], %w: Tensor[(32, 64), float32]) {
  nn.relu(nn.dense(%x, %w))
}"""
ENDLESS = """
type Chain { Link(Chain), End, }
def @grow(%chain: Chain, %n: int32) -> Chain {
  if (%n == 0) { %chain } else { @grow(Link(%chain), %n - 1) }
}
def @hoard(%n: int32) -> Chain { @grow(End, %n) }
def @deep(%n: int32) -> int32 { if (%n == 0) { 1 } else { @deep(%n - 1) * 3 - %n } }
def @main(%n: int32) -> int32 { if (%n == 1) { 0 } else { @main(%n + 2) } }
"""


def test_the_manuals_examples_run(tmp_path):
    check_page("command_line.md", tmp_path)


def test_every_element_type_passes_through_numpys_files(relay):
    arrays = {name: (np.arange(6).reshape(2, 3) * 23).astype(name) for name in DTYPES}
    parameters = ", ".join(f"%x_{name}: Tensor[(2, 3), {name}]" for name in DTYPES)
    fields = ", ".join(f"%x_{name}" for name in DTYPES)
    executable = relay.compile(f"def @main({parameters}) {{ ({fields}) }}")
    np.savez_compressed(relay.folder / "in.npz", **{f"x_{k}": v for k, v in arrays.items()})
    relay.vm("run", executable, "-i", "in.npz", "-o", "out.npz")
    with np.load(relay.folder / "out.npz") as results:
        assert results.files == [f"output_{i}" for i in range(len(DTYPES))]
        for got, expected in zip(results.values(), arrays.values(), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


def test_npy_files_are_read_however_numpy_wrote_them(relay):
    executable = relay.compile(CUBE)
    x = f32(range(24)).reshape(2, 3, 4)
    for array in (x, np.asfortranarray(x), x.astype(">f4"), np.asfortranarray(x.astype(">f4"))):
        for version in (1, 2, 3):
            with (relay.folder / "my données.NPY").open("wb") as file:
                np.lib.format.write_array(file, array, version=(version, 0))
            relay.vm("run", executable, "-i", "my données.NPY", "-o", "out.npy")
            np.testing.assert_array_equal(np.load(relay.folder / "out.npy"), x, strict=True)


def test_one_archive_may_hold_the_inputs_the_expected_result_and_notes(relay):
    executable = relay.compile(CUBE)
    x = np.ones((1, 1, 2), np.float32)
    np.savez(relay.folder / "good.npz", x=x, output_0=x, note="text")
    np.savez(relay.folder / "bad.npz", x + 1)
    flags = ["run", executable, "-i", "good.npz", "--expect"]
    relay.vm(*flags, "good.npz")
    assert "2 of 2 elements differ" in relay.refusal(relay.vm, *flags, "bad.npz")


def test_a_result_can_be_piped_as_json(relay):
    printed = relay.vm("run", relay.compile(CUBE), "-i", "[[[1.5, -2]]]", "-o", "/dev/stdout")
    assert json.loads(printed) == [[[1.5, -2]]]


def test_limits_end_a_run(relay):
    run = ["run", relay.compile(ENDLESS)]
    assert "time" in relay.refusal(relay.vm, *run, "-i", "0", "--timeout", "0.05")
    hoard = [*run, "--function", "hoard", "--max-memory", "1M", "-i"]
    assert relay.vm(*hoard, "2") == "Link(Link(End))\n"
    assert "memory limit" in relay.refusal(relay.vm, *hoard, "1000000")
    deep = [*run, "--function", "deep", "--max-depth", "50", "-i"]
    assert relay.vm(*deep, "2") == "4\n"
    assert "50" in relay.refusal(relay.vm, *deep, "100")


def wait_until_it_catches_sigint(process):
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        if int(status.split("SigCgt:")[1].split()[0], 16) & (1 << (signal.SIGINT - 1)):
            return
        time.sleep(0.01)


def test_ctrl_c_ends_a_run(relay):
    with subprocess.Popen(
        [RELAY_VM, "run", relay.compile(ENDLESS), "-i", "0", "--timeout", "60"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until_it_catches_sigint(process)
        process.send_signal(signal.SIGINT)
        assert "cancelled" in process.communicate()[1]
    assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    "flags",
    ["-o out.txt", "--fill twos", "--threads -1", "--max-memory 1X", "--timeout nan", "--dim n=1"],
)
def test_a_bad_flag_is_bad_usage(relay, flags):
    message = relay.refusal(relay.vm, "run", "any.rvm", *flags.split(), status=2)
    assert flags.split()[0] in message


def test_info_describes_the_signature(relay):
    info = json.loads(relay.vm("info", executable := relay.compile(DENSE), "--json", "--verify"))
    (main,) = info["functions"]
    assert [(x["name"], x["shape"]) for x in main["inputs"]] == [
        ("x", ["rows", 64]),
        ("w", [32, 64]),
    ]
    assert [(y["dtype"], y["shape"]) for y in main["outputs"]] == [("float32", ["rows", 32])]
    assert (info["format_version"], info["file_bytes"]) == (1, executable.stat().st_size)
    assert "@main(%x: Tensor[(rows, 64), float32]" in relay.vm("info", executable)


def test_reports_keep_a_name_whatever_it_holds(relay):
    model = onnx_model(
        "g (float[2] placeholder_12345) => (float[2] y) { y = Abs(placeholder_12345) }"
    )
    name = b'a,\n"b\\": \xc3\xa9 \xff end'
    contents = model.SerializeToString().replace(b"placeholder_12345", name)
    (relay.folder / "odd.onnx").write_bytes(contents)
    executable = relay.compile(relay.folder / "odd.onnx")
    shown = name.decode(errors="replace")
    [line] = relay.vm("info", executable, "--json").splitlines()
    assert json.loads(line)["functions"][0]["inputs"][0]["name"] == shown
    assert line.startswith('{"format_version": ') and ', "runs_here": true, ' in line


def test_bench_reports_what_it_measured(relay):
    flags = ["--fill", "random", "--dim", "rows=5", "--runs", "010", "--threads", "2", "--json"]
    report = json.loads(relay.vm("bench", relay.compile(DENSE), *flags))
    assert (report["runs"], report["threads"]) == (10, 2)
    assert report["inputs"][0] == "%x: Tensor[(5, 64), float32]"
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"] <= report["max_ms"]
    assert min(report["load_ms"], report["first_run_ms"], report["peak_rss_mb"]) > 0


def test_profile_accounts_for_every_kernel_call(relay):
    flags = ["profile", relay.compile(DENSE), "--fill", "ones", "--dim", "rows=8", "--runs", "3"]
    report = json.loads(relay.vm(*flags, "--json", "--trace", "trace.json"))
    assert any("nn.dense" in kernel["operators"] for kernel in report["kernels"])
    parts = [report[key] for key in ("kernel_ms", "vm_ms", "allocation_ms", "copy_ms")]
    assert sum(parts) == pytest.approx(report["total_ms"], rel=1e-4)
    events = json.loads((relay.folder / "trace.json").read_text())["traceEvents"]
    calls = sum(kernel["calls"] for kernel in report["kernels"])
    assert type(calls) is int and type(report["instructions"]) is int
    assert sum(event["ph"] == "X" for event in events) == 3 * calls
    assert "nn.dense" in relay.vm(*flags)
