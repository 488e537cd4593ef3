"""How well each 4-bit form of a decoder predicts a text, beside the float32 model."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..compare import Array
from ..peers import import_onnxruntime
from . import files
from .engines import open_gguf

STORY = Path(__file__).with_name("story.txt")
STATE = "past_key_values.*=present.*"


def by_transformers(folder: Path, tokens: list[int]) -> Array:
    import torch
    import transformers

    load: Any = transformers.AutoModelForCausalLM.from_pretrained
    with torch.no_grad():
        return np.asarray(load(folder, dtype=torch.float32)(torch.tensor([tokens])).logits[0])


def by_onnxruntime(folder: Path, tokens: list[int]) -> Array:
    session = import_onnxruntime().InferenceSession(folder / "model.onnx")
    depth = files.read_json(folder / "genai_config.json")["model"]["decoder"]["head_size"]
    feeds: dict[str, Array] = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
    }
    for cache in session.get_inputs()[len(feeds) :]:
        # A windowed cache cannot start empty.
        rows = len(tokens) if cache.shape[2] == "past_sliding_length" else 0
        feeds[cache.name] = np.zeros((1, cache.shape[1], rows, depth), np.float32)
    return np.asarray(session.run(["logits"], feeds)[0][0])


def by_llama_cpp(file: Path, tokens: list[int]) -> Array:
    model = open_gguf(file, 2, len(tokens), logits_all=True)
    model.eval(tokens)
    return np.array(model.scores[: len(tokens)])


def by_relay_vm(folder: Path, tokens: list[int], **options: Any) -> Array:
    """The first half goes in as a prompt and the rest one by one, since those take other kernels."""
    import relay_vm

    executable = relay_vm.compile(
        folder / "model.onnx", state=STATE, dims={"batch_size": 1}, **options
    )
    stream = relay_vm.VirtualMachine(executable).start()
    half = len(tokens) // 2
    parts = [tokens[:half], *([token] for token in tokens[half:])]
    return np.concatenate(
        [stream([part], np.ones((1, stream.length + len(part)), np.int64))[0] for part in parts]
    )


def log_shares(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def quality_rows(name: str) -> Iterator[list[str]]:
    """A title, the perplexity, the divergence from float32 in nats a token, and the logits' relative error."""
    import tokenizers

    original, built = files.original(name), files.built(name, "int4")
    tokens = (
        tokenizers.Tokenizer.from_file(str(original / "tokenizer.json"))
        .encode(STORY.read_text())
        .ids
    )
    exact = by_transformers(original, tokens)
    wanted = log_shares(exact)
    rounded = functools.partial(by_relay_vm, files.built(name, "fp32"), tokens, weights="int4")
    forms: dict[str, Callable[[], Array]] = {
        "float32, in `transformers`": lambda: exact,
        "The builder's file, in ONNX Runtime": lambda: by_onnxruntime(built, tokens),
        "The builder's file, in Relay VM": lambda: by_relay_vm(built, tokens),
        "The same, with `--cache float16`": lambda: by_relay_vm(built, tokens, cache="float16"),
        "Q4_0, in llama.cpp": lambda: by_llama_cpp(files.q4_0(name), tokens),
        "`--weights int4`": rounded,
        "The same, with `--compute int8`": lambda: rounded(compute="int8"),
    }
    for title, logits_of in forms.items():
        logits = logits_of()
        got = log_shares(logits)
        perplexity = np.exp(-got[np.arange(len(tokens) - 1), tokens[1:]].mean())
        divergence = (np.exp(wanted) * (wanted - got)).sum(axis=1).mean()
        error = np.linalg.norm(logits - exact) / np.linalg.norm(exact)
        yield [title, f"{perplexity:.2f}", f"{divergence:.3f}", f"{error:.3f}"]
