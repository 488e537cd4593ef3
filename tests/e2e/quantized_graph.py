"""Builds small quantised ONNX models."""

import numpy as np
from onnx import helper, numpy_helper


def random_levels(dtype, *shape, limit=None):
    """Integers over the type's whole range, or up to `limit` in size. The shape seeds them."""
    low, high = (-limit, limit) if limit else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.random.default_rng([1, *shape]).integers(low, high, shape, dtype, endpoint=True)


class Graph:
    """An operand is a value's name, None if it is left out, or an array, which becomes a constant."""

    def __init__(self):
        self.nodes, self.constants, self.parameters, self.inputs = [], [], [], []

    def input(self, array, unknown_sizes=False):
        name = f"x{len(self.inputs)}"
        shape = [None if unknown_sizes and axis != 1 else n for axis, n in enumerate(array.shape)]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.parameters.append(helper.make_tensor_value_info(name, element, shape))
        self.inputs.append(array)
        return name

    def constant(self, array, name=None):
        name = name or f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def node(self, operator, *operands, outputs=1, **attributes):
        names = [
            "" if each is None else each if isinstance(each, str) else self.constant(each)
            for each in operands
        ]
        results = [f"y{len(self.nodes)}_{i}" for i in range(outputs)]
        domain, _, operator = operator.rpartition(".")
        self.nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def microsoft(self, operator, *operands, **attributes):
        return self.node(f"com.microsoft.{operator}", *operands, **attributes)

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.parameters, results, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)
