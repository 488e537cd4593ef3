"""Writes an ONNX graph node by node, while ONNX Runtime computes each value for several runs.

A node is rejected if ONNX's checker or ONNX Runtime refuses it, or if rounding could move its
result out of the tolerance. So a generator need only be right most of the time.

Each node also runs on slightly disturbed operands, which shows how far rounding can move each
element. That distance follows the element's own terms, however large its neighbours are.
"""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors

from tools.benchmarks.compare import mismatch

onnxruntime.disable_telemetry_events()

RUNS = 3
# Implementations approximate these within a rounding of 1, however small the result.
SATURATING = {
    *["Celu", "Cos", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LogSoftmax", "Mish"],
    *["ReduceLogSumExp", "Selu", "Sigmoid", "Sin", "Softplus", "Tanh"],
}
# These hold many steps that are not disturbed one by one.
COMPOUND = {"GRU", "If", "LSTM", "Loop", "RNN", "Scan"}
MOST_ELEMENTS = 600_000
LENGTHS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 31, 32, 33, 49, 64, 67]
LONG_LENGTHS = [96, 100, 128, 129, 200, 257, 384, 515, 1030]
REFUSALS = (
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    peer_errors.Fail,
    peer_errors.InvalidArgument,
    peer_errors.InvalidGraph,
    peer_errors.NotImplemented,
    peer_errors.RuntimeException,
)


class Rejected(Exception):
    """The step does not fit the graph."""


def need(condition):
    if not condition:
        raise Rejected


def per_run(length):
    """A length is an int, or a tuple with an int for each run if they differ."""
    return length if isinstance(length, tuple) else (length,) * RUNS


def length_of(lengths):
    lengths = tuple(lengths)
    return lengths[0] if len(set(lengths)) == 1 else lengths


def fixed(length):
    need(isinstance(length, int) and length > 0)
    return length


def least(length):
    return min(per_run(length))


def most(length):
    return max(per_run(length))


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def peer_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=0)


@dataclass(eq=False)
class Value:
    name: str
    arrays: list
    # As they might be after other roundings: all the runs, several times over. None if every
    # implementation gives the same bits.
    disturbed: list | None = None
    is_constant: bool = False

    @property
    def shape(self):
        return [length_of(axis) for axis in zip(*(a.shape for a in self.arrays), strict=True)]

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def is_exact(self):
        return self.disturbed is None

    def disturbed_at(self, index):
        arrays = self.disturbed or self.arrays
        return arrays[index % len(arrays)]

    def movement(self, run):
        """How far the disturbances moved each element."""
        moved = (self.disturbed or self.arrays)[run::RUNS]
        with np.errstate(invalid="ignore"):
            distances = np.abs(np.array(moved, np.float64) - self.arrays[run])
        return np.nan_to_num(distances).max(0)

    def declared(self, shape=None):
        shape = shape or [None] * self.rank
        return helper.make_tensor_value_info(self.name, element_type(self.dtype), shape)


class GraphWriter(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice(
            [9, 10, 11, 12, 13, 13, 14, 16, 17, 17, 18, 18, 19, 21, 22, 23, 23, 23]
        )
        self.float = np.dtype(self.choice(["float32"] * 8 + ["float16", "float64"]))
        # Whether the model is written in float32 to be converted to float16, as users do.
        self.is_halved = self.float == np.float32 and self.chance(0.15)
        # float16 is so coarse that disturbances often cancel exactly.
        self.disturbances = 8 if self.float == np.float16 else 3
        self.texture = self.choice(["plain"] * 3 + ["zeros", "mask", "outliers", "outliers"])
        self.open_share = self.choice([0, 0.3, 0.7])
        self.names = (f"v{i}" for i in itertools.count())
        self.nodes, self.inputs, self.initializers = [], [], []
        # The results of earlier steps, which later ones may read again.
        self.results = []
        # What each node reads, by the name of its first output.
        self.operands = {}
        self.shared = {}
        # The steps to try first, and how many subgraphs are open.
        self.favourites, self.depth = [], 0

    def chance(self, share=0.5):
        return self.random() < share

    def some(self, **attributes):
        """Leaves some attributes to their defaults."""
        return {name: value for name, value in attributes.items() if self.chance(0.6)}

    def length(self, limit=70, low=1):
        choices = [n for n in LENGTHS + LONG_LENGTHS if low <= n <= limit] or [low]
        return self.choice(choices)

    def open_length(self, limit=70, low=1):
        """A length that may differ between runs."""
        if not self.chance(self.open_share):
            return self.length(limit, low)
        lengths = [self.length(limit, low) for _ in range(RUNS)]
        if low == 1 and self.chance(0.2):
            lengths[self.randrange(RUNS)] = self.choice([0, 1, 1])
        return length_of(lengths)

    def shape(self, rank):
        limits = [[], [1100], [70, 1100], [5, 40, 130], [3, 9, 17, 70], [3, 4, 5, 9, 17]][rank]
        return [self.open_length(limit) for limit in self.sample(limits, rank)]

    def axis(self, x):
        need(x.rank > 0)
        return self.randrange(-x.rank if self.opset >= 11 else 0, x.rank)

    def axes(self, rank, count=None):
        need(rank > 0)
        axes = self.sample(range(rank), count or self.randint(1, rank))
        return [a - rank if self.opset >= 11 and self.chance(0.3) else a for a in axes]

    def noise(self, shape, dtype, scale=1.0):
        if dtype.kind == "f":
            return np.asarray(self.numbers.standard_normal(shape) * scale, dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.6)
        low = 0 if dtype.kind == "u" else -128 if dtype.itemsize == 1 else -9
        return np.asarray(
            self.numbers.integers(low, low + (256 if dtype.itemsize == 1 else 19), shape), dtype
        )

    def patches(self, shape, share):
        """True at about that share of the places, and alike along some axes."""
        return np.broadcast_to(
            self.numbers.random([self.choice([1, n]) for n in shape]) < share, shape
        )

    def activations(self, shape, dtype):
        """Noise with the graph's texture."""
        x = self.noise(shape, dtype)
        if dtype.kind != "f" or x.size == 0:
            return x
        match self.texture:
            case "zeros":
                return np.where(self.patches(shape, self.choice([0.1, 0.5])), x, 0)
            case "mask":
                return self.patches(shape, self.choice([0.1, 0.5]))
            case "outliers":
                size = 300 if self.is_short(dtype) else self.choice([300, 1e6])
                x.flat[self.numbers.integers(x.size, size=self.randint(1, 3))] = size
        return x

    def is_short(self, dtype):
        return dtype == np.float16 or (self.is_halved and dtype == np.float32)

    def storable(self, array):
        """The array as the final model holds it."""
        if not self.is_short(array.dtype):
            return array
        largest = float(np.finfo(np.float16).max)
        clipped = np.where(np.isfinite(array), np.clip(array, -largest, largest), array)
        return clipped.astype(np.float16).astype(array.dtype)

    def feed(self, arrays):
        """A new input. Lengths that are equal in each run mostly share a name."""
        value = Value(next(self.names), [self.storable(np.asarray(array)) for array in arrays])
        shape = [
            n if isinstance(n, int) else "n" + "_".join(map(str, n)) if self.chance(0.85) else None
            for n in value.shape
        ]
        self.inputs.append((value, value.declared(shape)))
        return value

    def constant(self, array, dtype=None):
        array = self.storable(np.asarray(array, dtype))
        value = Value(next(self.names), [array] * RUNS, is_constant=True)
        self.initializers.append(numpy_helper.from_array(array, value.name))
        return value

    def tensor(self, shape, dtype=None, scale=1.0, constant=0.0, make=None):
        """Random elements, or make(shape, run). `constant` is the chance of an initializer."""
        dtype = np.dtype(dtype or self.float)
        shapes = [[per_run(n)[run] for n in shape] for run in range(RUNS)]
        need(max(map(math.prod, shapes)) <= MOST_ELEMENTS)
        make = make or (lambda shape, _: self.noise(shape, dtype, scale))
        if all(isinstance(n, int) for n in shape) and self.chance(constant):
            return self.constant(make(shapes[0], 0), dtype)
        return self.feed([np.asarray(make(s, run), dtype) for run, s in enumerate(shapes)])

    def weights(self, shape, dtype=None, scale=1.0):
        """Layers may share them."""
        key = (*shape, dtype, scale)
        if key not in self.shared or self.chance(0.7):
            self.shared[key] = self.tensor(shape, dtype, scale, constant=0.8)
        return self.shared[key]

    def positive(self, shape, dtype=None):
        def make(shape, _):
            return self.numbers.uniform(1, 4, shape)

        return self.tensor(shape, dtype, constant=0.8, make=make)

    def integers(self, numbers):
        """Bounds, axes or pads, which now and then only the run knows."""
        array = np.asarray(numbers, np.int64)
        return self.feed([array] * RUNS) if self.chance(0.08) else self.constant(array)

    def op(self, kind, *inputs, outputs=1, exact=False, fixed=False, reads=(), **named):
        """Adds a node. A named argument is an attribute or an input, as the opset has it.

        `exact` says that the operator does not round, and `fixed` that lists of integers must
        become constants. `reads` are what its subgraphs capture.
        """
        need(onnx.defs.has(kind, self.opset))
        schema = onnx.defs.get_schema(kind, self.opset)
        inputs = list(inputs)
        for place, formal in enumerate(schema.inputs):
            if (given := named.pop(formal.name, None)) is not None:
                inputs += [None] * (place - len(inputs))
                if not isinstance(given, Value):
                    given = self.constant(given, "int64") if fixed else self.integers(given)
                inputs.append(given)
        need(not any(isinstance(given, Value) for given in named.values()))
        names = [next(self.names) for _ in range(outputs)]
        node = helper.make_node(kind, [x.name if x else "" for x in inputs], names, **named)
        self.operands[names[0]] = list(dict.fromkeys(filter(None, [*inputs, *reads])))
        values = self.evaluate(node, self.operands[names[0]], exact)
        self.nodes.append(node)
        return values[0] if outputs == 1 else values

    def move(self, kind, *inputs, **named):
        return self.op(kind, *inputs, exact=True, **named)

    def cast(self, x, dtype):
        return x if x.dtype == dtype else self.move("Cast", x, to=element_type(dtype))

    def evaluate(self, node, operands, exact):
        def run(arrays):
            return session.run(None, {x.name: a for x, a in zip(operands, arrays, strict=True)})

        # Short constants are settings, such as scales and exponents, and are never disturbed.
        settings = [x for x in operands if x.is_constant and x.arrays[0].size <= 8]
        operands = [x for x in operands if x not in settings]

        try:
            session = self.session(node, operands, settings)
            results = [run([x.arrays[i] for x in operands]) for i in range(RUNS)]
            need(all(a.size <= MOST_ELEMENTS and not np.isnan(a).any() for r in results for a in r))
            columns = zip(node.output, zip(*results, strict=True), strict=True)
            values = [Value(name, list(arrays)) for name, arrays in columns]
            need(all(a.ndim == v.rank <= 6 for v in values for a in v.arrays))
            if exact and all(x.is_exact for x in operands):
                return values
            for i in range(RUNS * self.disturbances):
                arrays = [x.disturbed_at(i) for x in operands]
                moved = run(arrays if exact else map(self.jitter, arrays))
                moved = moved if exact else [self.blur(a, node.op_type) for a in moved]
                need(mismatch(self.as_compared(moved), self.as_compared(results[i % RUNS])) is None)
                for value, array in zip(values, moved, strict=True):
                    if value.dtype.kind == "f":
                        value.disturbed = [*(value.disturbed or []), array]
            return values
        except REFUSALS as error:
            raise Rejected from error

    def jitter(self, array):
        """Moves each float by a few roundings of itself."""
        if array.dtype.kind != "f":
            return array
        shares = self.numbers.uniform(-1, 1, array.shape) * self.rounding_unit(array.dtype)
        # The lowest number is a mask, and the same for everyone.
        shares = np.where(array == np.finfo(array.dtype).min, 0, shares)
        with np.errstate(over="ignore"):
            return np.asarray(array * (1 + shares), array.dtype)

    def blur(self, array, kind):
        """Moves a result as another implementation of the operator would."""
        if array.dtype.kind != "f":
            return array
        peak = float(np.max(np.abs(array), where=np.isfinite(array), initial=0))
        need(peak < (1e4 if array.dtype == np.float16 else 1e15))
        # A float16 that overflows here would not in a whole model, which keeps it in float32.
        need(array.dtype != np.float16 or np.isfinite(array).all())
        floor = peak if kind in COMPOUND else float(kind in SATURATING)
        shares = self.numbers.uniform(-1, 1, array.shape) * self.rounding_unit(array.dtype)
        moved = self.jitter(array)
        if array.dtype == np.float16:
            # A jitter may round back, though the result itself was rounded.
            away = np.copysign(np.inf, shares).astype(np.float16)
            moved = np.where(array == 0, array, np.nextafter(array, away))
        return np.asarray(moved + floor * shares, array.dtype)

    def rounding_unit(self, dtype):
        return 4e-4 if self.is_short(dtype) else 2e-6

    def as_compared(self, arrays):
        """float16 has its own tolerance."""
        with np.errstate(over="ignore"):
            return [a.astype(np.float16) if self.is_short(a.dtype) else a for a in arrays]

    def session(self, node, operands, settings):
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        inputs = [
            x.declared([n if isinstance(n, int) else None for n in x.shape]) for x in operands
        ]
        constants = [numpy_helper.from_array(x.arrays[0], x.name) for x in settings]
        model = self.model([node], inputs, outputs, constants)
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = model.ir_version, {"": self.opset}
        if not any(attribute.HasField("g") for attribute in node.attribute):
            onnx.checker.check_node(node, context)
        return peer_session(model)

    def model(self, nodes, inputs, outputs, initializers=()):
        graph = helper.make_graph(nodes, "random", inputs, outputs, initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def attempt(self, step, *arguments):
        """The step's result, or None after undoing a rejected step."""
        lists = [self.nodes, self.inputs, self.initializers, self.results]
        lengths, shared = [len(items) for items in lists], dict(self.shared)
        try:
            return step(self, *arguments)
        except Rejected:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            self.shared = shared
            return None

    def operand(self, x, ranks, kinds="f", shape=None):
        """`x` if it is there and fits. The first step of a graph gets a new input instead."""
        if x is None:
            types = [self.float] * 6 + ["int32", "int64", "uint8", "int8", "bool"]
            dtype = self.choice([dtype for dtype in types if np.dtype(dtype).kind in kinds])
            x = self.tensor(
                shape or self.shape(self.choice(ranks)),
                dtype,
                constant=0.04,
                make=lambda shape, _: self.activations(shape, np.dtype(dtype)),
            )
        need(x.rank in ranks and x.dtype.kind in kinds)
        return x

    def partner(self, x, shape=None):
        """An earlier result like `x`, or a new tensor that broadcasts to it."""
        alike = [v for v in self.results if v.shape == x.shape and v.dtype == x.dtype]
        if shape is None and alike and self.chance():
            return self.choice(alike)
        return self.tensor(self.narrowed(shape or x.shape), x.dtype, constant=0.6)

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`, perhaps along other axes in each run."""
        if self.chance(0.3):
            return shape

        def narrow(length):
            if self.chance(0.2 * self.open_share):
                return length_of(self.choice([1, n]) for n in per_run(length))
            return self.choice([1, length])

        return [narrow(n) for n in shape[self.choice([0, self.randint(0, len(shape))]) :]]
