"""Small ONNX networks with seeded weights, which between them reach every family of kernels."""

from typing import NamedTuple

import numpy as np
import onnx
from harness import onnx_model


class Network(NamedTuple):
    model: onnx.ModelProto
    inputs: list[list[np.ndarray]]


def with_weights(graph, random, **shapes):
    model = onnx_model(graph)
    for name, shape in shapes.items():
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    return model


def convolutional():
    random = np.random.default_rng(0)
    graph = """g (float[n, 3, 61, 58] x) => (float[n, 10] y, float[n, 40, 8, 8] features) {
      stem = Conv<strides = [2, 2], pads = [2, 2, 2, 2]>(x, w_stem, b_stem)
      positive = Relu(stem)
      pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(positive)
      block = Conv<pads = [1, 1, 1, 1]>(pooled, w_block)
      residual = Add(block, pooled)
      depthwise = Conv<group = 64, strides = [2, 2], pads = [1, 1, 1, 1]>(residual, w_depthwise)
      gated = HardSwish(depthwise)
      features = Conv(gated, w_pointwise)
      mean = GlobalAveragePool(features)
      flat = Flatten(mean)
      y = Gemm<transB = 1>(flat, w_classes)
    }"""
    model = with_weights(
        graph,
        random,
        w_stem=(64, 3, 5, 5),
        b_stem=(64,),
        w_block=(64, 64, 3, 3),
        w_depthwise=(64, 1, 3, 3),
        w_pointwise=(40, 64, 1, 1),
        w_classes=(10, 40),
    )
    return Network(model, [[random.standard_normal((n, 3, 61, 58), np.float32)] for n in (1, 3)])


def transformer():
    random = np.random.default_rng(0)
    graph = """g (int64[n, length] ids) => (float[n, length, 48] y)
      <int64[4] split = {0, 0, 3, 16}, int64[3] joined = {0, 0, 48},
       float scale = {0.25}, float half = {0.5}, float one = {1}, float root_2 = {1.4142135}> {
      embedded = Gather(w_embedding, ids)
      x = LayerNormalization(embedded, w_gain, w_bias)
      q0 = MatMul(x, w_q)  q1 = Reshape(q0, split)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
      k0 = MatMul(x, w_k)  k1 = Reshape(k0, split)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
      v0 = MatMul(x, w_v)  v1 = Reshape(v0, split)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
      scores = MatMul(q, k)  scaled = Mul(scores, scale)  shares = Softmax(scaled)
      heads = MatMul(shares, v)  rows = Transpose<perm = [0, 2, 1, 3]>(heads)
      attended = Reshape(rows, joined)  residual = Add(attended, x)
      up = MatMul(residual, w_up)
      g0 = Div(up, root_2)  g1 = Erf(g0)  g2 = Add(g1, one)  g3 = Mul(up, g2)  gelu = Mul(g3, half)
      down = MatMul(gelu, w_down)
      y = Tanh(down)
    }"""
    model = with_weights(
        graph,
        random,
        w_embedding=(100, 48),
        w_gain=(48,),
        w_bias=(48,),
        w_q=(48, 48),
        w_k=(48, 48),
        w_v=(48, 48),
        w_up=(48, 150),
        w_down=(150, 48),
    )
    return Network(model, [[random.integers(100, size=size)] for size in [(1, 1), (3, 37)]])


NETWORKS = {"convolutional": convolutional, "transformer": transformer}
