"""Weights in blocks: ONNX Runtime's operators, products that round their rows, tied tables and --weights."""

import json

import numpy as np
import pytest
from harness import assert_matches, f32, i64
from onnx import TensorProto, helper
from onnx_oracle import assert_agrees, noise
from quantized_graph import Graph, random_levels

from tools.benchmarks.compare import relative_error


class BlockWeights:
    """The operands of MatMulNBits, and the (depth, columns) matrix that they stand for."""

    def __init__(self, depth, columns, bits=4, block=32, symmetric=True):
        blocks = -(-depth // block)
        levels = random_levels(np.uint8, columns, blocks, block) >> (8 - bits)
        zeros = random_levels(np.uint8, columns, blocks) >> (8 - bits)
        if symmetric:
            zeros[:] = 1 << (bits - 1)
        scales = noise(columns, blocks) / f32(1 << bits)
        matrix = (f32(levels) - zeros[..., None]) * scales[..., None]
        self.matrix = matrix.reshape(columns, -1)[:, :depth].T
        self.operands = [packed(levels, bits), scales, None if symmetric else packed(zeros, bits)]
        self.attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}

    def times(self, g, x, *more, **attributes):
        return g.microsoft("MatMulNBits", x, *self.operands, *more, **self.attributes, **attributes)


def packed(levels, bits):
    digits = np.unpackbits(levels[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(digits.reshape(*levels.shape[:-1], -1), axis=-1, bitorder="little")


def rounded_rows(x, run):
    runs = x.reshape(len(x), -1, run)
    largest = np.abs(runs).max(axis=2, keepdims=True)
    return (np.rint(runs * (f32(127) / largest)) * largest / 127).reshape(x.shape)


def product_model(weights, rows=1, **attributes):
    g = Graph()
    x = g.input(noise(rows, weights.attributes["K"]), unknown_sizes=True)
    return g.model(weights.times(g, x, **attributes))


def test_matmul_n_bits(load):
    g = Graph()
    x = g.input(noise(2, 3, 80))
    real = BlockWeights(80, 5)
    real.operands[2] = noise(5, 3) + 8
    outputs = [BlockWeights(80, 37, bits, 32, bits == 2).times(g, x) for bits in (2, 4, 8)]
    outputs += [BlockWeights(80, 9, block=16).times(g, x, None, noise(9)), real.times(g, x)]
    model = g.model(*outputs)
    assert_agrees(load(model), model, g.inputs)


def test_gather_block_quantized(load):
    g = Graph()
    ids = g.input(i64([[3, 0], [-1, 7]]))
    table = BlockWeights(96, 8, symmetric=False)
    levels, scales, zeros = table.operands
    for name, shape in [("signed", (8, 96)), ("zeros", (8, 3))]:
        nibbles = random_levels(np.uint8, np.prod(shape) // 2).tobytes()
        g.constants.append(helper.make_tensor(name, TensorProto.INT4, shape, nibbles, raw=True))
    outputs = [
        g.microsoft(
            "GatherBlockQuantized", levels.reshape(8, -1), ids, scales, zeros, block_size=32
        ),
        g.microsoft("GatherBlockQuantized", "signed", ids, scales, "zeros", block_size=32),
        g.microsoft("GatherBlockQuantized", "signed", ids, scales, block_size=32, gather_axis=1),
    ]
    model = g.model(*outputs)
    assert_agrees(load(model), model, g.inputs)


@pytest.mark.parametrize("target", ["native", "x86-64-v3"])
@pytest.mark.parametrize(
    ("bits", "block", "symmetric"),
    [(4, 32, True), (4, 128, False), (4, 16, True), (2, 32, False), (8, 32, True), (8, 64, False)],
)
def test_accuracy_level_4_rounds_rows_to_int8_in_runs(relay, target, bits, block, symmetric):
    weights = BlockWeights(256, 300, bits, block, symmetric)
    model = product_model(weights, accuracy_level=4)
    listing = relay.relayc(relay.save(model), "--target", target, "--emit", "lowered")
    rounds = "rounded rows" in listing
    assert rounds or bits == 8 or target == "native"
    run = relay.load(model, "-O3", "--target", target)
    for rows in [0, 1, 2, 9, 31, 70]:
        x = noise(rows, 256)
        [got] = run(x)
        if rows >= 32 and "amx" in listing:
            assert 0 < relative_error([got], [x @ weights.matrix]) < 4e-3
        else:
            seen = rounded_rows(x, min(block, 32)) if rounds and rows else x
            assert_matches([got], [f32(seen @ weights.matrix)])


def test_a_rounded_row_that_is_not_finite_spoils_only_itself(relay):
    weights = BlockWeights(64, 40)
    x = noise(5, 64)
    x[0], x[1, 3], x[2, 40], x[3] = 0, np.nan, np.inf, x[3] * f32(1e-42)
    [got] = relay.load(product_model(weights, accuracy_level=4))(x)
    assert not np.isfinite(got[1:3]).any()
    assert not got[0].any() and np.abs(got[3]).max() < 1e-35
    assert relative_error([got[4]], [x[4] @ weights.matrix]) < 0.02


def test_a_scale_of_the_wrong_length_is_named(relay):
    weights = BlockWeights(64, 40)
    weights.operands[1] = weights.operands[1][:-1]
    assert "'c1' has the shape (39, 2)" in relay.refusal(relay.compile, product_model(weights))


def tied_model(table):
    g = Graph()
    rows = g.node("Gather", table, g.input(i64([0]), unknown_sizes=True))
    return g.model(rows, g.node("MatMul", rows, table.T.copy()))


@pytest.mark.parametrize("target", ["native", "x86-64,x86-64-v3"])
def test_a_tied_table_is_stored_once(relay, target):
    table, ids = noise(2003, 100), i64([0, 2002, -1, 77])
    executable = relay.compile(tied_model(table), "--target", target)
    copies = target.count(",") + 1
    assert executable.stat().st_size < (copies + 0.6) * table.nbytes
    rows, logits = relay.run(executable, [ids])
    assert np.array_equal(rows, table[ids])
    assert_matches([logits], [table[ids] @ table.T])
    assert "out of range" in relay.refusal(relay.run, executable, [i64([2003])])


def test_a_tied_table_of_4_bits_is_stored_once(relay):
    g, weights = Graph(), BlockWeights(256, 4000)
    levels, scales, _ = weights.operands
    ids = g.input(i64([3999, 0, 5]))
    rows = g.microsoft("GatherBlockQuantized", levels.reshape(4000, -1), ids, scales, block_size=32)
    executable = relay.compile(g.model(rows, weights.times(g, rows, accuracy_level=4)))
    assert executable.stat().st_size < 1.15 * (levels.nbytes + scales.nbytes)
    assert np.array_equal(relay.run(executable, g.inputs)[0], weights.matrix.T[g.inputs[0]])


def test_a_table_that_only_resembles_the_weights_keeps_its_values(relay):
    g, table = Graph(), noise(300, 40)
    weights = table.T.copy()
    weights[-1, -1] += 1
    rows = g.node("Gather", table, g.input(i64([299])))
    model = g.model(rows, g.node("MatMul", rows, weights))
    assert_agrees(relay.load(model), model, g.inputs)


@pytest.mark.parametrize(
    ("weights", "share", "error"),
    [("float16", 0.5, 5e-4), ("bf16", 0.5, 4e-3), ("int8", 0.27, 0.012), ("int4", 0.15, 0.12)],
)
def test_smaller_weights_include_embeddings_but_not_tables_by_position(
    relay, weights, share, error
):
    g, table, matrix = Graph(), noise(4000, 256), noise(256, 2000)
    cosines = f32(np.cos(np.outer(np.arange(256), 0.7 ** np.arange(32))))
    ids = g.input(np.arange(0, 250, 10))
    rows = g.node("Gather", table, ids)
    model = g.model(g.node("MatMul", rows, matrix), g.node("Gather", cosines, ids))
    executable = relay.compile(model, "--weights", weights)
    assert executable.stat().st_size < 1.2 * share * (table.nbytes + matrix.nbytes)
    product, turned = relay.run(executable, g.inputs)
    assert 0 < relative_error([product], [table[g.inputs[0]] @ matrix]) < error
    assert np.array_equal(turned, cosines[g.inputs[0]])


def test_int4_rounds_closer_than_a_grid_through_the_largest_weight(relay):
    g, matrix = Graph(), noise(100, 70)
    matrix[:32, 0], matrix[:32, 1] = 0, 3
    model = g.model(g.node("MatMul", g.input(np.eye(100, dtype=np.float32)), matrix))
    [rounded] = relay.load(model, "-O3", "--weights", "int4")(*g.inputs)
    blocks = matrix[32:96].reshape(2, 32, 70)
    steps = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
    plain = np.clip(np.rint(blocks / steps), -8, 7) * steps
    assert relative_error([rounded[32:96]], [matrix[32:96]]) < 0.95 * relative_error(
        [plain], [blocks]
    )
    assert not rounded[:32, 0].any() and np.allclose(rounded[:32, 1], 3, rtol=0.01)


def test_compute_int8_rounds_the_rows_of_any_product_in_blocks(relay):
    model = product_model(BlockWeights(64, 64))
    for flags, arithmetic in [((), "float32"), (("--compute", "int8"), "int8")]:
        executable = relay.compile(model, "--target", "x86-64-v3", *flags)
        report = json.loads(
            relay.vm("profile", executable, "--fill", "ones", "--runs", 1, "--json")
        )
        assert [kernel["arithmetic"] for kernel in report["kernels"]] == [arithmetic]
