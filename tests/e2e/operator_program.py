"""Packs many calls of operators into one program, each beside its expected value."""

import numpy as np
from harness import assert_matches
from onnx import helper
from onnx.reference import ReferenceEvaluator


def onnx_reference(operator, *inputs, **attributes):
    """What ONNX's reference implementation, which is plain NumPy, computes. An input may be None."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    node = helper.make_node(operator, names, ["y"], **attributes)
    return ReferenceEvaluator(node).run(
        None, {n: a for n, a in zip(names, inputs, strict=True) if n}
    )[0]


class OperatorProgram:
    def __init__(self, load, unknown_sizes):
        self.load = load
        self.unknown_sizes = unknown_sizes
        self.generator = np.random.default_rng(0)
        self.parameters = []
        self.inputs = []
        self.calls = []

    def random(self, *shape, dtype=np.float32):
        if np.issubdtype(dtype, np.integer):
            return self.generator.integers(
                np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True
            )
        return self.generator.standard_normal(shape).astype(dtype)

    def input(self, array, fixed=False):
        """The name of a new parameter. Unless fixed, its sizes are `?` in some runs of the test."""
        sizes = ["?" if self.unknown_sizes and not fixed else str(size) for size in array.shape]
        name = f"%x{len(self.inputs)}"
        self.parameters.append(f"{name}: Tensor[({', '.join(sizes)}), {array.dtype}]")
        self.inputs.append(np.array(array, order="C"))
        return name

    def fixed(self, array):
        return self.input(array, fixed=True)

    def expect(self, call, *expected):
        self.calls.append((call, expected))

    def evaluate(self, *calls):
        body = "".join(f"  {call},\n" for call in calls)
        return self.load(f"def @main({', '.join(self.parameters)}) {{ (\n{body}) }}")(*self.inputs)

    def check(self):
        results = self.evaluate(*(call for call, _ in self.calls))
        problems = []
        for call, expected in self.calls:
            got, results = results[: len(expected)], results[len(expected) :]
            try:
                assert_matches(got, expected)
            except AssertionError as error:
                problems.append(f"{call}: {str(error).splitlines()[0]}")
        assert not problems, "\n".join(problems)
        assert not results
