"""Decoders as their exporters write them, against `transformers` and ONNX Runtime. `.ci/long decoders` runs it."""

import functools
import shutil

import numpy as np
import pytest
import torch
import transformers

import relay_vm
from tools.benchmarks.compare import relative_error
from tools.benchmarks.language import files, quality
from tools.benchmarks.models.catalogue import MODELS, QUANTISATION_MARGIN

SMALL = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 512,
    "max_position_embeddings": 1024,
    "initializer_range": 0.1,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
ARCHITECTURES = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3": {"head_dim": 64},
    "gemma": {"head_dim": 32},
    "gemma2": {"head_dim": 32, "sliding_window": 24},
    # The builder takes any layer as wide as the vocabulary for the last one.
    "phi3": {
        "original_max_position_embeddings": 1024,
        "partial_rotary_factor": 0.5,
        "intermediate_size": 192,
    },
}
# Longer than one chunk, and than the window.
PROMPT = np.random.default_rng(0).integers(3, 512, 300).tolist()


@functools.cache
def seeded(architecture):
    shape = SMALL | ARCHITECTURES[architecture]
    return files.cached_folder(
        f"small_{architecture}", lambda folder: files.save_seeded(folder, architecture, **shape)
    )


def built(architecture, precision):
    return files.cached_folder(
        f"small_{architecture}_{precision}",
        lambda folder: files.run_builder(seeded(architecture), folder, precision),
    )


def greedy(source, prompt, count):
    model = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager"
    )
    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(count):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_float32_gives_the_greedy_tokens_of_transformers(architecture):
    model = relay_vm.LanguageModel(built(architecture, "fp32"))
    assert list(model.generate(PROMPT, 20, stop_tokens=())) == greedy(
        seeded(architecture), PROMPT, 20
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_int4_is_as_near_the_float_model_as_onnx_runtime(architecture):
    folder = built(architecture, "int4")
    exact = quality.by_transformers(seeded(architecture), PROMPT)
    ours = relative_error([quality.by_relay_vm(folder, PROMPT)], [exact])
    assert ours <= QUANTISATION_MARGIN * relative_error(
        [quality.by_onnxruntime(folder, PROMPT)], [exact]
    )


def test_a_pretrained_model_gives_the_greedy_tokens_of_transformers():
    model = relay_vm.LanguageModel(files.built("smollm2_135m", "fp32"))
    prompt = model.tokenizer.encode("The old engineer opened the door of his workshop and").ids
    assert list(model.generate(prompt, 16, stop_tokens=())) == greedy(
        files.original("smollm2_135m"), prompt, 16
    )


def test_a_plain_export_from_pytorch(tmp_path):
    shutil.copy(MODELS["distilgpt2"].path(), tmp_path / "model.onnx")
    model = relay_vm.LanguageModel(tmp_path)
    assert list(model.generate(PROMPT, 8)) == greedy("distilbert/distilgpt2", PROMPT, 8)


def test_a_voice_detector_keeps_its_state():
    model = MODELS["silero_vad"]
    inputs = dict(model.inputs("b3"))
    vm = relay_vm.VirtualMachine(relay_vm.compile(model.path(), state="state=stateN"))
    peer = quality.import_onnxruntime().InferenceSession(model.path())
    stream, state = vm.start(), np.zeros_like(inputs.pop("state"))
    for loudness in (1, 0.1, 2, 0):
        chunk = inputs | {"input": inputs["input"] * np.float32(loudness)}
        expected, state = peer.run(None, chunk | {"state": state})
        np.testing.assert_allclose(stream(**chunk), expected, rtol=1e-4, atol=1e-5)
