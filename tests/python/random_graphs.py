"""Valid ONNX models from seeds, with inputs for several runs and ONNX Runtime's results."""

import contextlib
import copy
from dataclasses import dataclass

import numpy as np
import onnx
from graph_writer import REFUSALS, RUNS, GraphWriter, Value, need, peer_session
from onnx import helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from random_images import IMAGE_STEPS
from random_layers import ANY_RANK, LAYERS, SOME_AXES
from random_moves import ANY_KIND, MOVES
from random_rarities import RARITIES


@dataclass
class RandomGraph:
    model: onnx.ModelProto
    # The inputs and the expected outputs of each run.
    runs: list
    # For each run and output, how far rounding can move each element.
    movements: list


def extend(g, x, fits=lambda _: True):
    """Adds some step that reads `x`, and gives one of its results."""

    def checked(g, step):
        made = step(g, x)
        made = made if isinstance(made, list) else [made]
        result = g.choice(made)
        need(result is not x and fits(result))
        g.results += made
        return result

    for tries in range(40):
        if result := g.attempt(checked, g.choice(g.favourites if tries < 10 else STEPS)):
            return result
    return x


def subgraph(g, inputs, write):
    """The graph whose outputs write() gives, and the outer values that it reads."""
    need(g.depth < 2)
    nodes, results = len(g.nodes), len(g.results)
    g.depth += 1
    try:
        outputs = [g.move("Identity", value) for value in write()]
    finally:
        g.depth -= 1
    body = g.nodes[nodes:]
    del g.nodes[nodes:], g.results[results:]
    declared = [[value.declared() for value in values] for values in (inputs, outputs)]
    inside = {name for node in body for name in node.output} | {value.name for value in inputs}
    reads = [value for node in body for value in g.operands[node.output[0]]]
    return helper.make_graph(body, "body", *declared), [v for v in reads if v.name not in inside]


def branch(g, x):
    x = g.operand(x, ANY_RANK, ANY_KIND)

    def write():
        return [extend(g, x, lambda y: y.rank == x.rank and y.dtype == x.dtype)]

    if g.chance():
        condition = g.tensor([], bool, constant=0.2)
    else:
        condition = g.move("Less", g.move("Size", x), g.constant(x.arrays[0].size, "int64"))
    (then, reads), (otherwise, more) = subgraph(g, [], write), subgraph(g, [], write)
    return g.op("If", condition, then_branch=then, else_branch=otherwise, reads=reads + more)


def loop(g, x):
    """The state keeps its shape and is stacked, or grows as a cache does."""
    x = g.operand(x, SOME_AXES)
    trip = Value(next(g.names), [np.array(0)] * RUNS)
    going = Value(next(g.names), [np.array(True)] * RUNS)
    # After the first trip the state has been rounded.
    state = Value(next(g.names), x.arrays, x.disturbed or x.arrays)
    grows = g.chance(0.3)

    def write():
        y = extend(g, x if grows else state, lambda y: y.shape == x.shape and y.dtype == x.dtype)
        y = g.op("Tanh", g.op("Add", y, g.cast(trip, x.dtype)))
        more = g.move("Less", trip, g.integers(2)) if g.chance(0.3) else going
        return [more, g.move("Concat", state, y, axis=g.axis(x)) if grows else y, y]

    body, reads = subgraph(g, [trip, going, state], write)
    trips = g.tensor([], "int64", constant=0.5, make=lambda *_: g.randint(1, 4))
    return g.op("Loop", trips, g.constant(True), x, body=body, reads=reads, outputs=2)


def scan(g, x):
    x = g.operand(x, [2, 3, 4])
    need(all(a.size for a in x.arrays))
    axis = g.axis(x)
    row = Value(next(g.names), *([a.take(0, axis) for a in x.arrays] for _ in range(2)))
    start = g.tensor(row.shape, x.dtype, constant=0.5)
    state = Value(next(g.names), start.arrays, start.arrays)

    def write():
        y = extend(g, row, lambda y: y.shape == row.shape and y.dtype == x.dtype)
        return [g.op("Tanh", g.op("Add", y, state)), y]

    body, reads = subgraph(g, [state, row], write)
    named = g.some(
        scan_input_directions=[1], scan_output_directions=[1], scan_output_axes=[g.axis(x)]
    )
    named |= {"num_scan_inputs": 1, "scan_input_axes": [axis]}
    return g.op("Scan", start, x, body=body, reads=reads, outputs=2, **named)


STEPS = [*LAYERS, *IMAGE_STEPS, *MOVES, *RARITIES, branch, branch, loop, loop, scan]


def whole_runs(model, feeds):
    """ONNX Runtime rounds to float16 less often in a whole model than node by node."""
    session = peer_session(model)
    names = [value.name for value in model.graph.input]
    return [(arrays, session.run(None, dict(zip(names, arrays, strict=True)))) for arrays in feeds]


def random_graph(seed):
    g = GraphWriter(seed)
    # A graph made of few kinds of step is likelier to hold the patterns that passes look for.
    g.favourites = g.sample(STEPS, g.choice([3, 5, 8, len(STEPS)]))
    x = None
    for _ in range(g.choice([1, 2, 2, 3, 3, 4, 5, 6, 8])):
        x = extend(g, g.choice(g.results) if g.results and g.chance(0.2) else x)
    read = {value.name for node in g.nodes for value in g.operands[node.output[0]]}
    outputs = [
        v for v in dict.fromkeys(g.results) if v is x or g.chance(0.1 if v.name in read else 0.8)
    ]
    read |= {value.name for value in outputs}
    inputs = [(value, declared) for value, declared in g.inputs if value.name in read]
    model = g.model(
        g.nodes,
        [declared for _, declared in inputs],
        [value.declared() for value in outputs],
        [tensor for tensor in g.initializers if tensor.name in read],
    )
    feeds = [[value.arrays[i] for value, _ in inputs] for i in range(RUNS)]
    movements = [[value.movement(i) for value in outputs] for i in range(RUNS)]
    if g.is_halved:
        with contextlib.suppress(*REFUSALS):
            halved = convert_float_to_float16(copy.deepcopy(model))
            return RandomGraph(halved, whole_runs(halved, map(g.as_compared, feeds)), movements)
    if g.float == np.float16:
        return RandomGraph(model, whole_runs(model, feeds), movements)
    expected = [[value.arrays[i] for value in outputs] for i in range(RUNS)]
    return RandomGraph(model, list(zip(feeds, expected, strict=True)), movements)
