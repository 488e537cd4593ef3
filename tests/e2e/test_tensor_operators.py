"""Relay's elementwise, shape, indexing, reducing and sorting operators, against NumPy."""

import numpy as np
import pytest
from harness import f32, i32, i64

INT64_MAX = 2**63 - 1


def test_rounding_and_division(program):
    x = f32([-2.5, -0.5, 0.49999997, 0.5, 1.5, 8388609, np.inf])
    program.expect(f"round({program.input(x)})", f32([-3, -1, 0, 1, 2, 8388609, np.inf]))
    program.expect(f"ceil({program.input(x)})", np.ceil(x))
    a, b = i32([7, -7, 7, -7, -(2**31)]), i32([2, 2, -2, -2, -1])
    both = f"{program.input(a)}, {program.input(b)}"
    program.expect(f"divide({both})", i32([3, -3, -3, 3, -(2**31)]))
    program.expect(f"mod({both})", i32([1, -1, 1, -1, 0]))
    program.expect(f"floor_divide({both})", i32([3, -4, -4, 3, -(2**31)]))
    program.expect(f"floor_mod({both})", i32([1, 1, -1, -1, 0]))
    program.expect(f"not_equal({both})", a != b)
    small = np.array([0, 5, 255], np.uint8)
    program.expect(f"clip({program.input(small)}, a_min=-10f, a_max=1000f)", small)
    program.expect(f"sign({program.input(small)})", np.sign(small))
    program.check()


def test_powers_and_activations(program):
    x = np.abs(program.random(2, 9)) + 0.5
    name = program.input(x)
    for exponent in [1, 2, 3, 4, 0.5, -0.5, -1, 2.5]:
        program.expect(f"power({name}, {exponent}f)", x**exponent)
    program.expect(f"rsqrt({name})", 1 / np.sqrt(x))
    program.expect(f"fast_exp({name})", np.exp(x))
    program.expect(f"hardswish({name})", x * np.clip(x + 3, 0, 6) / 6)
    program.check()


def test_integers_at_the_ends_of_their_range(program):
    bases = program.input(i32([2**31 - 1, -1, 1, 2]))
    program.expect(f"onnx.power({bases}, -1)", i32([0, -1, 1, 0]))
    # ONNX Runtime rounds this to float32 first, where it is a tie.
    short = f'cast({program.input(i32([2**24 + 2**16 + 1, 1]))}, dtype="bfloat16")'
    program.expect(f'cast({short}, dtype="int32")', i32([2**24, 1]))
    large = program.input(np.array([2**63, 1, 0], np.uint64))
    program.expect(f"mean({large})", np.uint64((2**63 + 1) // 3))
    program.expect(
        f'qnn.quantize({program.input(f32([-1, 2, 1e10]))}, 1f, 0, out_dtype="uint32")',
        np.array([0, 2, 2**32 - 1], np.uint32),
    )
    program.check()


def test_einsum_keeps_partial_results_wide(program):
    large, small = np.full((2, 2), 512, np.float16), np.full((2, 2), 2**-10, np.float16)
    operands = ", ".join(map(program.input, [large, large, small]))
    program.expect(f'einsum(({operands}), equation="ij,jk,kl->il")', 2 * large)
    program.check()


def test_reshapes(program):
    x = program.random(2, 3, 4)
    name = program.input(x)
    for entries, shape in [
        ([4, 0, 2], (4, 3, 2)),
        ([0, -1], (2, 12)),
        ([-3, -2], (6, 4)),
        ([0, -3], (2, 12)),
        ([-4, 1, -1, -2], (1, 2, 3, 4)),
    ]:
        program.expect(f"reshape({name}, newshape={entries})", x.reshape(shape))
        if min(entries) > -4 and -2 not in entries:
            program.expect(f"dyn.reshape({name}, {program.fixed(i64(entries))})", x.reshape(shape))
    program.expect(f"contrib_reverse_reshape({name}, newshape=[-1, 0])", x.reshape(6, 4))
    like = program.input(program.random(5, 6, 2))
    program.expect(f"reshape_like({name}, {like}, lhs_begin=1, rhs_begin=1)", x.reshape(2, 6, 2))
    for axis in [0, 2, -1]:
        expanded = f"dyn.expand_dims({name}, {program.fixed(i64(axis))})"
        program.expect(expanded, np.expand_dims(x, axis))
    ones = program.input(x.reshape(1, 2, 1, 12))
    program.expect(f"dyn.squeeze({ones}, {program.fixed(i64([-2]))})", x.reshape(1, 2, 12))
    program.expect(
        f'layout_transform({name}, src_layout="NCW", dst_layout="WNC2w")',
        x.reshape(2, 3, 2, 2).transpose(2, 0, 1, 3),
    )
    program.check()


@pytest.mark.parametrize("length", [0, 7])
def test_slices_match_python(program, length):
    x = program.random(2, length)
    name = program.input(x)
    for begin, end, step in [
        (0, INT64_MAX, 1),
        (-3, 100, 2),
        (5, 2, 1),
        (INT64_MAX, -INT64_MAX - 1, -1),
        (-2, 1, -3),
        (-100, 3, INT64_MAX),
    ]:
        expected = x[:, begin:end:step]
        program.expect(
            f"strided_slice({name}, begin=[{begin}], end=[{end}], strides=[{step}], axes=[-1])",
            expected,
        )
        bounds = ", ".join(program.fixed(i64(pair)) for pair in [(0, begin), (2, end), (1, step)])
        program.expect(f"dyn.strided_slice({name}, {bounds})", expected)
    program.expect(
        f'strided_slice({name}, begin=[1, 2], end=[-1, 3], slice_mode="size")', x[1:, 2:5]
    )
    program.check()


def test_gathers(program):
    x = program.random(2, 3, 4)
    name = program.input(x)
    indices = i32([[5, -1, 2], [0, 3, -6]])
    chosen = program.input(indices)
    for mode in ["clip", "wrap"]:
        program.expect(f'take({name}, {chosen}, mode="{mode}")', np.take(x, indices, mode=mode))
        batched = np.stack([np.take(x[i], indices[i], 1, mode=mode) for i in range(2)])
        program.expect(f'take({name}, {chosen}, batch_dims=1, axis=2, mode="{mode}")', batched)
    rows, columns = i64([[1], [-2]]), i64([0, 2, -1])
    program.expect(
        f"adv_index(({name}, {program.input(rows)}, {program.input(columns)}))", x[rows, columns]
    )
    program.expect(f"trilu({name}, -1, upper=False)", np.tril(x, -1))
    program.expect(f"invert_permutation({program.input(i32([2, 0, 3, 1]))})", i32([1, 3, 0, 2]))
    program.expect(f"repeat({name}, repeats=2)", np.repeat(x, 2))
    program.expect(f"tile({name}, reps=[2, 1, 1, 3])", np.tile(x, (2, 1, 1, 3)))
    a, b = f32([1, 2, 3]), f32([4, 5])
    program.expect(
        f'meshgrid(({program.input(a)}, {program.input(b)}), indexing="xy")', *np.meshgrid(a, b)
    )
    program.check()


def test_strided_set_writes_the_slice_that_numpy_does(program):
    data = np.arange(6 * 37, dtype=np.float32).reshape(6, 37)
    name = program.input(data)
    for box in [
        [(1, 4, 1), (2, 36, 1)],
        [(-1, -100, -2), (35, 0, -1)],
        [(0, 100, 2**62), (3, 37, 2)],
        [(4, 2, 1), (0, 37, 1)],
    ]:
        expected = data.copy()
        part = expected[tuple(slice(*bounds) for bounds in box)]
        part[...] = -1 - np.arange(part.size).reshape(part.shape)
        begin, end, strides = (program.fixed(i64(row)) for row in zip(*box, strict=True))
        values = program.input(part.copy())
        program.expect(f"strided_set({name}, {values}, {begin}, {end}, {strides})", expected)
    program.check()


def test_scatters_combine_repeated_indices(program):
    x, updates, indices = program.random(4, 2), program.random(3, 2), i64([1, -1, 1])
    name, new = program.input(x), program.input(updates)
    for mode, function in [
        ("add", np.add),
        ("mul", np.multiply),
        ("min", np.minimum),
        ("max", np.maximum),
    ]:
        expected = x.copy()
        function.at(expected, indices, updates)
        program.expect(
            f'scatter_nd({name}, {program.input(indices[None])}, {new}, mode="{mode}")', expected
        )
        spread = program.input(np.repeat(indices[:, None], 2, 1))
        program.expect(f'scatter_elements({name}, {spread}, {new}, reduction="{mode}")', expected)
    program.check()


def test_reductions(program):
    x = f32([[[1, 9, 9], [4, 0, 9]], [[2, np.nan, 1], [-np.inf] * 3]])
    name = program.input(x)
    program.expect(f"argmax({name}, axis=[2])", i32([[1, 2], [1, 0]]))
    program.expect(f"argmax({name}, axis=[0], exclude=True, select_last_index=True)", i32([5, 1]))
    y = program.random(3, 4, 5)
    name = program.input(y)
    mean = f"mean({name}, axis=[1], keepdims=True)"
    program.expect(f"variance({name}, {mean}, axis=[1], unbiased=True)", y.var(1, ddof=1))
    program.expect(f"cumsum({name}, axis=1, exclusive=True)", np.cumsum(y, 1) - y)
    program.expect(
        f"collapse_sum_like({name}, {program.fixed(y[0, :, :1])})", y.sum((0, 2))[:, None]
    )
    halves = program.input(np.ones(4096, np.float16))
    program.expect(f"sum({halves})", np.float16(4096))
    program.expect(f"cumsum({halves})", np.arange(1, 4097).astype(np.float16))
    row = f"expand_dims({halves}, axis=0)"
    program.expect(f"nn.dense({row}, {row})", np.full((1, 1), 4096, np.float16))
    program.check()


def test_sorts_are_stable_and_put_nan_last(program):
    x = np.round(program.random(3, 101, 2) * 2)
    name = program.input(x)
    program.expect(f'argsort({name}, axis=1, dtype="int64")', np.argsort(x, 1, kind="stable"))
    for k in [1, 6, 50]:
        best = np.argsort(-x, 1, kind="stable")[:, :k]
        program.expect(
            f'topk({name}, k={k}, axis=1, dtype="int64")', np.take_along_axis(x, best, 1), best
        )
    program.expect(
        f"sort({program.input(f32([2, np.nan, -1, np.inf]))})", f32([-1, 2, np.inf, np.nan])
    )
    program.expect(f"argwhere({name})", np.argwhere(x).astype(np.int32))
    values = program.input(i32([4, 2, 4, 7, 2, 4]))
    for is_sorted, first, inverse, counts in [
        (True, [1, 0, 3], [1, 0, 1, 2, 0, 1], [2, 3, 1]),
        (False, [0, 1, 3], [0, 1, 0, 2, 1, 0], [3, 2, 1]),
    ]:
        call = f"unique({values}, sorted={is_sorted}, return_counts=True)"
        expected = i32(first + [6] * 3), i32(inverse), i32([3]), i32(counts + [0] * 3)
        program.expect(f"({call}.1, {call}.2, {call}.3, {call}.4)", *expected)
    program.check()


def test_einsum(program):
    for equation, *shapes in [
        ("ii", (3, 3)),
        ("iij->ji", (3, 3, 2)),
        ("ba", (2, 3)),
        ("i,j", (2,), (3,)),
        ("...ij, ...jk", (2, 1, 3, 4), (5, 4, 2)),
        ("bhqd,bkhd->bqhk", (2, 3, 4, 5), (2, 6, 3, 5)),
        ("ij,jk,kl,m->li", (2, 3), (3, 4), (4, 5), (2,)),
    ]:
        arrays = [program.random(*shape) for shape in shapes]
        operands = "".join(program.input(array) + "," for array in arrays)
        program.expect(f'einsum(({operands}), equation="{equation}")', np.einsum(equation, *arrays))
    program.check()


def test_fourier_transforms(program):
    for length, inverse in [(1, False), (16, True), (60, False), (13, False)]:
        real, imaginary = program.random(2, 11, length)
        result = (np.fft.ifft if inverse else np.fft.fft)(real + 1j * imaginary)
        call = f"dft({program.input(real)}, {program.input(imaginary)}, inverse={inverse})"
        program.expect(call, f32(result.real), f32(result.imag))
    signal, window = program.random(2, 30), program.random(12)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 12, 1)[:, ::5] * window
    spectrum = np.fft.rfft(frames, norm="ortho").transpose(0, 2, 1)
    program.expect(
        f"stft({program.input(signal)}, {program.input(window)}, n_fft=12, hop_length=5, normalized=True)",
        f32(np.stack([spectrum.real, spectrum.imag], -1)),
    )
    program.check()


def test_empty_tensors(program):
    x = program.random(0, 3)
    name = program.input(x)
    program.expect(f"sum({name}, axis=[0])", f32([0, 0, 0]))
    program.expect(f"argmax({name}, axis=[1])", i32([]))
    program.expect(f"reshape({name}, newshape=[0, -1])", x)
    program.expect(f"tile({name}, reps=[2, 2])", np.tile(x, (2, 2)))
    for call in [
        "cumsum({}, axis=0)",
        "sort({}, axis=0)",
        "reverse({}, axis=0)",
        "nn.log_softmax({})",
    ]:
        program.expect(call.format(name), x)
    program.expect(f"argwhere({name})", np.zeros((0, 2), np.int32))
    program.expect(f"unique(sum({name}, axis=[1])).3", i32([0]))
    program.expect(f"dft(transpose({name}), transpose({name}))", x.T, x.T)
    program.expect(f"reshape(cumsum(zeros(shape=[{2**40}, 0]), axis=1), newshape=[-1])", f32([]))
    program.expect(f"arange({program.fixed(i32(5))}, 2, 1)", i32([]))
    program.expect(f"arange({program.fixed(f32(1))}, 0f, -0.25f)", f32([1, 0.75, 0.5, 0.25]))
    program.check()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("divide(%i, %i)", "division by zero"),
        ("gather(%x, %i, axis=0)", "out of range"),
        ("scatter_elements(%x, %i, %x)", "out of range"),
        ("reshape(%x, newshape=[2, -1])", "cannot give"),
        ("dyn.tile(%x, -take(%i, 1))", "cannot repeat"),
        ("topk(%x, k=4)", "cannot take 4 of 3"),
        ("split(%x, indices_or_sections=2)", "equal sections"),
        ("strided_slice(%x, begin=[0], end=[1], strides=[0])", "stride of 0"),
        ('einsum((%x,), equation="i->j")', "label"),
        (f"nn.pad(%x, 0f, pad_width=[[-{INT64_MAX}, -{INT64_MAX}]])", "needs padding to be from"),
        (f"core.slice(%x, begin=[0], step=[{2**62}], shape=[5])", "cannot take (5)"),
        ("core.slice(%x, begin=[100000000], step=[1], shape=[2])", "cannot take (2)"),
        (f"nn.lrn(%x, axis=0, size={INT64_MAX})", "to be from"),
        (
            f"matrix_set_diag(ones(shape=[3, 3]), ones(shape=[0, 3]), k1={-(2**63)}, k2={INT64_MAX})",
            "has no diagonals",
        ),
    ],
)
def test_misuse_is_refused_with_its_cause(relay, call, cause):
    model = f"def @main(%x: Tensor[(?), float32], %i: Tensor[(?), int32]) {{ {call} }}"
    assert cause in relay.refusal(lambda: relay.load(model)(f32([1, 2, 3]), i32([0, 3, 1])))
