"""What the end-to-end tests share. A model is Relay text, an onnx.ModelProto or a path."""

import itertools
from pathlib import Path

import numpy as np
import onnx

from tools.benchmarks import command_line
from tools.benchmarks.command_line import RELAY_VM, RELAYC, ROOT, CommandError
from tools.benchmarks.compare import mismatch

__all__ = ["ENGINES", "ROOT", "Relay", "assert_matches", "f32", "i32", "i64", "onnx_model"]

ENGINES = ["-O0", "-O3", "interpreter"]


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def onnx_model(graph, opset=17):
    """A model from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')


def assert_matches(got, expected):
    """Two lists of arrays agree in number, shape, element type and, within tolerance, value."""
    __tracebackhide__ = True
    problem = mismatch(got, [np.asarray(array) for array in expected])
    assert problem is None, problem


class Relay:
    """The two programs, working in a test's own folder. A failure raises CommandError."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def save(self, model):
        if isinstance(model, Path):
            return model
        stem = self.folder / f"model{next(self.numbers)}"
        if isinstance(model, str):
            stem.with_suffix(".relay").write_text(model)
            return stem.with_suffix(".relay")
        onnx.save(model, stem.with_suffix(".onnx"))
        return stem.with_suffix(".onnx")

    def relayc(self, *arguments):
        """What relayc prints."""
        return command_line.call(RELAYC, *arguments, cwd=self.folder)

    def vm(self, *arguments):
        """What relay-vm prints."""
        return command_line.call(RELAY_VM, *arguments, cwd=self.folder)

    def compile(self, model, *flags):
        """The path of the model's executable."""
        executable = self.folder / f"compiled{next(self.numbers)}.rvm"
        self.relayc(self.save(model), "-o", executable, *flags)
        return executable

    def run(self, executable, inputs=(), *flags):
        """The result's tensors. Inputs are a list, or a dict by name."""
        return command_line.run(executable, inputs, *flags)

    def load(self, model, engine="-O3", *flags):
        """A function from arrays to the result's tensors. The model is compiled once."""
        if engine == "interpreter":
            source = self.save(model)
            return lambda *inputs: command_line.interpret(source, inputs, *flags)
        executable = self.compile(model, engine, *flags)
        return lambda *inputs: self.run(executable, inputs)

    def refusal(self, action, *arguments, status=1):
        """The message with which action(*arguments) must fail."""
        __tracebackhide__ = True
        try:
            action(*arguments)
        except CommandError as error:
            assert error.status == status, str(error)
            assert "error" in error.stderr and "internal error" not in error.stderr, str(error)
            return error.stderr
        raise AssertionError("the command succeeded")
