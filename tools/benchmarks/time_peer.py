"""Times one other engine in a process of its own, and prints the keys of `relay-vm bench --json`."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from . import peers
from .compare import Array, read_arrays


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def timed_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def import_engine(engine: str) -> Callable[[Path, int], peers.Runner]:
    if engine == "onnxruntime":
        peers.import_onnxruntime()
        return peers.load_onnxruntime
    if engine.startswith("openvino"):
        peers.import_openvino()
        return partial(peers.load_openvino, is_float32=engine == "openvino")
    from .programs.twins import TWINS

    def load_twin(program: Path, _threads: int) -> peers.Runner:
        twin = TWINS[program.stem]
        return lambda feeds: [as_tensor(twin(**feeds))]

    return load_twin


def as_tensor(result: Array | int) -> Array:
    return np.array(result, np.int32) if isinstance(result, int) else result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["onnxruntime", "openvino", "openvino-default", "python"])
    for name in ("model", "inputs", "outputs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()

    # The engine is charged neither for the memory of Python and NumPy nor for its import's time.
    python_mb = memory_mb("VmRSS")
    feeds = read_arrays(options.inputs)
    load = import_engine(options.engine)
    start = time.monotonic()
    run = load(options.model, options.threads)
    loaded = time.monotonic()
    run(feeds)
    first_result = time.monotonic()

    run(feeds)
    times: list[float] = []
    end = time.monotonic() + options.seconds
    while len(times) < 3 or time.monotonic() < end:
        times.append(timed_ms(lambda: run(feeds)))
    report = {
        "median_ms": statistics.median(times),
        "load_ms": (loaded - start) * 1e3,
        "first_run_ms": (first_result - loaded) * 1e3,
        "peak_rss_mb": memory_mb("VmHWM") - python_mb,
        "first_result_clock": first_result,
    }
    np.savez(options.outputs, *run(feeds))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
