"""Steps of random graphs that move and choose elements, or compute with shapes."""

import numpy as np
from graph_writer import fixed, least, most, need, per_run
from onnx import numpy_helper
from random_layers import ANY_RANK, SOME_AXES

ANY_KIND = "fiub"


def transpose(g, x):
    x = g.operand(x, [2, 3, 4, 5], ANY_KIND)
    return g.move("Transpose", x, perm=g.sample(range(x.rank), x.rank) if g.chance(0.9) else None)


def size_of(g, x, axis):
    """An axis's length as a vector of one, in the ways that exporters spell it."""
    if g.opset >= 15 and g.chance(0.3):
        return g.move("Shape", x, start=axis, end=axis + 1)
    shape = g.move("Shape", x)
    if g.chance(0.3):
        return g.move("Slice", shape, starts=[axis], ends=[axis + 1], fixed=True)
    return g.move("Unsqueeze", g.move("Gather", shape, g.constant(axis, "int64")), axes=[0])


def reshape(g, x):
    """Merges and splits neighbouring axes."""
    x = g.operand(x, SOME_AXES, ANY_KIND)
    need(all(a.size for a in x.arrays))
    parts, axis = [], 0
    while axis < x.rank:
        length = x.shape[axis]
        factors = [n for n in range(2, 17) if all(m % n == 0 for m in per_run(length))]
        if axis + 1 < x.rank and g.chance(0.3):
            parts.append(g.move("Mul", size_of(g, x, axis), size_of(g, x, axis + 1)))
            axis += 1
        elif factors and g.chance(0.4):
            factor = g.constant([g.choice(factors)], "int64")
            parts += g.sample([factor, g.move("Div", size_of(g, x, axis), factor)], 2)
        elif len(parts) == axis and g.chance(0.3):
            parts.append(g.constant([0], "int64"))
        else:
            parts.append(g.integers([length]) if isinstance(length, int) else size_of(g, x, axis))
        axis += 1
    if g.chance(0.2):
        g.shuffle(parts)
    if g.chance():
        parts[g.randrange(len(parts))] = g.constant([-1], "int64")
    return g.move("Reshape", x, g.move("Concat", *parts, axis=0))


def change_rank(g, x):
    x = g.operand(x, ANY_RANK, ANY_KIND)
    ones = [axis for axis, length in enumerate(x.shape) if length == 1]
    if ones and g.chance(0.7):
        return g.move("Squeeze", x, axes=g.sample(ones, g.randint(1, len(ones))))
    if g.chance():
        return g.move("Flatten", x, axis=g.choice([g.axis(x), x.rank]))
    count = g.randint(1, 2)
    return g.move("Unsqueeze", x, axes=g.axes(x.rank + count, count))


def slices(g, x):
    x = g.operand(x, SOME_AXES, ANY_KIND)
    axes = g.axes(x.rank, g.randint(1, min(2, x.rank)))
    starts, ends, steps = [], [], []
    for axis in axes:
        length, step = most(x.shape[axis]), g.choice([1, 1, 1, 2, 3, -1, -1, -2])
        step = step if g.opset >= 10 else 1
        low, high = sorted(g.randint(0, length) for _ in range(2))
        low = g.choice([0, 1, low, low - length, -length - 3])
        high = g.choice([-1, high, high + 1, 2**63 - 1, 2**31 - 1])
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else g.choice([low, -(2**63), -(2**63) + 1]))
        steps.append(step)
    if len(axes) == 1 and g.opset >= 10 and g.chance(0.3):
        half = g.move("Div", size_of(g, x, axes[0] % x.rank), g.constant([2], "int64"))
        starts, ends = g.choice([(half, ends), (starts, half), (g.move("Neg", half), ends)])
    y = g.move(
        "Slice", x, starts=starts, ends=ends, axes=axes, steps=steps if g.opset >= 10 else None
    )
    need(all(a.size for a in y.arrays) or g.chance(0.3))
    return y


def pad(g, x):
    x = g.operand(x, SOME_AXES, "fiu")
    need(all(a.size for a in x.arrays))
    mode = g.choice(["constant", "constant", "edge", "reflect"] + ["wrap"] * (g.opset >= 19))
    low = -1 if g.chance(0.3) else 0
    limits = [3 if mode in ("constant", "edge") else min(3, least(n) - 1) for n in x.shape]
    pads = [
        g.choice([0, g.randint(low * (least(n) > 2), limit)])
        for n, limit in zip(x.shape * 2, limits * 2, strict=True)
    ]
    fill = {"constant_value": g.weights([], x.dtype)} if g.opset >= 11 else {"value": 1.5}
    return g.move("Pad", x, pads=pads, mode=mode, **g.some(**fill))


def concat(g, x):
    x = g.operand(x, SOME_AXES, ANY_KIND)
    axis, parts = g.axis(x), [x]
    for _ in range(g.randint(1, 3)):
        shape = x.shape
        shape[axis] = g.open_length(17, g.choice([0, 1]))
        alike = [v for v in g.results if v.shape == x.shape and v.dtype == x.dtype]
        parts.append(g.choice([x, *alike]) if g.chance(0.4) else g.tensor(shape, x.dtype, 1, 0.3))
    g.shuffle(parts)
    return g.move("Concat", *parts, axis=axis)


def split(g, x):
    x = g.operand(x, SOME_AXES, ANY_KIND)
    axis, count = g.axis(x), g.randint(2, 3)
    need(least(x.shape[axis]) >= count)
    if g.chance():
        parts = g.move(
            "Split", x, axis=axis, outputs=count, num_outputs=count if g.opset >= 18 else None
        )
    else:
        length = fixed(x.shape[axis])
        cuts = [0, *sorted(g.sample(range(1, length), count - 1)), length]
        parts = g.move("Split", x, axis=axis, outputs=count, split=np.diff(cuts).tolist())
    if parts[0].shape == parts[1].shape and g.chance():
        return g.op("Mul", parts[0], g.op("Sigmoid", parts[1]))
    return parts


def repeat(g, x):
    x = g.operand(x, ANY_RANK, ANY_KIND)
    if x.rank and g.chance():
        return g.move("Tile", x, repeats=[g.choice([1, 1, 2, 3]) for _ in x.shape])
    shape = [g.open_length(9) if n == 1 else g.choice([1, n]) for n in [1, *x.shape]]
    return g.move("Expand", x, g.move("Shape", g.tensor(shape[g.randrange(2) :])))


def indices_into(g, length, shape):
    need(least(length) > 0)
    is_signed = g.opset >= 11 and g.chance()

    def make(shape, _):
        return g.numbers.integers(-least(length) * is_signed, least(length), shape)

    return g.tensor(shape, g.choice(["int64", "int64", "int32"]), constant=0.5, make=make)


def gather(g, x):
    x = g.operand(x, SOME_AXES, ANY_KIND)
    axis = g.axis(x)
    shape = [g.open_length(9) for _ in range(g.randrange(3))]
    match g.randrange(4):
        case 0:
            shape = [g.choice([n, g.randint(min(1, least(n)), least(n))]) for n in x.shape]
            shape[axis] = g.open_length(9)
            return g.move("GatherElements", x, indices_into(g, x.shape[axis], shape), axis=axis)
        case 1:
            batch = g.randrange(x.rank) if g.opset >= 12 else 0
            depth = g.randint(1, x.rank - batch)
            length = min(map(least, x.shape[batch : batch + depth]))
            indices = indices_into(g, length, [*x.shape[:batch], *shape, depth])
            need(all(a.size for a in x.arrays))
            return g.move("GatherND", x, indices, batch_dims=batch or None)
    return g.move("Gather", x, indices_into(g, x.shape[axis], shape), axis=axis)


def scatter(g, x):
    x = g.operand(x, SOME_AXES, "fi")
    need(all(a.size for a in x.arrays))
    reduction = g.choice([None, None, "add", "mul", "max", "min"])
    axis = g.axis(x) if g.chance() else None
    length = least(x.shape[axis or 0])
    count = g.randint(1, min(length, 9))

    def places(shape, _):
        """Only a reduction may meet one place twice."""
        if reduction:
            return g.numbers.integers(-length, length, shape)
        offsets = np.arange(count).reshape([count] + [1] * (len(shape) - 1 - (axis or 0) % x.rank))
        return np.broadcast_to((offsets + g.randrange(length)) % length, shape)

    shape = x.shape
    shape[axis or 0] = count
    updates, named = (
        g.tensor(shape, x.dtype, constant=0.3),
        {"reduction": reduction, "exact": not reduction},
    )
    indices = g.tensor([count, 1] if axis is None else shape, "int64", constant=0.5, make=places)
    if axis is None:
        return g.op("ScatterND", x, indices, updates, **named)
    return g.op("ScatterElements", x, indices, updates, axis=axis, **named)


def choose(g, x):
    x = g.operand(x, ANY_RANK, "fiu")
    if x.is_exact and g.chance(0.7):
        kind = g.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"])
        other = g.partner(x)
        need(other.is_exact)
        condition = g.move(kind, x, other)
    else:
        condition = g.tensor(g.narrowed(x.shape), bool, constant=0.3)
    if g.chance(0.3):
        condition = g.move(
            g.choice(["And", "Or", "Xor"]), g.move("Not", condition), g.partner(condition)
        )
    if g.chance(0.3):
        return g.move("Mul", x, g.cast(condition, x.dtype))
    return g.move("Where", condition, *g.sample([x, g.partner(x)], 2))


def cast(g, x):
    x = g.operand(x, ANY_RANK, ANY_KIND)
    need(x.is_exact)
    if x.dtype.kind == "f" and g.chance(0.3):
        return g.move(g.choice(["Floor", "Ceil", "Round", "Sign"]), x)
    # A float that is out of an integer's range has no defined result.
    need(x.dtype.kind != "f" or all((np.abs(a) < 127).all() for a in x.arrays))
    types = [g.float, g.float, "float32", "float16", "int64", "int32", "int8", "bool"]
    return g.cast(x, g.choice(types + ["uint8"] * (x.dtype.kind != "f")))


def rank_elements(g, x):
    x = g.operand(x, SOME_AXES, "fi")
    need(x.is_exact and all(a.size for a in x.arrays))
    axis = g.axis(x)
    match g.randrange(5):
        case 0:
            k = g.randint(1, least(x.shape[axis]))
            count = {"K": [k]} if g.opset >= 10 else {"k": k}
            return g.move("TopK", x, axis=axis, outputs=2, **count, **g.some(largest=0))
        case 1:
            return g.move("Hardmax", x, axis=axis)
        case 2:
            if g.chance():
                return g.move("NonZero", g.move("Relu", x))
            return g.move("Compress", x, g.tensor([x.shape[axis]], bool, 1, 0.3), axis=axis)
    kind = g.choice(["ArgMax", "ArgMin"])
    return g.move(kind, x, axis=axis, **g.some(keepdims=0, select_last_index=1))


def positions(g, x):
    """Numbers made from a shape, as position ids and masks are."""
    x = g.operand(x, SOME_AXES, "fi")
    axis = g.randrange(x.rank)
    if g.chance(0.3):
        fill = numpy_helper.from_array(np.array([2], x.dtype))
        return g.op("Add", x, g.move("ConstantOfShape", g.move("Shape", x), value=fill))
    length = g.move("Squeeze", size_of(g, x, axis), axes=[0])
    start, step = g.randint(-3, 3), g.choice([1, 1, 2, -1])
    limit = g.move("Add", g.move("Mul", length, g.integers(step)), g.integers(start))
    places = g.move("Range", g.integers(start), limit, g.integers(step))
    if g.chance():
        places = g.move(
            g.choice(["Div", "Mod", "Min", "Sub"]), places, g.integers(g.choice([2, 3, -2]))
        )
    if axis < x.rank - 1:
        places = g.move("Unsqueeze", places, axes=list(range(1, x.rank - axis)))
    return g.op("Add", x, g.cast(places, x.dtype))


def size_arithmetic(g, x):
    """Integers that the compiler follows symbolically, as data or as a pad."""
    x = g.operand(x, SOME_AXES, ANY_KIND)
    sizes = g.move("Shape", x)
    for _ in range(g.randint(1, 4)):
        kind = g.choice(
            ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs", "Where", "Cast"]
        )
        other = g.integers([g.choice([1, 2, 3, 8, -1, -4]) for _ in range(g.choice([1, x.rank]))])
        if kind in ("Neg", "Abs"):
            sizes = g.move(kind, sizes)
        elif kind == "Where":
            test = g.move(g.choice(["Equal", "Less", "Greater"]), sizes, other)
            sizes = g.move(kind, test, other, sizes)
        elif kind == "Cast":
            sizes = g.cast(
                g.cast(sizes, g.choice(["int32", "float32", "int8", "uint8", "bool"])), "int64"
            )
        else:
            sizes = g.move(kind, sizes, other, **(g.some(fmod=1) if kind == "Mod" else {}))
    if g.chance():
        return sizes
    need(all(a.size for a in x.arrays))
    after = g.move("Mod", sizes, g.constant(4, "int64"))
    return g.move("Pad", x, pads=g.move("Concat", g.integers([0] * x.rank), after, axis=0))


def shuffle_blocks(g, x):
    shape = [g.open_length(3), 4 * g.length(9), 2 * g.length(9), 2 * g.length(17)]
    x = g.operand(x, [2, 3, 4], "fi", shape)
    if x.rank < 4 or g.chance(0.2):
        return g.move("Trilu", x, **g.some(k=g.randint(-3, 3), upper=0))
    if g.chance():
        return g.move("SpaceToDepth", x, blocksize=2)
    return g.move("DepthToSpace", x, blocksize=2, **g.some(mode="CRD"))


MOVES = [
    *[transpose, reshape, slices] * 3,
    *[concat, gather, change_rank, pad] * 2,
    *[
        split,
        repeat,
        scatter,
        choose,
        cast,
        rank_elements,
        positions,
        size_arithmetic,
        shuffle_blocks,
    ],
]
