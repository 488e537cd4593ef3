"""Times one engine on one decoder, in a process of its own, and prints JSON.

Each engine picks the likeliest token, and keeps its cache between tokens.
"""

import argparse
import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Gives the tokens that follow a prompt, of which it has read nothing before.
Continue = Callable[[list[int]], Iterator[int]]

DECODED_TOKENS = 48


def load_relay_vm(files: list[Path], threads: int, _: int) -> Continue:
    import relay_vm

    model = relay_vm.LanguageModel(files[0], threads, executable=files[1])
    return lambda prompt: model.generate(prompt, stop_tokens=())


def load_genai(files: list[Path], threads: int, context: int) -> Continue:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime_genai as genai

    config = genai.Config(str(files[0]))
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
    )
    model = genai.Model(config)

    def continuation(prompt: list[int]) -> Iterator[int]:
        settings = genai.GeneratorParams(model)
        # Without chunks, a long prompt's logits and scores would take gigabytes.
        settings.set_search_options(max_length=context, min_length=context, chunk_size=256)
        generator = genai.Generator(model, settings)
        generator.append_tokens(prompt)
        while True:
            generator.generate_next_token()
            yield int(generator.get_next_tokens()[0])

    return continuation


def open_gguf(path: Path, threads: int, context: int, **options: Any) -> Any:
    import llama_cpp

    return llama_cpp.Llama(
        str(path),
        n_ctx=context,
        n_threads=threads,
        n_threads_batch=threads,
        verbose=False,
        **options,
    )


def load_llama_cpp(files: list[Path], threads: int, context: int) -> Continue:
    import llama_cpp
    import numpy as np

    model = open_gguf(files[0], threads, context, flash_attn=True)

    def continuation(prompt: list[int]) -> Iterator[int]:
        model.reset()
        unread = prompt
        while True:
            model.eval(unread)
            logits = np.ctypeslib.as_array(
                llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),)
            )
            unread = [int(logits.argmax())]
            yield unread[0]

    return continuation


LOADERS: dict[str, Callable[[list[Path], int, int], Continue]] = {
    "relay-vm": load_relay_vm,
    "genai": load_genai,
    "llama.cpp": load_llama_cpp,
}


def tokens_from(first: int, count: int) -> list[int]:
    return [1000 + (first + i * 7) % 20_000 for i in range(count)]


def decoding_rate(tokens: Iterator[int]) -> float:
    seconds = []
    for _ in range(DECODED_TOKENS):
        start = time.perf_counter()
        next(tokens)
        seconds.append(time.perf_counter() - start)
    return 1 / statistics.median(seconds)


def peak_mb() -> float:
    """getrusage would count the parent's memory before the exec."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=LOADERS)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--prompts", type=int, default=3, help="of 256 tokens; the best counts")
    parser.add_argument("--long", type=int, default=0, help="the length of a long context, if any")
    options = parser.parse_args()
    context = max(options.long, 256) + 2 * DECODED_TOKENS
    continuation = LOADERS[options.engine](options.files, options.threads, context)
    next(continuation(tokens_from(0, 16)))
    report = {"first_token_clock": time.monotonic(), "prompt": 0.0, "short": 0.0}
    for turn in range(options.prompts):
        start = time.perf_counter()
        tokens = continuation(tokens_from(1 + turn, 256))
        next(tokens)
        report["prompt"] = max(report["prompt"], 256 / (time.perf_counter() - start))
        report["short"] = max(report["short"], decoding_rate(tokens))
    if options.long:
        tokens = continuation(tokens_from(0, options.long))
        next(tokens)
        report["long"] = decoding_rate(tokens)
    print(json.dumps(report | {"peak_mb": peak_mb()}))


if __name__ == "__main__":
    main()
