"""Compares a model with ONNX Runtime."""

import numpy as np
import onnxruntime
from harness import assert_matches
from onnx import helper

onnxruntime.disable_telemetry_events()


def noise(*shape):
    """Floats that depend only on the shape."""
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(np.float32)


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def node_results(operator, inputs, count, **attributes):
    """The first `count` outputs of one node of opset 19. An input may be None."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    given = {name: np.array(array) for name, array in zip(names, inputs, strict=True) if name}
    outputs = [f"y{i}" for i in range(count)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    return session_of(model).run(None, given)


def assert_agrees(function, model, *calls):
    """`function` gives ONNX Runtime's results for each list of inputs."""
    __tracebackhide__ = True
    session = session_of(model)
    names = [value.name for value in session.get_inputs()]
    for call in calls:
        inputs = [np.asarray(value) for value in call]
        assert_matches(function(*inputs), session.run(None, dict(zip(names, inputs, strict=True))))
