"""Compares a model with ONNX Runtime."""

import numpy as np
import onnxruntime
from harness import assert_matches

onnxruntime.disable_telemetry_events()


def noise(*shape):
    """Floats that depend only on the shape."""
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(np.float32)


def assert_agrees(function, model, *calls):
    """`function` gives ONNX Runtime's results for each list of inputs."""
    __tracebackhide__ = True
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    for call in calls:
        inputs = [np.asarray(value) for value in call]
        assert_matches(function(*inputs), session.run(None, dict(zip(names, inputs, strict=True))))
