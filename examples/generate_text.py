"""Continues a text with DistilGPT2, with the whole decoding loop inside one .rvm file.

From the root of the checkout, after `tools/evaluate.sh fetch distilgpt2`:

    .venv/bin/python -m examples.generate_text "The old engineer opened the door and"
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from tools.benchmarks.command_line import compile_model, run
from tools.benchmarks.models import catalogue, samples

PROGRAM = Path(__file__).with_suffix(".relay")


def continuation(prompt: list[int], count: int, *relayc_flags: str) -> list[int]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "distilgpt2.onnx").symlink_to(catalogue.MODELS["distilgpt2"].path())
        source = Path(shutil.copy(PROGRAM, folder))
        executable = compile_model(source, folder / "generate_text.rvm", *relayc_flags)
        [text] = run(executable, [np.array(prompt, np.int64), np.array(count, np.int32)])
    return [int(token) for token in text[len(prompt) :]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32, help="how many to add")
    parser.add_argument("--weights", default="float32", help="as for relayc")
    options = parser.parse_args()
    tokenizer = samples.tokenizer(catalogue.GPT2)
    prompt = tokenizer.encode(options.prompt).ids
    added = continuation(prompt, options.tokens, "--weights", options.weights)
    print(tokenizer.decode(prompt + added))


if __name__ == "__main__":
    main()
