"""What the benchmark runs: its rows, and the files that each needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from .command_line import ROOT
from .compare import Array, read_arrays, relative_error, write_arrays
from .models.catalogue import MODELS, QUANTISATION_MARGIN, cached
from .programs.make_inputs import all_inputs
from .programs.twins import TWINS, WEIGHTS, lstm_operator

OURS = "relay-vm"
ENGINE_TITLES = {
    OURS: "Relay VM",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "openvino-default": "OpenVINO's default",
    "python": "Python",
}
MODEL_KINDS = {
    "float32": "Float32 models",
    "quantised": "Quantised models",
    "bf16": "Float32 models with `--compute bf16`",
    "int8": "Float32 models with `--compute int8`, beside the others' quantised files",
}
# Rounding every operand to 8 bits of precision costs these models well under this.
BF16_TOLERANCE = 0.05
PROGRAMS = ROOT / "tools/benchmarks/programs"


@dataclass(frozen=True)
class Workload:
    files: dict[str, tuple[Path, Path]]  # By engine: the model and its inputs.
    expected: list[Array]
    relayc_flags: tuple[object, ...] = ()
    tolerance: float | None = None  # A relative error, in place of the rule for each value.


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    kind: str  # A key of MODEL_KINDS, or "program".
    engines: tuple[str, ...]
    prepare: Callable[[Path], Workload]  # Takes a scratch folder.


def expected_results(name: str, sample: str) -> list[Array]:
    def make(path: Path) -> None:
        np.savez(path, *MODELS[name].expected(sample))

    return list(read_arrays(cached(f"expected/{name}_{sample}.npz", make)).values())


def model_row(
    name: str, sample: str, title: str, peers: tuple[str, ...] = ("onnxruntime", "openvino")
) -> Row:
    model, engines = MODELS[name], (OURS, *peers)

    def prepare(_: Path) -> Workload:
        files = dict.fromkeys(engines, (model.path(), model.inputs_path(sample)))
        expected = expected_results(name, sample)
        if not model.float_original:
            return Workload(files, expected)
        exact = expected_results(model.float_original, sample)
        tolerance = QUANTISATION_MARGIN * relative_error(expected, exact)
        return Workload(files, exact, tolerance=tolerance)

    kind = "quantised" if model.float_original else "float32"
    return Row(f"{name}_{sample}", title, kind, engines, prepare)


def bf16_row(name: str, sample: str, title: str) -> Row:
    model, engines = MODELS[name], (OURS, "openvino-default")

    def prepare(_: Path) -> Workload:
        files = dict.fromkeys(engines, (model.path(), model.inputs_path(sample)))
        expected = expected_results(name, sample)
        return Workload(files, expected, ("--compute", "bf16"), BF16_TOLERANCE)

    return Row(f"compute_bf16_{name}", f"{title} in bf16", "bf16", engines, prepare)


def int8_row(name: str, sample: str, title: str) -> Row:
    """ONNX Runtime runs the file that its quantize_dynamic makes of the model."""
    theirs = model_row(f"{name}_int8", sample, title, ("onnxruntime",))

    def prepare(folder: Path) -> Workload:
        work = theirs.prepare(folder)
        files = work.files | {OURS: (MODELS[name].path(), MODELS[name].inputs_path(sample))}
        return replace(work, files=files, relayc_flags=("--compute", "int8"))

    return Row(f"compute_int8_{name}", f"{title} in int8", "int8", theirs.engines, prepare)


def prepare_program(name: str, folder: Path) -> Workload:
    arrays = all_inputs()[name]
    weights = {key: arrays[key] for key in WEIGHTS[name]}
    source, inputs = PROGRAMS / f"{name}.relay", folder / f"{name}.npz"
    write_arrays(inputs, {key: array for key, array in arrays.items() if key not in weights})
    files = {OURS: (source, inputs)}
    if name in TWINS:
        files["python"] = (source, folder / f"{name}.all.npz")
        write_arrays(files["python"][1], arrays)
    else:
        files["onnxruntime"] = (folder / f"{name}.onnx", inputs)
        onnx.save(lstm_operator(**weights), files["onnxruntime"][0])
    params = folder / f"{name}.params.npz"
    write_arrays(params, weights)
    expected = list(read_arrays(PROGRAMS / f"expected/{name}.npz").values())
    return Workload(files, expected, ("--params", params) if weights else ())


def program_row(name: str, title: str) -> Row:
    engines = (OURS, "python" if name in TWINS else "onnxruntime")
    return Row(f"program_{name}", title, "program", engines, partial(prepare_program, name))


ROWS = [
    model_row("resnet18", "b1", "ResNet-18"),
    model_row("resnet50", "b1", "ResNet-50"),
    model_row("resnet50", "b8", "ResNet-50, batch 8"),
    model_row("mobilenet_v2", "b1", "MobileNetV2"),
    model_row("resnext50", "b1", "ResNeXt-50"),
    model_row("efficientnet_b0", "b1", "EfficientNet-B0"),
    model_row("densenet121", "b1", "DenseNet-121"),
    model_row("minilm", "1x16", "MiniLM, 16 tokens"),
    model_row("minilm", "1x128", "MiniLM, 128 tokens"),
    model_row("minilm", "8x128", "MiniLM, 128 tokens, batch 8"),
    model_row("bert", "1x128", "BERT-base, 128 tokens"),
    model_row("bert_classifier", "1x128", "BERT-base classifier, 128 tokens"),
    model_row("vit", "b1", "ViT-base"),
    model_row("distilgpt2", "decode", "DistilGPT2, 1 token after 64"),
    model_row("whisper_encoder", "b1", "Whisper-tiny encoder"),
    model_row("silero_vad", "b1", "Silero VAD, 32 ms"),
    model_row("lstm", "25x1", "LSTM 300 to 512, 25 steps"),
    model_row("wav2vec2", "4s", "wav2vec2-base, 4 s"),
    model_row("detr", "480", "DETR, 480 x 480"),
    model_row("ssdlite", "320", "SSDLite"),
    model_row("ocr", "line", "PP-OCRv4 recogniser, one line"),
    model_row("minilm_int8", "1x128", "MiniLM int8, 128 tokens"),
    model_row("bert_int8", "1x128", "BERT-base int8, 128 tokens"),
    model_row("vit_int8", "b1", "ViT-base int8"),
    model_row("whisper_encoder_int8", "b1", "Whisper-tiny encoder int8"),
    model_row("resnet50_qdq", "b1", "ResNet-50 int8, QDQ"),
    model_row("resnet50_qoperator", "b1", "ResNet-50 int8, QOperator", ("onnxruntime",)),
    model_row("mobilenet_v2_qdq", "b1", "MobileNetV2 int8, QDQ"),
    bf16_row("resnet50", "b1", "ResNet-50"),
    bf16_row("minilm", "1x128", "MiniLM"),
    bf16_row("bert", "1x128", "BERT-base"),
    bf16_row("vit", "b1", "ViT-base"),
    bf16_row("whisper_encoder", "b1", "Whisper-tiny encoder"),
    int8_row("minilm", "1x128", "MiniLM"),
    int8_row("bert", "1x128", "BERT-base"),
    program_row("count", "`count`, beside CPython"),
    program_row("fib", "`fib`, beside CPython"),
    program_row("list_fold", "`list_fold`, beside NumPy"),
    program_row("decode", "`decode`, beside NumPy"),
    program_row("tree_lstm", "`tree_lstm`, beside NumPy"),
    program_row("lstm", "`lstm`, beside ONNX's operator"),
]
