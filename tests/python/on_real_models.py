"""The beam search example, and finding faults that are planted in MiniLM. `.ci/long examples` runs it."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
import transformers

from examples.beam_search import T5, compile_search, search
from tools.benchmarks.command_line import RELAY_VM, CommandError, call, compile_model
from tools.benchmarks.models.catalogue import MODELS

NODE = "/encoder/layer.3/intermediate/dense/MatMul"
PROMPTS = [
    ("translate English to German: The house is wonderful.", 40),
    ("translate English to French: The old engineer opened the door of his workshop.", 40),
    ("translate English to Romanian: We will meet at the station before noon.", 5),
    (
        "summarize: The river rose through the night. By morning the lower streets were under water, "
        "and the council had opened the school as a shelter. Nobody was hurt, but forty shops closed.",
        60,
    ),
    ("cola sentence: The cat sat.", 1),
]


@pytest.fixture(scope="module")
def beam_search(tmp_path_factory):
    return compile_search(tmp_path_factory.mktemp("t5"))


@pytest.mark.parametrize(("prompt", "limit"), PROMPTS)
def test_the_beam_search_gives_the_tokens_of_transformers(beam_search, prompt, limit):
    ids = transformers.AutoTokenizer.from_pretrained(T5).encode(prompt)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    [expected] = model.generate(torch.tensor([ids]), num_beams=4, max_new_tokens=limit).tolist()
    assert search(beam_search, ids, limit) == expected


def planted(folder, change):
    model = onnx.load(MODELS["minilm"].path())
    [node] = [node for node in model.graph.node if node.name == NODE]
    [tensor] = [tensor for tensor in model.graph.initializer if tensor.name == node.input[1]]
    weights = onnx.numpy_helper.to_array(tensor).copy()
    weights[5, 7] += change
    tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, folder / "planted.onnx")
    return folder / "planted.onnx"


def compare(model, *flags):
    inputs = MODELS["minilm"].inputs_path("3x37")
    command = [sys.executable, "-m", "relay_vm", "compare", model, "-i", inputs, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_planted_nan_is_named(tmp_path):
    model = planted(tmp_path, np.nan)
    executable = compile_model(model, tmp_path / "planted.rvm")
    with pytest.raises(CommandError, match=f"planted.onnx: MatMul '{NODE}': error"):
        call(
            RELAY_VM,
            "run",
            executable,
            "-i",
            MODELS["minilm"].inputs_path("3x37"),
            "--check-finite",
        )
    assert compare(model).stdout.splitlines()[1].startswith(f"MatMul '{NODE}'")


def test_a_changed_weight_is_named(tmp_path):
    model = planted(tmp_path, 0.1)
    assert compare(model).returncode == 0
    found = compare(model, "--against", MODELS["minilm"].path())
    assert found.stdout.splitlines()[1].startswith(f"MatMul '{NODE}'")
