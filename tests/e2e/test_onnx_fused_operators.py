"""The float operators of com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from harness import assert_matches, f32, i32, i64
from onnx_oracle import assert_agrees, noise, session_of
from quantized_graph import Graph


def check(load, graph, outputs):
    model = graph.model(*outputs)
    assert_agrees(load(model), model, graph.inputs)


def rotary_tables(positions, pairs):
    angles = np.outer(np.arange(positions), 0.5 ** np.arange(pairs))
    return f32(np.cos(angles)), f32(np.sin(angles))


def test_activations_and_normalisations(load):
    g = Graph()
    x, skip, row = g.input(noise(2, 3, 16)), g.input(noise(1, 3, 16)), noise(16)
    normal = g.microsoft("SkipLayerNormalization", x, skip, row + 1, row, -row, outputs=4)
    simple = g.microsoft(
        "SkipSimplifiedLayerNormalization", x, skip, row, row, outputs=4, epsilon=0.1
    )
    ids, places = g.input(i32([[3, 0, 9], [1, 1, 7]])), g.input(i32([[4, 2, 0]]))
    tables = noise(10, 16), noise(6, 16), None, row + 1, row
    mask = g.input(i32([[1, 1, 0], [1, 0, 0]]))
    outputs = [
        g.microsoft("Gelu", x),
        g.microsoft("BiasGelu", x, row),
        g.microsoft("FastGelu", x),
        g.microsoft("QuickGelu", x, alpha=1.0),
        *normal[::3],
        *simple[::3],
        *g.microsoft("EmbedLayerNormalization", ids, None, *tables, mask, places, outputs=3),
    ]
    check(load, g, outputs)


def test_products_with_activations(load):
    g = Graph()
    image, x = g.input(noise(1, 3, 6, 6)), g.input(noise(4, 2, 5))
    filters = noise(4, 3, 3, 3), noise(4)
    left, right = g.input(noise(4, 10)), (noise(10, 7), noise(7))
    outputs = [
        g.microsoft("FusedConv", image, *filters, activation="Clip", activation_params=[-1.0, 2.0]),
        g.microsoft("FusedConv", image, *filters, noise(1, 4, 4, 4), activation="Tanh"),
        g.microsoft(
            "FusedConv", image, filters[0], activation="HardSigmoid", activation_params=[0.1, 0.4]
        ),
        g.microsoft(
            "FusedGemm", left, *right, alpha=0.5, activation="LeakyRelu", activation_alpha=0.3
        ),
        g.microsoft("FusedMatMul", x, x, alpha=0.3, transBatchA=1, transBatchB=1, transB=1),
        g.microsoft("FusedMatMul", x, x, transA=1),
    ]
    check(load, g, outputs)


def test_attention_with_its_own_projection(load):
    g = Graph()
    x, weights = g.input(noise(2, 5, 12)), (noise(12, 36) / 3, noise(36))
    mask, past = g.input(i32(noise(2, 8) > -1)), g.input(noise(2, 2, 3, 3, 4))
    outputs = [
        g.microsoft(
            "Attention",
            x,
            *weights,
            None,
            None,
            noise(1, 2, 5, 5),
            num_heads=2,
            qkv_hidden_sizes=[8, 8, 20],
        ),
        g.microsoft("Attention", x, *weights, i32([5, 4, 0, 2]), num_heads=3, scale=0.2),
        *g.microsoft(
            "Attention", x, *weights, mask, past, num_heads=3, unidirectional=1, outputs=2
        ),
    ]
    check(load, g, outputs)


def test_multi_head_attention(load):
    g = Graph()
    query, keys, values = (
        g.input(noise(2, 3, 12)),
        g.input(noise(2, 5, 12)),
        g.input(noise(2, 5, 18)),
    )
    kept = g.input(noise(2, 3, 7, 4))
    outputs = [
        g.microsoft(
            "MultiHeadAttention",
            query,
            keys,
            values,
            noise(42),
            i32([5, 2]),
            noise(2, 1, 3, 5),
            num_heads=3,
        ),
        g.microsoft("MultiHeadAttention", query, kept, kept, noise(36), num_heads=3),
        *g.microsoft(
            "MultiHeadAttention",
            *[query] * 3,
            *[None] * 3,
            kept,
            kept,
            num_heads=3,
            unidirectional=1,
            outputs=3,
        ),
    ]
    check(load, g, outputs)


def test_rotary_embedding(load):
    g = Graph()
    packed, split = g.input(noise(2, 3, 24)), g.input(noise(2, 4, 3, 8))
    positions, partly = (
        g.input(i64([[0, 1, 2], [7, 5, 3]])),
        {"num_heads": 2, "rotary_embedding_dim": 8},
    )
    outputs = [
        g.microsoft("RotaryEmbedding", packed, positions, *rotary_tables(9, 4), **partly),
        g.microsoft("RotaryEmbedding", split, i64([5]), *rotary_tables(9, 4), interleaved=1),
    ]
    check(load, g, outputs)


def grouped_attention(added, before, lengths, total, *more, **attributes):
    """Six heads of 32 in two groups, with a joined input and rotation."""
    g, batch = Graph(), len(lengths)
    joined = g.input(noise(batch, added, 320))
    past = [g.input(sign * noise(batch, 2, before, 32), unknown_sizes=True) for sign in (1, -1)]
    sizes = g.input(i32(lengths) - 1), g.input(i32(total))
    tables = rotary_tables(400, attributes.pop("pairs", 16))
    heads = {"num_heads": 6, "kv_num_heads": 2, "do_rotary": 1}
    outputs = g.microsoft(
        "GroupQueryAttention",
        joined,
        None,
        None,
        *past,
        *sizes,
        *tables,
        *more,
        outputs=3,
        **heads,
        **attributes,
    )
    return g, outputs


@pytest.mark.parametrize(
    ("sizes", "attributes"),
    [
        ((5, 0, [5, 5], 5), {"rotary_interleaved": 1, "softcap": 2.0}),
        ((1, 9, [10, 4], 10), {"pairs": 8, "scale": 0.3}),
        ((3, 6, [9], 9), {"local_window_size": 4}),
        ((1, 9, [10], 10, i64([[33]]), noise(1, 6, 1, 10)), {}),
        ((4, 0, [4], 4), {"causal": 0}),
    ],
)
def test_group_query_attention(load, sizes, attributes):
    check(load, *grouped_attention(*sizes, **attributes))


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "x86-64"])
@pytest.mark.parametrize("window", [-1, 70])
@pytest.mark.parametrize(("added", "before"), [(1, 300), (7, 260), (40, 250), (210, 130)])
def test_hidden_keys_are_skipped_in_a_long_cache(relay, target, window, added, before):
    total = added + before
    g, outputs = grouped_attention(added, before, [total], total, local_window_size=window)
    check(lambda model: relay.load(model, "-O3", "--target", target), g, outputs)


@pytest.mark.parametrize(
    ("added", "lengths", "kept"),
    [(3, [3], [3]), (20, [20], [10]), (1, [14, 17], [9, 12]), (1, [18], [8]), (9, [40], [10])],
)
def test_a_cache_of_twelve_rows_for_a_window_of_eight(load, added, lengths, kept):
    attributes = {"local_window_size": 8, "sliding_window_cache": 1}
    g, outputs = grouped_attention(added, 12, lengths, max(lengths), **attributes)
    model = g.model(*outputs)
    expected = session_of(model).run(None, {f"x{i}": x for i, x in enumerate(g.inputs)})
    got = load(model)(*g.inputs)
    assert [x.shape for x in got] == [x.shape for x in expected]
    np.testing.assert_allclose(got[0], expected[0], atol=1e-5)
    for entry, rows in enumerate(kept):
        for ours, theirs in zip(got[1:], expected[1:], strict=True):
            np.testing.assert_allclose(ours[entry, :, :rows], theirs[entry, :, :rows], atol=1e-5)


def test_a_padded_prompt_and_a_cache_with_room_to_spare(load):
    for sizes in [(6, 0, [6, 2], 6), (1, 12, [7, 3], 7)]:
        g, outputs = grouped_attention(*sizes)
        model = g.model(*outputs)
        expected = session_of(model).run(None, {f"x{i}": x for i, x in enumerate(g.inputs)})
        got = load(model)(*g.inputs)
        assert [x.shape for x in got] == [x.shape for x in expected]
        # What lies past a sequence's length is not specified.
        for entry, length in enumerate(sizes[2]):
            mixed, *caches = zip(got, expected, strict=True)
            assert_matches(*[[x[entry, :length]] for x in mixed])
            for cache in caches:
                assert_matches(*[[x[entry, :, :length]] for x in cache])


def test_lengths_that_do_not_fit_the_cache_are_refused(relay, load):
    g, outputs = grouped_attention(1, 4, [9], 9)
    message = relay.refusal(load(g.model(*outputs)), *g.inputs)
    assert "1 new positions do not fit at 8 to 8, after a past of 4" in message


def test_a_quantised_cache_is_refused_by_name(relay):
    g, outputs = grouped_attention(1, 4, [5], 5, k_quant_type="PER_TENSOR")
    assert "'k_quant_type'" in relay.refusal(relay.compile, g.model(*outputs))
