"""The Relay programs of this folder, as a Python user would write them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]


def count(n: Array) -> int:
    total = 0
    for i in range(int(n)):
        total = (total + i) ^ 21
    return total


def fib(n: Array) -> int:
    def nth(n: int) -> int:
        return n if n < 2 else nth(n - 1) + nth(n - 2)

    return nth(int(n))


def list_fold(x: Array, bias: Array, n: Array) -> Array:
    decay, zero = np.float32(0.999), np.float32(0)
    repeated = []
    for _ in range(int(n)):
        repeated.append(x)
        x = x * decay
    return sum([np.maximum(v + bias, zero) for v in repeated], np.zeros_like(x))


def sigmoid(x: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-x))
    return result


def tree_lstm(children: Array, words: Array, wx: Array, bx: Array, wh: Array, bh: Array) -> Array:
    rows = children.tolist()

    def encode(node: int) -> tuple[Array, Array]:
        left, right = rows[node]
        if left < 0:
            g = (wx @ words[right] + bx).reshape(3, -1)
            c = sigmoid(g[0]) * np.tanh(g[2])
        else:
            (left_h, left_c), (right_h, right_c) = encode(left), encode(right)
            g = (wh @ np.concatenate((left_h, right_h)) + bh).reshape(5, -1)
            c = sigmoid(g[0]) * np.tanh(g[2]) + sigmoid(g[3]) * left_c + sigmoid(g[4]) * right_c
        return sigmoid(g[1]) * np.tanh(c), c

    return encode(0)[0][None]


def decode(steps: Array, prompt: Array, tokens: Array, embed: Array, w: Array) -> Array:
    cache, token, decoded = prompt, tokens[0], tokens.tolist()
    for _ in range(int(steps)):
        query = w @ embed[token]
        cache = np.concatenate((cache, query[None]))
        scores = cache @ query
        weights = np.exp(scores - scores.max())
        context = weights @ cache / weights.sum()
        token = (embed @ np.tanh(context + query)).argmax()
        decoded.append(token)
    return np.array(decoded, np.int32)


def lstm_operator(wx: Array, wh: Array, b: Array) -> onnx.ModelProto:
    """lstm.relay as ONNX's own operator."""

    def reorder(gates: Array) -> Array:
        i, f, c, o = np.split(gates, 4)
        return np.concatenate((i, o, f, c))[None]

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        lstm (float[length, 300] xs) => (float[1, 512] h) {
          one = Constant<value_ints = [1]>()
          batched = Unsqueeze(xs, one)
          all, last = LSTM<hidden_size = 512>(batched, w, r, b)
          h = Squeeze(last, one)
        }""")
    weights = {"w": reorder(wx), "r": reorder(wh), "b": np.hstack((reorder(b), 0 * b[None]))}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


TWINS: dict[str, Callable[..., Array | int]] = {
    twin.__name__: twin for twin in (count, fib, list_fold, tree_lstm, decode)
}
# The inputs that are bound at compile time.
WEIGHTS = {
    "count": [],
    "fib": [],
    "list_fold": ["bias"],
    "tree_lstm": ["wx", "bx", "wh", "bh"],
    "decode": ["embed", "w"],
    "lstm": ["wx", "wh", "b"],
}
