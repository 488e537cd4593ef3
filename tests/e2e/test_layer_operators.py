"""Attention, rotary embedding, norms, recurrent cells and resizing, called from Relay text."""

import numpy as np
import pytest
from harness import f32, i32, i64
from onnx_oracle import node_results


def softmax_or_zeros(scores):
    """Over the last axis. A row that is all minus infinity gives zeros."""
    greatest = scores.max(-1, keepdims=True)
    terms = np.exp(scores - np.where(np.isinf(greatest), 0, greatest))
    return terms / np.maximum(terms.sum(-1, keepdims=True), 1)


def products(q, k):
    return q @ np.repeat(k, q.shape[1] // k.shape[1], 1).swapaxes(2, 3)


def attend(q, k, v, visible=True, bias=0, scale=None):
    scores = products(q, k) * (scale or q.shape[3] ** -0.5) + bias
    weights = softmax_or_zeros(np.where(visible, scores, -np.inf))
    return f32(weights @ np.repeat(v, q.shape[1] // v.shape[1], 1))


def attention_operands(program, queries=3, keys=5):
    """Four query heads that share two key heads, and the names of the three tensors."""
    q, k = program.random(2, 4, queries, 8), program.random(2, 2, keys, 8)
    v = program.random(2, 2, keys, 6)
    return q, k, v, ", ".join(map(program.input, (q, k, v)))


def test_attention_sees_keys_by_their_positions(program):
    q, k, v, names = attention_operands(program)
    row, key = np.arange(3)[:, None], np.arange(5)
    program.expect(f"nn.attention({names}, scale=0.25f)", attend(q, k, v, scale=0.25))
    program.expect(f"nn.attention({names}, causal=True)", attend(q, k, v, key <= row + 2))
    program.expect(f"nn.attention({names}, causal=True, offset=0)", attend(q, k, v, key <= row))
    program.expect(
        f"nn.attention({names}, offset=1, left_window=1, right_window=2)",
        attend(q, k, v, (key >= row) & (key <= row + 3)),
    )
    program.check()


def test_attention_takes_masks_and_valid_lengths(program):
    q, k, v, names = attention_operands(program)
    row, key = np.arange(3)[:, None], np.arange(5)
    mask, bias, lengths = program.random(4, 3, 5) > 0, program.random(3, 5), i32([4, 2])
    mask[1, 2] = False
    program.expect(f"nn.attention({names}, {program.input(mask)})", attend(q, k, v, mask))
    program.expect(f"nn.attention({names}, {program.input(bias)})", attend(q, k, v, bias=bias))
    valid = lengths.reshape(2, 1, 1, 1)
    with_lengths = f"{names}, (), {program.input(lengths)}"
    program.expect(f"nn.attention({with_lengths})", attend(q, k, v, key < valid))
    program.expect(
        f"nn.attention({with_lengths}, causal=True)", attend(q, k, v, key <= row + valid - 3)
    )
    program.check()


def test_queries_before_the_first_key_give_zeros(program):
    q, k, v, names = attention_operands(program, queries=4, keys=2)
    expected = attend(q, k, v, np.arange(2) <= np.arange(4)[:, None] - 2)
    assert not expected[:, :, :2].any()
    program.expect(f"nn.attention({names}, causal=True)", expected)
    ahead = attend(q, k, v, np.arange(2) <= np.arange(4)[:, None] - 1)
    program.expect(f"nn.attention({names}, right_window=1)", ahead)
    program.check()


def test_attention_caps_its_scores_and_can_give_them(program):
    q, k, v, names = attention_operands(program)
    capped = f32(2 * np.tanh(products(q, k) / np.sqrt(8) / 2))
    result = softmax_or_zeros(capped) @ np.repeat(v, 2, 1)
    program.expect(f'nn.attention({names}, softcap=2f, with_scores="capped")', result, capped)
    program.expect(
        f'nn.attention({names}, softcap=2f, with_scores="weights").1', softmax_or_zeros(capped)
    )
    program.check()


@pytest.mark.parametrize("offset", ["None", "past"])
def test_attention_over_a_cache_stores_no_scores_and_no_mask(relay, offset):
    model = f"""def @main(%q: Tensor[(1, 4, n, 8), float32], %k: Tensor[(1, 2, m, 8), float32],
                          %v: Tensor[(1, 2, m, 8), float32], %past: int64) {{
      dim past = size_from(%past);
      nn.attention(%q, %k, %v, causal=True, offset={offset})
    }}"""
    listing = relay.relayc(relay.save(model), "--emit", "lowered")
    assert listing.count("\nattention ") == 1 and "n, m), " not in listing, listing


def test_rotary_embedding_turns_pairs_of_features(program):
    x, angles = program.random(2, 3, 4, 6), program.random(7, 3)
    positions = i64([[0, 1, 2, 3], [6, 4, 5, 0]])
    turns = np.exp(1j * angles)[positions][:, None]
    tables = f"{program.input(np.cos(angles))}, {program.input(np.sin(angles))}"
    halves = (x[..., :3] + 1j * x[..., 3:]) * turns
    program.expect(
        f"nn.rotary_embedding({program.input(x)}, {tables}, {program.input(positions)})",
        f32(np.concatenate([halves.real, halves.imag], -1)),
    )
    neighbours = (x[..., 0:4:2] + 1j * x[..., 1:4:2]) * turns[..., :2]
    expected = x.copy()
    expected[..., 0:4:2], expected[..., 1:4:2] = neighbours.real, neighbours.imag
    rows = angles[positions][..., :2]
    operands = ", ".join(map(program.input, (x.swapaxes(1, 2), np.cos(rows), np.sin(rows))))
    program.expect(
        f"nn.rotary_embedding({operands}, interleaved=True, features=4, heads_axis=2)",
        expected.swapaxes(1, 2),
    )
    program.check()


def test_linear_attention_carries_a_matrix_for_each_head(program):
    q, k, v = program.random(2, 3, 4, 5), program.random(2, 3, 2, 5), program.random(2, 3, 2, 3)
    start, decay = program.random(2, 2, 5, 3), -np.abs(program.random(2, 3, 2, 5))
    rate = np.abs(program.random(2, 3, 2)) / 4

    def expected(state, is_gated_delta):
        outputs, states = [], []
        for t in range(3):
            update = v[:, t]
            if is_gated_delta:
                state = state * np.exp(decay[:, t, :, :, None])
                update = (update - np.einsum("bhk,bhkv->bhv", k[:, t], state)) * rate[:, t, :, None]
            state = state + np.einsum("bhk,bhv->bhkv", k[:, t], update)
            outputs.append(np.einsum("bhk,bhkv->bhv", q[:, t], np.repeat(state, 2, 1)))
            states.append(state)
        return f32(np.stack(outputs, 1) / np.sqrt(5)), state, np.stack(states, 1)

    names = ", ".join(map(program.fixed, (q, k, v)))
    program.expect(f"nn.linear_attention({names})", *expected(0 * start, False)[:2])
    rest = ", ".join(map(program.input, (start, decay, rate)))
    program.expect(
        f"nn.linear_attention({names}, {rest}, with_states=True)", *expected(start, True)
    )
    program.check()


def test_rms_norm(program):
    x, last, middle = program.random(2, 3, 4), program.random(4), program.random(3)
    name = program.input(x)
    program.expect(
        f"nn.rms_norm({name}, {program.input(last)})",
        x / np.sqrt((x * x).mean(2, keepdims=True) + 1e-5) * last,
    )
    program.expect(
        f"nn.rms_norm({name}, {program.input(middle)}, axis=1, epsilon=0.5f)",
        x / np.sqrt((x * x).mean(1, keepdims=True) + 0.5) * middle[:, None],
    )
    program.check()


def recurrent_operands(program, gates, directions):
    """Data of 4 steps, 3 sequences and 5 features; then W, R and B for a state of 2."""
    weights = [(gates * 2, 5), (gates * 2, 2), (gates * 4,)]
    return [program.random(4, 3, 5), *(program.random(directions, *shape) for shape in weights)]


def names_of(program, operands):
    return ", ".join("()" if x is None else program.input(x) for x in operands)


def test_lstm(program):
    plain = recurrent_operands(program, 4, 1)[:3]
    expected = node_results("LSTM", plain, 3, hidden_size=2)
    program.expect(f"nn.lstm({names_of(program, plain)})", *expected)
    program.expect(f"nn.lstm({names_of(program, plain)}, with_outputs=False)", *expected[1:])
    whole = recurrent_operands(program, 4, 2)
    whole += [i32([4, 1, 3]), *program.random(2, 2, 3, 2), program.random(2, 6)]
    program.expect(
        f'nn.lstm({names_of(program, whole)}, direction="bidirectional")',
        *node_results("LSTM", whole, 3, hidden_size=2, direction="bidirectional"),
    )
    program.check()


def test_gru_and_rnn(program):
    operands = [*recurrent_operands(program, 3, 1), None, program.random(1, 3, 2)]
    names = names_of(program, operands)
    for resets_last in (0, 1):
        program.expect(
            f"nn.gru({names}, linear_before_reset={resets_last})",
            *node_results("GRU", operands, 2, hidden_size=2, linear_before_reset=resets_last),
        )
    operands = recurrent_operands(program, 1, 1)
    attributes = {"activations": ["LeakyRelu"], "activation_alpha": [0.25], "clip": 1.5}
    program.expect(
        f'nn.rnn({names_of(program, operands)}, direction="reverse", '
        'activations=["leaky_relu"], alphas=[0.25f], clip=1.5f)',
        *node_results("RNN", operands, 2, hidden_size=2, direction="reverse", **attributes),
    )
    program.check()


def test_resize_by_sizes_or_scales(program):
    x = program.random(1, 2, 6, 8)
    name, scales, region = program.input(x), f32([1.5, 0.75]), f32([0.1, 0.2, 0.9, 1.3])

    def resized(*inputs, **attributes):
        return node_results("Resize", [x, *inputs], 1, axes=[2, 3], **attributes)

    program.expect(
        f"image.resize({name}, {program.input(scales)}, axes=[2, 3])",
        *resized(None, scales, mode="linear"),
    )
    program.expect(
        f'image.resize({name}, axes=[-2, -1], size=[4, 3], method="cubic", antialias=True)',
        *resized(None, None, i64([4, 3]), mode="cubic", antialias=1),
    )
    program.expect(
        f'image.resize({name}, axes=[2, 3], size=[3, 7], aspect="not_larger", method="nearest")',
        *resized(None, None, i64([3, 7]), keep_aspect_ratio_policy="not_larger"),
    )
    crop = "tf_crop_and_resize"
    program.expect(
        f"image.resize({name}, (), {program.input(region)}, axes=[2, 3], size=[3, 5], "
        f'coordinate_transformation_mode="{crop}")',
        *resized(region, None, i64([3, 5]), mode="linear", coordinate_transformation_mode=crop),
    )
    program.check()


def test_roi_align_by_half_pixels(program):
    x, regions = program.random(2, 3, 6, 8), f32([[1, 0.5, 1, 6.25, 4], [0, 2, 2, 2.5, 2.5]])
    program.expect(
        f"vision.roi_align({program.input(x)}, {program.input(regions)}, "
        "pooled_size=[2, 3], spatial_scale=1f, aligned=True)",
        *node_results(
            "RoiAlign", [x, regions[:, 1:], i64([1, 0])], 1, output_height=2, output_width=3
        ),
    )
    program.check()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("nn.attention(%w, %x, %x)", "needs queries of rank 4"),
        ("nn.attention(%x, %y, %y)", "cannot share 3 key heads among 2 query heads"),
        ("nn.attention(%x, %x, %y)", "needs as many heads of values as of keys"),
        ("nn.attention(%x, %x, %x, (), 1f)", "needs lengths of an integer type"),
        ("nn.attention(%x, %x, %x, left_window=-1)", "needs left_window to be from 0"),
        ("nn.rotary_embedding(%x, %w, %w, features=3)", "cannot rotate 3 of 4 features"),
        ("nn.rotary_embedding(%x, %w, %w)", "needs tables of 2 columns"),
        ("nn.linear_attention(%x, %x, %x, %y)", "needs a state of shape (1, 3, 4, 4)"),
        ("nn.lstm(%w, %w, %w)", "W must be Tensor[(1, 16, 4), float32]"),
        ('nn.rnn(%w, %w, %w, activations=["cosine"])', 'has no activation "cosine"'),
        ("nn.rnn(%w, %w, ())", "needs a tensor"),
        ("image.resize(%x)", "needs either a size or scales"),
        ("image.resize(%x, axes=[2], size=[-1])", "cannot resize to a length of -1"),
    ],
)
def test_a_misused_layer_is_named_with_the_cause(relay, call, cause):
    model = f"""def @main(%x: Tensor[(1, 2, 3, 4), float32], %y: Tensor[(1, 3, 3, 4), float32],
                          %w: Tensor[(1, 4, 4), float32]) {{ {call} }}"""
    first_line = relay.refusal(relay.compile, model).splitlines()[0]
    assert call.partition("(")[0] in first_line and cause in first_line
