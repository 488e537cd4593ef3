"""Times a Python call on a one-element model, in Relay VM and in ONNX Runtime, by turns."""

import statistics
import sys
import timeit
from collections.abc import Callable

import numpy as np
import onnx

import relay_vm

from ..peers import import_onnxruntime

MODEL = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Add(x, x) }'
ROUNDS = 41
CALLS = 500


def main() -> int:
    model = onnx.parser.parse_model(MODEL).SerializeToString()
    peer = import_onnxruntime().InferenceSession(model)
    session = relay_vm.InferenceSession(model)
    vm = relay_vm.VirtualMachine(session.executable)
    x = np.array([1.5], np.float32)
    calls: dict[str, Callable[[], object]] = {
        "VirtualMachine.run(x)": lambda: vm.run(x),
        "VirtualMachine.run(x=x)": lambda: vm.run(x=x),
        "InferenceSession.run": lambda: session.run(None, {"x": x}),
        "ONNX Runtime": lambda: peer.run(None, {"x": x}),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if np.asarray(call()).item() != 3:
                sys.exit(f"{name} gives a wrong result")
            times[name].append(timeit.timeit(call, number=CALLS) / CALLS * 1e6)
    print("| Call | Median µs |\n| --- | ---: |")
    for name, rounds in times.items():
        print(f"| {name} | {statistics.median(rounds):.2f} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
