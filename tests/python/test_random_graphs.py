"""Random ONNX models give ONNX Runtime's results.

RELAY_SEEDS=FIRST-LAST chooses other seeds than the few that every change must pass.
"""

import copy
import math
import os

import numpy as np
import onnx
import pytest
from random_graphs import random_graph

import relay_vm
from tools.benchmarks.compare import mismatch

FIRST, LAST = map(int, os.environ.get("RELAY_SEEDS", "0-79").split("-"))


def settings(seed):
    """Pairs of the compiler's options and a number of threads."""
    yield {"opt_level": 3}, 1 + seed % 2
    yield {"opt_level": 0}, 1
    if seed % 5 == 0:
        yield {"opt_level": 3, "target": "x86-64"}, 1


def outline(model):
    """The model as text, with its larger initializers shown as inputs."""
    shown = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if math.prod(tensor.dims) > 12:
            shown.graph.initializer.remove(tensor)
            declared = onnx.helper.make_tensor_value_info(
                tensor.name, tensor.data_type, tensor.dims
            )
            shown.graph.input.append(declared)
    return onnx.printer.to_text(shown)


def departure(got, expected, movements):
    """Judges each float by its own size, and by how far rounding can move it."""
    for index, (a, b, movement) in enumerate(zip(got, expected, movements, strict=True)):
        if b.dtype.kind != "f":
            continue
        own, moves, least = (1e-2, 8, 1e-7) if b.dtype == np.float16 else (1e-3, 40, 1e-30)
        with np.errstate(all="ignore"):
            margin = own * abs(b) + moves * movement + least
            wrong = np.flatnonzero(abs(a.astype(np.float64) - b) > margin)
        if wrong.size:
            at = wrong[0]
            return f"output {index} at {at}: {a.flat[at]} is not {b.flat[at]} ± {margin.flat[at]}"
    return None


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_agrees_with_onnx_runtime(seed):
    graph = random_graph(seed)
    print(outline(graph.model))
    for options, threads in settings(seed):
        machine = relay_vm.VirtualMachine(relay_vm.compile(graph.model, **options), threads)
        for (inputs, expected), movements in zip(graph.runs, graph.movements, strict=True):
            got = machine.run(*inputs)
            got = list(got) if isinstance(got, tuple) else [got]
            problem = mismatch(got, expected) or departure(got, expected, movements)
            assert problem is None, f"{options}, shapes {[x.shape for x in inputs]}: {problem}"
