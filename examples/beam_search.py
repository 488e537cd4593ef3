"""Translates or summarises with t5-small, with the whole beam search inside one .rvm file.

From the root of the checkout, after `tools/setup.sh models`:

    .venv/bin/python -m examples.beam_search "translate English to German: The house is wonderful."
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from tools.benchmarks.command_line import compile_model, run
from tools.benchmarks.models import catalogue, samples

PROGRAM = Path(__file__).with_suffix(".relay")
T5 = "google-t5/t5-small"


def compile_search(folder: Path) -> Path:
    for part in ("t5_encoder", "t5_step"):
        model = catalogue.cached(f"{part}.onnx", catalogue.exported(part, T5))
        (folder / model.name).symlink_to(model)
    return compile_model(Path(shutil.copy(PROGRAM, folder)), folder / "beam_search.rvm")


def search(executable: Path, prompt: list[int], limit: int) -> list[int]:
    [text] = run(executable, [np.array(prompt, np.int64), np.array(limit, np.int32)])
    return [int(token) for token in text]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to write")
    options = parser.parse_args()
    tokenizer = samples.tokenizer(T5)
    with tempfile.TemporaryDirectory() as folder:
        executable = compile_search(Path(folder))
        tokens = search(executable, tokenizer.encode(options.prompt).ids, options.tokens)
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main()
