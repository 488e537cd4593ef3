"""Compiles each model once, dynamic dimensions and all, and compares it with ONNX Runtime."""

import argparse
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from examples.generate_text import continuation
from tools.benchmarks.command_line import CommandError, compile_model, run
from tools.benchmarks.compare import (
    ROUNDING_MARGIN,
    Array,
    largest_error,
    mismatch,
    relative_error,
    type_mismatch,
)
from tools.benchmarks.models import catalogue, samples
from tools.benchmarks.models.catalogue import MODELS, QUANTISATION_MARGIN, Model
from tools.benchmarks.peers import Runner, load_onnxruntime

# Bounds on the absolute error, which hold in addition to the general tolerance.
ERROR_LIMITS = {"minilm": 1e-4, "resnet18": 1e-3}
CLASSIFIERS = {"resnet18", "resnet50", "vit"}
# These list detections by score, and scores that differ only by rounding may come in either order.
DETECTORS = {"ssdlite"}
PROMPT = "The old engineer opened the door of his workshop and"

Engine = Callable[[Model], Runner]


@dataclass(frozen=True)
class Verdict:
    check: str
    passed: bool
    detail: str


def judge_quantised(original: Model, sample: str, got: list[Array], peer: list[Array]) -> Verdict:
    exact = original.expected(sample)
    ours, theirs = relative_error(got, exact), relative_error(peer, exact)
    detail = f"{ours:.4f} from the float model; ONNX Runtime is {theirs:.4f} from it"
    return Verdict(sample, ours <= QUANTISATION_MARGIN * theirs, detail)


def judge_rounding(model: Model, sample: str, got: list[Array], peer: list[Array]) -> Verdict:
    """Passes a result outside the tolerance only if it is as near the truth as ONNX Runtime's."""
    from tools.benchmarks.float64 import run_in_float64

    problem = mismatch(got, peer)
    try:
        exact = run_in_float64(model.path(), model.inputs(sample))
        ours, theirs = largest_error(got, exact), largest_error(peer, exact)
    except (RuntimeError, TypeError, ValueError) as error:
        return Verdict(sample, False, f"{problem}; no float64 run: {error}")
    detail = f"{problem}; {ours:.1e} from a float64 run; ONNX Runtime is {theirs:.1e} from it"
    return Verdict(sample, ours <= ROUNDING_MARGIN * theirs, detail)


def top_five(logits: Array) -> object:
    return np.argsort(-logits)[:, :5].tolist()


def by_label_and_place(detections: list[Array]) -> list[Array]:
    boxes, _, labels = detections
    order = np.lexsort((boxes @ [1, 2, 3, 5], labels))
    return [each[order] for each in detections]


def judge_sample(model: Model, sample: str, got: list[Array], peer: list[Array]) -> Verdict:
    if problem := type_mismatch(got, peer):
        return Verdict(sample, False, problem)
    if model.name in DETECTORS:
        got, peer = by_label_and_place(got), by_label_and_place(peer)
    if model.float_original:
        return judge_quantised(MODELS[model.float_original], sample, got, peer)
    error = largest_error(got, peer)
    if not error <= ERROR_LIMITS.get(model.name, np.inf):
        return Verdict(sample, False, f"largest error {error:.1e} is over the limit")
    if model.name in CLASSIFIERS and top_five(got[0]) != top_five(peer[0]):
        return Verdict(sample, False, f"top five {top_five(got[0])}, not {top_five(peer[0])}")
    if mismatch(got, peer):
        return judge_rounding(model, sample, got, peer)
    return Verdict(sample, True, f"largest error {error:.1e}")


def generate_text(engine: Engine) -> tuple[list[int], str]:
    """32 greedy tokens, each step on the engine's own cache."""
    step = engine(MODELS["distilgpt2"])
    tokenizer = samples.tokenizer(catalogue.GPT2)
    unread = tokenizer.encode(PROMPT).ids
    tokens: list[int] = []
    key_values: list[Array] = []
    for _ in range(32):
        logits, *key_values = step(catalogue.gpt2_inputs(unread, key_values))
        unread = [int(logits[0, -1].argmax())]
        tokens += unread
    return tokens, tokenizer.decode(tokens)


def transcribe(engine: Engine) -> tuple[list[int], str]:
    encoder, decode = MODELS["whisper_encoder"], engine(MODELS["whisper_decoder"])
    [audio] = engine(encoder)(encoder.inputs("b1"))
    tokenizer = samples.tokenizer(catalogue.WHISPER)
    tokens = catalogue.whisper_tokens("")
    while len(tokens) < 64 and tokens[-1] != tokenizer.token_to_id("<|endoftext|>"):
        ids = np.array([tokens], np.int64)
        [logits] = decode({"input_ids": ids, "encoder_hidden_states": audio})
        tokens.append(int(logits[0, -1].argmax()))
    return tokens, tokenizer.decode(tokens)


DECODINGS = {"distilgpt2": generate_text, "whisper_decoder": transcribe}


def check_model(model: Model, ours: Engine) -> Iterator[Verdict]:
    peer = cache(lambda name: load_onnxruntime(MODELS[name].path()))
    for sample in model.samples:
        inputs = model.inputs(sample)
        yield judge_sample(model, sample, ours(model)(inputs), peer(model.name)(inputs))
    if decode := DECODINGS.get(model.name):
        (tokens, text), (peer_tokens, peer_text) = decode(ours), decode(lambda m: peer(m.name))
        same = tokens == peer_tokens
        yield Verdict("greedy", same, repr(text) if same else f"{text!r}, not {peer_text!r}")
        if decode is generate_text:
            looped = continuation(samples.tokenizer(catalogue.GPT2).encode(PROMPT).ids, len(tokens))
            yield Verdict("loop in one file", looped == peer_tokens, f"{len(looped)} tokens")


def compiled(folder: Path, flags: list[str], model: Model) -> Runner:
    executable = folder / f"{model.name}.rvm"
    if not executable.exists():
        source, start = model.path(), time.monotonic()
        compile_model(source, executable, *flags)
        print(f"     {model.name}: compiled in {time.monotonic() - start:.1f} s", flush=True)
    return partial(run, executable)


def check_models(models: list[Model], ours: Engine) -> int:
    """Prints each verdict, and returns how many models failed."""
    failed = set()
    for model in models:
        try:
            for verdict in check_model(model, ours):
                mark = "ok  " if verdict.passed else "FAIL"
                print(f"{mark} {model.name} {verdict.check}: {verdict.detail}", flush=True)
                if not verdict.passed:
                    failed.add(model.name)
        except CommandError as error:
            print(f"FAIL {model.name}: {error}", flush=True)
            failed.add(model.name)
    return len(failed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=catalogue.named_model, help="default: all")
    parser.add_argument("--relayc-flags", type=shlex.split, default=[], help="as in =-O0")
    options = parser.parse_args()
    models = options.models or list(MODELS.values())
    with tempfile.TemporaryDirectory() as folder:
        failed = check_models(models, partial(compiled, Path(folder), options.relayc_flags))
    print(f"models: {len(models) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
