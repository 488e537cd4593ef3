"""Write the inputs of the programs in this folder, as NAME.npz keyed by parameter name.

    python tools/benchmarks/programs/make_inputs.py OUT_DIR

The same seed gives the same arrays everywhere. expected/NAME.npz holds TVM 0.19's results for them.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def parse_tree(words: int, random: np.random.RandomState) -> NDArray[Any]:
    """A random binary tree in the encoding that tree_lstm.relay describes."""
    rows: list[tuple[int, int]] = []

    def grow(first: int, end: int) -> int:
        node = len(rows)
        rows.append((-1, first))
        if end - first > 1:
            middle = random.randint(first + 1, end)
            rows[node] = (grow(first, middle), grow(middle, end))
        return node

    grow(0, words)
    return np.array(rows, np.int32)


def all_inputs() -> dict[str, dict[str, NDArray[Any]]]:
    random = np.random.RandomState(0)

    def normal(*shape: int, scale: float = 1.0) -> NDArray[Any]:
        return (random.standard_normal(shape) * scale).astype(np.float32)

    def scalar(value: int) -> NDArray[Any]:
        return np.array(value, np.int32)

    return {
        "count": {"n": scalar(10_000)},
        "fib": {"n": scalar(20)},
        "list_fold": {"x": normal(16), "bias": normal(16), "n": scalar(1000)},
        "lstm": {
            "xs": normal(25, 300),
            "wx": normal(2048, 300, scale=0.05),
            "wh": normal(2048, 512, scale=0.05),
            "b": normal(2048, scale=0.1),
        },
        "tree_lstm": {
            "children": parse_tree(20, random),
            "words": normal(20, 300),
            "wx": normal(450, 300, scale=0.05),
            "bx": normal(450, scale=0.1),
            "wh": normal(750, 300, scale=0.05),
            "bh": normal(750, scale=0.1),
        },
        "decode": {
            "steps": scalar(64),
            "prompt": normal(4, 64),
            "tokens": np.array([3], np.int32),
            "embed": normal(256, 64),
            "w": normal(64, 64, scale=0.125),
        },
    }


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for name, arrays in all_inputs().items():
        np.savez(out / f"{name}.npz", allow_pickle=False, **arrays)
