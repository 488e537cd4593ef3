"""Starts one engine on one model, as a program would, and prints what that cost as JSON.

python start_once.py MODULE MODEL INPUTS OUTPUTS THREADS

It imports as little as it can, so that each engine pays for all the modules that it needs.
"""

import importlib
import sys
import time

import numpy as np


def main() -> None:
    module, model, inputs, outputs, threads = sys.argv[1:]
    feeds = dict(np.load(inputs))
    start = time.perf_counter()
    engine = importlib.import_module(module)
    options = engine.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.log_severity_level = 3
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ready = time.perf_counter()
    results = session.run(None, feeds)
    answered = time.perf_counter()

    import json
    from pathlib import Path

    status = Path("/proc/self/status").read_text()
    report = {
        "ready_ms": (ready - start) * 1e3,
        "answered_ms": (answered - start) * 1e3,
        "peak_mb": int(status.partition("VmHWM:")[2].split()[0]) / 1024,
        "has_llvm": "LLVM" in Path("/proc/self/maps").read_text(),
    }
    np.savez(outputs, *results)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
