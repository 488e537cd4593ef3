"""`python -m relay_vm chat`. Answers go to stdout, and everything else to stderr."""

import argparse
import sys
import time
from collections.abc import Iterator
from typing import get_args

from ._chat_text import Message
from ._compile import Cache, Compute, Weights
from ._language_model import LanguageModel
from ._runtime import Cancelled, Error


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", help="as ONNX Runtime GenAI's builder or Optimum wrote it")
    add("--system", help="the first message, in place of the template's")
    add("--max-new-tokens", type=int, help="in each answer")
    add("--temperature", type=float, default=0, help="0, the default, takes the likeliest token")
    add("--top-k", type=int, help="draw from so many of the likeliest tokens")
    add(
        "--top-p",
        type=float,
        default=1,
        help="draw from the likeliest tokens that reach this share",
    )
    add("--seed", type=int)
    add("--threads", type=int, default=0)
    add("--weights", choices=get_args(Weights), default="float32", help="as for relayc")
    add("--compute", choices=get_args(Compute), default="float32", help="as for relayc")
    add("--cache", choices=get_args(Cache), default="float32", help="as for relayc")
    parser.set_defaults(run=_converse)


def _questions() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _answer(model: LanguageModel, messages: list[Message], options: argparse.Namespace) -> str:
    """Shows the answer as it comes. Ctrl-C ends it early."""
    times: list[float] = []

    def timed(tokens: Iterator[int]) -> Iterator[int]:
        for token in tokens:
            times.append(time.perf_counter())
            yield token

    prompt = model._text.prompt_for(messages)
    settings = (
        options.max_new_tokens,
        options.temperature,
        options.top_k,
        options.top_p,
        options.seed,
    )
    tokens = model.generate(prompt, *settings)
    pieces = []
    start = time.perf_counter()
    try:
        for piece in model._text.pieces_of(timed(tokens)):
            pieces.append(piece)
            print(piece, end="", flush=True)
    except (KeyboardInterrupt, Cancelled):
        print(" [stopped]", end="", file=sys.stderr, flush=True)
    print(flush=True)
    if len(times) > 1:
        rate = (len(times) - 1) / (times[-1] - times[0])
        print(
            f"[{len(times)} tokens, {rate:.1f} a second; the first after {times[0] - start:.2f} s]",
            file=sys.stderr,
        )
    return "".join(pieces)


def _converse(options: argparse.Namespace) -> int:
    model = LanguageModel(
        options.folder,
        options.threads,
        weights=options.weights,
        compute=options.compute,
        cache=options.cache,
    )
    messages: list[Message] = (
        [{"role": "system", "content": options.system}] if options.system else []
    )
    model._text.prompt_for(
        [*messages, {"role": "user", "content": "?"}]
    )  # A mistake shows before the first question.
    status = 0
    for question in _questions():
        asked = [*messages, {"role": "user", "content": question}]
        try:
            messages = [*asked, {"role": "assistant", "content": _answer(model, asked, options)}]
        except Error as error:
            print(f"relay_vm: error: {error}", file=sys.stderr)
            status = 1
    return status
