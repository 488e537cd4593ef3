"""The engines that we are compared with, each at its best settings and without telemetry.

Each is imported on first use, so that a process holds only the engine that it measures.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .compare import Array, Feeds

Runner = Callable[[Feeds], list[Array]]


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    return onnxruntime


def import_openvino() -> Any:
    # The model converter reports its import over the network. OpenVINO runs without either module.
    modules: dict[str, Any] = sys.modules
    modules["openvino.tools.ovc"] = modules["openvino_telemetry"] = None
    import openvino

    return openvino


def load_onnxruntime(model: Path, threads: int = 1) -> Runner:
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def load_openvino(model: Path, threads: int = 1, is_float32: bool = True) -> Runner:
    """Unless it is held to float32, OpenVINO computes in bfloat16 where the CPU can."""
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if is_float32:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = import_openvino().Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())
