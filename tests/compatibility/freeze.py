"""Freezes models in today's format: python -m tests.compatibility.freeze SOURCE...

Beside each source go its executable, and the interpreter's answer to each `// call` line in it.
An ONNX model has those lines in its doc string.
"""

import json
import re
import sys
from pathlib import Path

import onnx

from tools.benchmarks.command_line import RELAYC, CommandError, call

BASELINES = "x86-64,aarch64"


def call_flags(function, inputs):
    return ["--function", function, *(f"--input={json.dumps(value)}" for value in inputs)]


def record(source, function, inputs):
    entry = {"function": function, "inputs": inputs}
    try:
        text = call(
            RELAYC, source, "--interpret", *call_flags(function, inputs), "-o", "/dev/stdout"
        )
    except CommandError as error:
        return entry | {"error": re.search("error: (.*)", error.stderr)[1]}
    return entry | {"result": json.loads(text)}


def freeze(source):
    call(RELAYC, source, "--target", BASELINES, "-o", source.with_suffix(".rvm"))
    text = onnx.load(source).doc_string if source.suffix == ".onnx" else source.read_text()
    calls = re.findall(r"^// call (\w+) (.*)", text, re.MULTILINE)
    lines = [json.dumps(record(source, name, json.loads(inputs))) for name, inputs in calls]
    source.with_suffix(".json").write_text("[" + ",\n ".join(lines) + "]\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        freeze(Path(name))
