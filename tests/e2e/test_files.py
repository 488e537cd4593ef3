"""Files as users really have them, and the same executable wherever it is compiled."""

import io
import os
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, onnx_model
from networks import NETWORKS

from tools.benchmarks.command_line import RELAYC, call
from tools.benchmarks.compare import read_arrays

SCALE = """#[version = "0.0.5"]
// Größe: 3
def @main(%x: Tensor[(3), float32], %w: Tensor[(3), float32]) {
  %x * %w
}
"""


def pytorch_checkpoint():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, 2))
    return file.getvalue()


MISTAKES = {
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n",
    "HTML": b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    "PyTorch": pytorch_checkpoint(),
}


@pytest.mark.parametrize("kind", MISTAKES)
def test_a_mistaken_file_is_named_for_what_it_is(relay, kind):
    executable = relay.compile(SCALE)
    uses = {
        ".onnx .relay .pt": lambda path: relay.compile(path),
        ".npz .params .safetensors": lambda path: relay.compile(SCALE, "--params", path),
        ".npy .npz .json": lambda path: relay.vm("run", executable, "-i", path),
        ".rvm": lambda path: relay.vm("run", path),
    }
    for extensions, use in uses.items():
        for extension in extensions.split():
            path = relay.folder / f"download{extension}"
            path.write_bytes(MISTAKES[kind])
            assert kind in relay.refusal(use, path).replace(str(relay.folder), ""), extension


def test_windows_text_upper_case_extensions_and_any_letters_in_a_path(relay):
    folder = relay.folder / "模型 für José (1), a=b"
    folder.mkdir()
    for name, text in [("É.RELAY", SCALE), ("X.JSON", "[1,\n2, 3]\n")]:
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    with (folder / "W.NPZ").open("wb") as file:
        np.savez_compressed(file, w=f32([2, 3, 4]))
    relay.relayc(folder / "É.RELAY", "--params", folder / "W.NPZ", "-o", folder / "É.RVM")
    relay.vm("run", folder / "É.RVM", "-i", folder / "X.JSON", "-o", folder / "Y.NPY")

    onnx.save(onnx_model("g (float[3] x) => (float[3] y) { y = Neg(x) }"), folder / "É.ONNX")
    relay.relayc(folder / "É.ONNX", "-o", folder / "É.RVM")
    relay.vm("run", folder / "É.RVM", "-i", f"x={folder}/Y.NPY", "-o", folder / "Z.NPZ")
    assert_matches(list(read_arrays(folder / "Z.NPZ").values()), [f32([-2, -6, -12])])


@pytest.mark.parametrize("name", ["relay", *NETWORKS])
def test_a_model_compiles_to_the_same_bytes_anywhere(relay, name):
    # A run of this program can fail, so its file holds source positions.
    open_sizes = "def @main(%a: Tensor[(?), float32], %b: Tensor[(?), float32]) { %a + %b }"
    model = relay.save(open_sizes if name == "relay" else NETWORKS[name]().model)
    first = relay.compile(model).read_bytes()

    elsewhere = relay.folder / "elsewhere"
    elsewhere.mkdir()
    model.rename(elsewhere / model.name)
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    call(*one_cpu, RELAYC, f"../elsewhere/./{model.name}", "-o", "again.rvm", cwd=elsewhere)
    assert (elsewhere / "again.rvm").read_bytes() == first


@pytest.mark.parametrize("name", NETWORKS)
def test_a_run_gives_the_same_bits_on_any_number_of_threads(relay, name):
    network = NETWORKS[name]()
    executable = relay.compile(network.model)
    runs = [relay.run(executable, network.inputs[-1], "--threads", n) for n in (1, 2, 2, 3)]
    assert len({b"".join(array.tobytes() for array in run) for run in runs}) == 1
