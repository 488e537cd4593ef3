"""Steps of random graphs that compute: each takes a writer and a value, or None for a new input."""

import numpy as np
from graph_writer import fixed, least, most, need, per_run

ANY_RANK = [0, 1, 2, 2, 3, 3, 4, 4, 5]
SOME_AXES = ANY_RANK[1:]


def activation(g, x):
    x = g.operand(x, ANY_RANK)

    def number(value):
        return g.constant(value, x.dtype)

    match g.randrange(9):
        case 0 | 1:
            return g.move("Relu", x)
        case 2:
            bounds = g.some(min=g.choice([0.0, -1.0]), max=g.choice([6.0, 0.5]))
            return g.move(
                "Clip", x, **{k: number(v) if g.opset > 10 else v for k, v in bounds.items()}
            )
        case 3:
            return g.op("Mul", x, g.op(g.choice(["Sigmoid", "HardSigmoid"]), x))
        case 4:
            gate = g.op("Add", g.op("Erf", g.op("Div", x, number(2**0.5))), number(1))
            return g.op("Mul", g.op("Mul", x, gate), number(0.5))
        case 5:
            return g.op(g.choice(["LeakyRelu", "Elu", "Selu", "Celu"]), x, **g.some(alpha=0.3))
        case 6:
            return g.op("PRelu", x, g.weights(g.narrowed(x.shape), x.dtype))
        case 7:
            base = g.op("Add", g.move("Abs", x), number(0.5))
            if g.chance():
                return g.op("Pow", base, number(g.choice([2, 3, 0.5, -1, 1.5, 0, 1])))
            return g.op(g.choice(["Sqrt", "Log", "Reciprocal"]), base)
    return g.op(
        g.choice(
            [
                "Tanh",
                "Sigmoid",
                "Exp",
                "Softplus",
                "Softsign",
                "HardSwish",
                "Gelu",
                "Mish",
                "Neg",
                "Sin",
            ]
        ),
        x,
    )


def arithmetic(g, x):
    x = g.operand(x, ANY_RANK, "fiu")
    kind = g.choice(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "Sum", "Mean", "Mod"])
    if kind in ("Div", "Mod"):
        divisor = g.positive(g.narrowed(x.shape), x.dtype)
        divisor = g.move("Neg", divisor) if g.chance(0.3) else divisor
        if kind == "Div":
            return g.op(kind, x, divisor)
        need(x.is_exact)
        return g.move(kind, x, divisor, fmod=int(x.dtype.kind == "f" or g.chance()))
    count = g.randint(1, 2) if kind in ("Max", "Min", "Sum", "Mean") else 1
    operands = [x] + [g.partner(x) for _ in range(count)]
    if g.chance(0.15):
        wider = [g.open_length(9) if n == 1 else n for n in [1, *x.shape]]
        operands[1] = g.partner(x, wider)
    g.shuffle(operands)
    return g.op(kind, *operands, exact=kind in ("Max", "Min"))


def groups_of(g, channels):
    divisor = g.choice([n for n in range(1, channels + 1) if channels % n == 0])
    return g.choice([1, 1, channels, divisor])


def batch_norm(g, x):
    x = g.operand(x, [2, 3, 4, 5])
    scale, bias, mean = (g.weights(x.shape[1:2], x.dtype) for _ in range(3))
    variance = g.positive(x.shape[1:2], x.dtype)
    return g.op("BatchNormalization", x, scale, bias, mean, variance, **g.some(epsilon=0.01))


def normalization(g, x):
    x = g.operand(x, [2, 3, 3, 4])
    need(all(a.size for a in x.arrays))
    axis = g.choice([x.rank - 1, g.axis(x)])
    match g.randrange(7):
        case 0:
            scale, bias = (g.weights(x.shape[axis:], x.dtype) for _ in range(2))
            return g.op("LayerNormalization", x, scale, axis=axis, epsilon=0.01, **g.some(B=bias))
        case 1:
            scale, bias = (g.weights(x.shape[1:2], x.dtype) for _ in range(2))
            return g.op("InstanceNormalization", x, scale, bias, epsilon=0.01)
        case 2:
            scale, bias = (g.weights(x.shape[1:2], x.dtype) for _ in range(2))
            need(g.opset >= 21)
            groups = groups_of(g, fixed(x.shape[1]))
            return g.op("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=0.01)
        case 3:
            if g.chance():
                return g.op("LRN", x, size=g.choice([1, 3, 5]), alpha=0.1)
            return g.op("LpNormalization", x, axis=axis, p=g.choice([1, 2]))
    axes = g.choice([[axis], g.axes(x.rank)])
    if g.chance():
        x = g.op("Sub", x, g.op("ReduceMean", x, axes=axes))
    squares = g.op("Pow", x, g.constant(2, x.dtype)) if g.chance() else g.op("Mul", x, x)
    variance = g.op("Add", g.op("ReduceMean", squares, axes=axes), g.constant(0.01, x.dtype))
    return g.op("Mul", g.op("Div", x, g.op("Sqrt", variance)), g.partner(x))


def softmax(g, x):
    x = g.operand(x, SOME_AXES)
    return g.op(g.choice(["Softmax", "LogSoftmax"]), x, axis=g.choice([x.rank - 1, g.axis(x)]))


def reduction(g, x):
    x = g.operand(x, SOME_AXES, "fi")
    # ONNX Runtime keeps negative axes of an empty tensor.
    need(all(a.size for a in x.arrays))
    if g.chance(0.15):
        return g.op("CumSum", x, axis=g.axis(x), **g.some(exclusive=1, reverse=1))
    kinds = ["Sum", "Sum", "Max", "Min", "L1", "SumSquare"]
    kind = g.choice(kinds + ["Mean", "Mean", "L2", "LogSumExp", "Prod"] * (x.dtype.kind == "f"))
    axes = g.axes(x.rank) if g.chance(0.9) else None
    return g.op("Reduce" + kind, x, axes=axes, exact=kind in ("Max", "Min"), **g.some(keepdims=0))


def matmul(g, x):
    x = g.operand(x, SOME_AXES, "fi")
    is_left = g.chance(0.8)
    inner = x.shape[-1 if is_left or x.rank == 1 else -2]
    shape = [inner, g.open_length(520)][:: 1 if is_left else -1]
    shape = g.choice([[], [], g.narrowed(x.shape[:-2]), [2, *x.shape[:-2]]]) + shape
    scale = max(most(inner), 1) ** -0.5
    if g.chance(0.1):
        other = g.weights([inner], x.dtype, scale)
    elif g.chance(0.3):
        order = g.sample(range(len(shape)), len(shape))
        other = g.weights([shape[i] for i in order], x.dtype, scale)
        other = g.move("Transpose", other, perm=np.argsort(order).tolist())
    else:
        other = g.weights(shape, x.dtype, scale)
    # ONNX Runtime leaves an empty sum unwritten when it broadcasts.
    need(least(inner) > 0)
    y = g.op("MatMul", *([x, other] if is_left else [other, x]))
    return g.op("Add", y, g.partner(y)) if g.chance(0.4) else y


def gemm(g, x):
    x = g.operand(x, [2])
    flip_a, flip_b, columns = g.randrange(2), g.randrange(2), g.open_length(520)
    rows, inner = x.shape[:: -1 if flip_a else 1]
    need(least(inner) > 0)
    b = g.weights([inner, columns][:: -1 if flip_b else 1], x.dtype, most(inner) ** -0.5)
    c = g.partner(x, [rows, columns]) if g.chance(0.8) else None
    factors = g.some(alpha=g.choice([0.5, -2.0]), beta=g.choice([0.0, 1.0, 0.25]))
    return g.op("Gemm", x, b, C=c, transA=flip_a, transB=flip_b, **factors)


def einsum(g, x):
    x = g.operand(x, [1, 2, 3, 4])
    need(all(a.size for a in x.arrays))
    terms = ["abcd"[: x.rank]]
    lengths = dict(zip(terms[0], x.shape, strict=True)) | {c: g.open_length(17) for c in "xy"}
    for _ in range(g.choice([0, 1, 1, 1, 2])):
        terms.append("".join(g.sample(list(lengths), g.randint(1, 3))))
    others = [g.weights([lengths[c] for c in term], x.dtype) for term in terms[1:]]
    letters = sorted(set("".join(terms)))
    result = "->" + "".join(g.sample(letters, g.randint(0, min(4, len(letters)))))
    return g.op("Einsum", x, *others, equation=",".join(terms) + result * g.chance(0.9))


def attention(g, x):
    shape = [g.open_length(3), g.length(4), g.open_length(130), g.length()]
    query = g.operand(x, [2, 3, 4], shape=shape[g.choice([0, 0, 1, 2]) :])
    need(all(a.size for a in query.arrays))
    *batch, rows, depth = query.shape
    positions, dtype = g.choice([rows, g.open_length(400)]), query.dtype
    need(least(positions) > 0)
    shared = g.choice([batch, batch, g.narrowed(batch)])
    order = list(range(len(shared) + 2))
    if len(order) == 4 and g.chance():
        key = g.tensor([shared[0], positions, shared[1], depth], dtype, constant=0.1)
        key = g.move("Transpose", key, perm=[0, 2, 3, 1])
    else:
        key = g.tensor([*shared, positions, depth], dtype, constant=0.1)
        key = g.move("Transpose", key, perm=order[:-2] + order[:-3:-1])
    scores = g.op("MatMul", query, key)
    root = most(depth) ** 0.5
    kind, factor = g.choice([("Div", root), ("Mul", 1 / root)])
    scores = g.op(kind, scores, g.constant(factor, dtype))
    lowest = g.choice([-np.inf, -np.inf, float(np.finfo(dtype).min), -1e4])

    def kept(shape, _):
        """Whole blocks may be masked, at either end, and whole rows if the mask is finite."""
        place, pivot = np.arange(shape[-1]), g.numbers.integers(shape[-1], size=[*shape[:-1], 1])
        keeps = g.choice([place <= pivot, place >= pivot, (place - pivot) % 3 == 0])
        return keeps & (pivot % 3 > 0) if lowest == float(np.finfo("float32").min) else keeps

    shape = [*g.narrowed([*batch, rows]), positions]
    match g.randrange(4):
        case 0:
            mask = g.tensor(shape, dtype, 1, 0.3, lambda *at: np.where(kept(*at), 0, lowest))
            scores = g.move("Add", scores, mask)
        case 1:
            mask = g.tensor(shape, bool, 1, 0.3, kept)
            scores = g.move("Where", mask, scores, g.constant(lowest, dtype))
        case 2:
            ones = g.move("Expand", g.constant(lowest, dtype), g.move("Shape", scores))
            scores = g.move("Add", scores, g.move("Trilu", ones, k=1))
    shares = g.op("Softmax", scores, axis=scores.rank - 1)
    if g.chance(0.1):
        g.results.append(shares)
    values = g.tensor([*shared, positions, g.choice([depth, g.length()])], dtype, constant=0.1)
    return g.op("MatMul", shares, values)


def fused_attention(g, x):
    need(g.opset >= 23)
    query = g.operand(x, [4], shape=[g.open_length(3), g.length(6), g.open_length(), g.length()])
    need(all(a.size for a in query.arrays))
    batch, heads, rows, depth = query.shape
    heads, positions = groups_of(g, fixed(heads)), g.open_length(130)
    key, value = (g.tensor([batch, heads, positions, depth], query.dtype) for _ in range(2))
    mask = g.tensor([rows, positions], g.choice([query.dtype, "bool"])) if g.chance() else None
    return g.op(
        "Attention",
        query,
        key,
        value,
        attn_mask=mask,
        **g.some(is_causal=1, scale=0.2, softcap=3.0),
    )


def recurrent(g, x):
    x = g.operand(x, [3], shape=[g.open_length(9), g.open_length(9), g.length()])
    need(all(a.size for a in x.arrays) and most(x.shape[0]) < 40)
    kind, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, ways = g.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    (steps, batch, width), hidden = x.shape, g.length(33)

    def weights(*shape):
        return g.weights([ways, *shape], x.dtype, most(shape[-1]) ** -0.5)

    def lengths(shape, run):
        return g.numbers.integers(per_run(steps)[run] + 1, size=shape)

    named = g.some(
        B=weights(2 * gates * hidden),
        initial_h=weights(batch, hidden),
        sequence_lens=g.tensor([batch], "int32", constant=0.3, make=lengths),
    )
    if kind == "GRU":
        named |= g.some(linear_before_reset=1)
    if kind == "LSTM":
        named |= g.some(initial_c=weights(batch, hidden), P=weights(3 * hidden))
    if g.chance(0.2):
        named["clip"] = 0.75
    matrices = weights(gates * hidden, width), weights(gates * hidden, hidden)
    count = 3 if kind == "LSTM" else 2
    return g.op(kind, x, *matrices, outputs=count, hidden_size=hidden, direction=direction, **named)


LAYERS = [
    *[activation, arithmetic, matmul] * 3,
    *[normalization, reduction, attention] * 2,
    *[batch_norm, softmax, gemm, einsum, fused_attention, recurrent],
]
