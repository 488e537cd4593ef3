"""Makes a folder of seeds for each fuzzer: seeds.py FILES_OF_THE_E2E_TESTS CORPUS"""

import hashlib
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

TESTS = Path(__file__).resolve().parents[1]
MAX_BYTES = 16 << 10
READERS = {
    ".relay": ["relay_text"],
    ".onnx": ["onnx"],
    ".params": ["params"],
    ".npy": ["tensor_file"],
    ".npz": ["tensor_file"],
    ".safetensors": ["tensor_file"],
    ".json": ["json_value", "pipeline_config", "tuning_records"],
    ".rvm": ["executable"],
}


def single_calls(text):
    """Each call of an OperatorProgram as a program of its own."""
    if match := re.fullmatch(r"def @main\((.*)\) \{ \(\n(.*)\) \}", text, re.DOTALL):
        parameters = dict(re.findall(r"(%x\d+): (Tensor\[.*?\])", match[1]))
        for call in match[2].split(",\n")[:-1]:
            used = dict.fromkeys(re.findall(r"%x\d+", call))
            yield f"def @main({', '.join(f'{x}: {parameters[x]}' for x in used)}) {{{call} }}"


def files_of_tests(folder):
    for path in itertools.chain(folder.rglob("*"), TESTS.rglob("*")):
        for reader in READERS.get(path.suffix.lower(), []) if path.is_file() else []:
            contents = path.read_bytes()
            calls = list(single_calls(contents.decode("latin-1"))) if reader == "relay_text" else []
            yield from ((reader, seed) for seed in [*map(str.encode, calls)] or [contents])
    for path in TESTS.glob("fuzz/*/*/*"):
        if path.parts[-3] in ("accepted", "refused"):
            yield path.parent.name, path.read_bytes()


def strings_of_unit_tests():
    for path in TESTS.rglob("*_test.cpp"):
        for raw, plain in re.findall(r'R"\((.*?)\)"|"(def @[^"\\]*)"', path.read_text(), re.DOTALL):
            text = (raw or plain).encode()
            for reader in READERS[".relay" if b"@" in text else ".json"]:
                yield reader, text


def attribute_value(name, attribute, rank):
    kind = onnx.defs.OpSchema.AttrType
    if attribute.default_value.name:
        return helper.get_attribute_value(attribute.default_value)
    axes = max(rank - 2, 1) * (2 if name == "pads" else 1)
    values = {kind.INT: 1, kind.INTS: [1] * axes, kind.FLOAT: 1.0, kind.FLOATS: [1.0] * axes}
    return values.get(attribute.type)


def one_node_model(schema, rank, everything):
    """A guess at a call of the operator. The fuzzer keeps the guesses that reach new code."""
    inputs, constants = [], []
    optional = onnx.defs.OpSchema.FormalParameterOption.Optional
    given = [each for each in schema.inputs if everything or each.option != optional]
    for index, each in enumerate(given):
        kind = next(
            (k for k in ("float", "int64", "uint8", "bool") if f"tensor({k})" in each.types), ""
        )
        if kind == "int64":
            constants.append(numpy_helper.from_array(np.ones(rank, np.int64), f"x{index}"))
        else:
            element = getattr(onnx.TensorProto, kind.upper() or "FLOAT")
            shape = ["n"] + [2] * (rank - 1) if index == 0 else [2] * (rank if index == 1 else 1)
            inputs.append(helper.make_tensor_value_info(f"x{index}", element, shape))
    attributes = {
        name: attribute_value(name, attribute, rank)
        for name, attribute in schema.attributes.items()
        if everything or attribute.required
    }
    outputs = [
        f"y{i}" for i in range(len(schema.outputs) if everything else max(schema.min_output, 1))
    ]
    node = helper.make_node(
        schema.name, [f"x{i}" for i in range(len(given))], outputs, **attributes
    )
    graph = helper.make_graph(
        [node], "g", inputs, map(helper.make_empty_tensor_value_info, outputs), constants
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", schema.since_version)], ir_version=8
    )


def one_node_models():
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.since_version >= 7:
            for rank, everything in itertools.product((1, 2, 3, 4), (False, True)):
                yield "onnx", one_node_model(schema, rank, everything).SerializeToString()


def main(folder, corpus):
    for reader, seed in itertools.chain(
        files_of_tests(folder), strings_of_unit_tests(), one_node_models()
    ):
        if len(seed) <= MAX_BYTES:
            (corpus / reader).mkdir(parents=True, exist_ok=True)
            (corpus / reader / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
