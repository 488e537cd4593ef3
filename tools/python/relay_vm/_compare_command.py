"""python -m relay_vm compare: the first node of an ONNX model that departs from ONNX Runtime."""

import argparse
import bisect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ._compile import CompileOptions, Compute, Weights, compile
from ._departure import departure, holds_nan
from ._machine import VirtualMachine
from ._runtime import Error
from ._tensors import Array, named_tensors, to_tensor
from ._types import Port


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Names the first node whose result departs from ONNX Runtime's."
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        help="[NAME=]FILE.npy or a literal; or FILE.npz, by name. May repeat",
    )
    parser.add_argument(
        "--against",
        metavar="OTHER.onnx",
        help="another version of the model, for ONNX Runtime to run",
    )
    parser.add_argument("--rtol", type=float, help="default 1e-3, and 1e-2 for 16-bit floats")
    parser.add_argument("-O", type=int, choices=range(4), default=3, help="as for relayc")
    parser.add_argument("--target", default="native", help="as for relayc")
    parser.add_argument("--weights", choices=get_args(Weights), default="float32")
    parser.add_argument("--compute", choices=get_args(Compute), default="float32")
    parser.set_defaults(run=run)


def read_value(source: str, port: Port) -> Array:
    try:
        if source.lower().endswith(".npy"):
            return to_tensor(np.load(source)).numpy()
        text = Path(source).read_bytes() if source.lower().endswith(".json") else source
        return to_tensor(json.loads(text), port.type.dtype).numpy()
    except (Error, OSError, ValueError, EOFError) as error:
        raise Error(f"input {port.name}: cannot read {source!r}: {error}") from None


def read_inputs(sources: Sequence[str], ports: Sequence[Port]) -> dict[str, Array]:
    """Named inputs come first, archives supply what those do not, and the rest go in order."""
    named: dict[str, Array] = {}
    archived: dict[str, Array] = {}
    positional = []
    for source in sources:
        if port := next((port for port in ports if source.startswith(port.name + "=")), None):
            named[port.name] = read_value(source.removeprefix(port.name + "="), port)
        elif source.lower().endswith((".npz", ".safetensors", ".params")):
            archived |= {name: tensor.numpy() for name, tensor in named_tensors(source)}
        else:
            positional.append(source)
    inputs = {port.name: archived[port.name] for port in ports if port.name in archived} | named
    left = [port for port in ports if port.name not in inputs]
    if len(left) != len(positional):
        wanted = ", ".join(port.name for port in ports)
        raise Error(f"the model's inputs are {wanted}; give each of them once, with -i")
    return inputs | {p.name: read_value(s, p) for s, p in zip(positional, left, strict=True)}


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        try:
            from ._peer import PeerModel
        except ImportError as error:
            raise Error(f"compare needs the packages onnx and onnxruntime: {error}") from None

        self.path = Path(options.model)
        self.rtol = options.rtol
        self.settings: CompileOptions = {
            "opt_level": options.O,
            "target": options.target,
            "weights": options.weights,
            "compute": options.compute,
        }
        plain = VirtualMachine(compile(self.path, **self.settings))
        self.inputs = read_inputs(options.input, plain.functions["main"].inputs)
        self.outputs = self.run(plain)
        self.model = PeerModel(options.model)
        self.other = PeerModel(options.against) if options.against else self.model
        self.expected = self.other.all_values(self.inputs)
        self.names = [name for name in self.model.makers if name in self.expected]

    def run(self, machine: VirtualMachine) -> dict[str, Any]:
        ports = machine.functions["main"].outputs
        result = machine.run(**self.inputs)
        return dict(
            zip((p.name for p in ports), result if len(ports) > 1 else [result], strict=True)
        )

    def run_with(self, names: list[str]) -> dict[str, Any]:
        settings: CompileOptions = {**self.settings, "outputs": names}
        return self.run(VirtualMachine(compile(self.path, **settings)))

    def departure(self, name: str, values: dict[str, Any]) -> str | None:
        return departure(values[name], self.expected[name], self.rtol)

    def report(self, name: str, finding: str) -> None:
        print(f"{self.model.describe(name)}\n  {finding}")
        for weight in self.model.weights_of(name):
            ours = self.model.weight(weight)
            if holds_nan(ours):
                print(f"  its weight {weight!r} holds a NaN")
            elif self.other is not self.model and not np.array_equal(
                ours, self.other.weight(weight)
            ):
                print(f"  its weight {weight!r} differs between the two files")

    def find_under_fusion(self, wrong_output: str) -> None:
        """Showing every value has hidden the fault, so each trial shows only one."""
        names = self.names[: self.names.index(wrong_output) + 1]
        findings: dict[str, str | None] = {}

        def departs(name: str) -> bool:
            findings[name] = self.departure(name, self.run_with([name]))
            return findings[name] is not None

        first = names[min(bisect.bisect(names, False, key=departs), len(names) - 1)]
        print("It departs only when optimised together with the nodes before it:")
        self.report(first, findings.get(first) or "")


def run(options: argparse.Namespace) -> int:
    comparison = Comparison(options)
    outputs = [name for name in comparison.names if name in comparison.outputs]
    wrong = [name for name in outputs if comparison.departure(name, comparison.outputs)]
    with_nan = [name for name in outputs if holds_nan(comparison.outputs[name])]
    if not outputs:
        raise Error("the two have no computed tensor among their outputs that could be compared")

    values = comparison.run_with(comparison.names)
    for name in comparison.names:
        if finding := comparison.departure(name, values):
            print("The first node that departs from ONNX Runtime:")
        elif with_nan and holds_nan(values[name]):
            print("The first node that makes a NaN, as it does in ONNX Runtime:")
            finding = f"{np.isnan(values[name]).sum()} of its {values[name].size} elements are NaN"
        else:
            continue
        comparison.report(name, finding)
        break
    else:
        if wrong:
            comparison.find_under_fusion(wrong[0])
        else:
            print(f"All {len(comparison.names)} values agree with ONNX Runtime.")
            return 0
    for name in wrong:
        print(f"The output {name!r} departs: {comparison.departure(name, comparison.outputs)}")
    if not wrong and not with_nan:
        print("The model's outputs agree all the same.")
    return 1 if wrong or with_nan else 0
