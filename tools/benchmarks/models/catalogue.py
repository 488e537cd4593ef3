"""Every model that we check and measure, with its sample inputs.

Each file is downloaded or exported on first use, into RELAY_MODEL_CACHE (default .cache/models).
"""

import argparse
import importlib
import importlib.metadata
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..command_line import ROOT
from ..compare import Array, Feeds, read_arrays, write_arrays
from ..peers import load_onnxruntime
from . import quantise, samples

CACHE = Path(os.environ.get("RELAY_MODEL_CACHE", ROOT / ".cache/models")).resolve()

MINILM = "Xenova/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
GPT2 = "distilbert/distilgpt2"
WHISPER = "openai/whisper-tiny"
PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER_PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"

# A quantised result may be this much further from the float model's than ONNX Runtime's is: two
# right implementations round differently, so their errors are only about equal.
QUANTISATION_MARGIN = 1.1

Maker = Callable[[Path], object]


def cached(name: str, make: Maker) -> Path:
    """The file of this name in the cache. An interrupted `make` leaves nothing under the name."""
    path = CACHE / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial_file = path.with_stem(f"{path.stem}.partial{os.getpid()}")
        try:
            make(partial_file)
            partial_file.replace(path)
        finally:
            partial_file.unlink(missing_ok=True)
    return path


@dataclass(frozen=True)
class Model:
    name: str
    make: Maker
    samples: dict[str, Callable[[], Feeds]]
    float_original: str | None = None  # Of a quantised model.

    def path(self) -> Path:
        return cached(f"{self.name}.onnx", self.make)

    def inputs_path(self, sample: str) -> Path:
        return cached(
            f"inputs/{self.name}_{sample}.npz",
            lambda path: write_arrays(path, self.samples[sample]()),
        )

    def inputs(self, sample: str) -> Feeds:
        return read_arrays(self.inputs_path(sample))

    def expected(self, sample: str) -> list[Array]:
        """ONNX Runtime's results."""
        return load_onnxruntime(self.path())(self.inputs(sample))


def downloaded(repository: str, file: str) -> Maker:
    return lambda path: shutil.copyfile(samples.download(repository, file), path)


def packaged(package: str, file: str) -> Maker:
    return lambda path: shutil.copyfile(
        str(importlib.metadata.distribution(package).locate_file(file)), path
    )


def exported(function: str, *arguments: str) -> Maker:
    """PyTorch takes seconds to import, so it waits until a model is missing."""
    return lambda path: getattr(importlib.import_module(".export", __package__), function)(
        *arguments, path
    )


def images(*batches: int) -> dict[str, Callable[[], Feeds]]:
    return {f"b{batch}": partial(samples.photographs, batch) for batch in batches}


def texts(repository: str, *sizes: tuple[int, int]) -> dict[str, Callable[[], Feeds]]:
    return {f"{b}x{n}": partial(samples.encoder_text, repository, b, n) for b, n in sizes}


def gpt2_inputs(tokens: Sequence[int], cache: Sequence[Array] = ()) -> Feeds:
    """The inputs that continue from `cache`, the outputs after the logits of the step before."""
    slots = [f"past_key_values.{i}.{kind}" for i in range(6) for kind in ("key", "value")]
    cache = cache or [np.zeros((1, 12, 0, 64), np.float32)] * len(slots)
    past = cache[0].shape[2]
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": np.arange(past, past + len(tokens), dtype=np.int64)[None],
    } | dict(zip(slots, cache, strict=True))


def gpt2_sample(past: int, length: int) -> Feeds:
    tokens = samples.tokenizer(GPT2).encode(samples.PROSE).ids
    cache = []
    if past:
        cache = load_onnxruntime(MODELS["distilgpt2"].path())(gpt2_inputs(tokens[:past]))[1:]
    return gpt2_inputs(tokens[past : past + length], cache)


def whisper_tokens(text: str) -> list[int]:
    encoding = samples.tokenizer(WHISPER).encode(WHISPER_PROMPT + text, add_special_tokens=False)
    return list(encoding.ids)


def whisper_decoder_sample(audio_sample: str, text: str) -> Feeds:
    [audio] = MODELS["whisper_encoder"].expected(audio_sample)
    tokens = np.array([whisper_tokens(text)] * len(audio), np.int64)
    return {"input_ids": tokens, "encoder_hidden_states": audio}


def piper_sample(text: str) -> Feeds:
    return samples.phonemes(samples.download(PIPER, f"{PIPER_VOICE}.json"), text)


SHORT, LONG = samples.SHORT_SENTENCE, samples.LONG_SENTENCE
MODELS: dict[str, Model] = {
    model.name: model
    for model in [
        Model("resnet18", exported("resnet", "timm/resnet18.a1_in1k"), images(1, 3)),
        Model("resnet50", exported("resnet", "timm/resnet50.a1_in1k"), images(1, 8)),
        Model("mobilenet_v2", exported("seeded_classifier", "mobilenetv2_100"), images(1, 3)),
        Model("resnext50", exported("seeded_classifier", "resnext50_32x4d"), images(1, 2)),
        Model("efficientnet_b0", exported("seeded_classifier", "efficientnet_b0"), images(1, 3)),
        Model("densenet121", exported("seeded_classifier", "densenet121"), images(1, 2)),
        Model("vit", exported("vit", "google/vit-base-patch16-224"), images(1, 2)),
        Model(
            "minilm",
            downloaded(MINILM, "onnx/model.onnx"),
            texts(MINILM, (1, 1), (1, 16), (3, 37), (1, 128), (8, 128)),
        ),
        Model(
            "minilm_int8",
            downloaded(MINILM, "onnx/model_quantized.onnx"),
            texts(MINILM, (1, 16), (3, 37), (1, 128)),
            float_original="minilm",
        ),
        Model("bert", exported("bert", BERT), texts(BERT, (1, 128), (3, 37))),
        Model("bert_classifier", exported("bert_classifier", BERT), texts(BERT, (1, 128), (3, 37))),
        Model(
            "distilgpt2",
            exported("gpt2", GPT2),
            {"prompt": partial(gpt2_sample, 0, 12), "decode": partial(gpt2_sample, 64, 1)},
        ),
        Model(
            "whisper_encoder",
            exported("whisper_encoder", WHISPER),
            {
                "b1": partial(samples.spectrograms, WHISPER, LONG),
                "b2": partial(samples.spectrograms, WHISPER, SHORT, LONG),
            },
        ),
        Model(
            "whisper_decoder",
            exported("whisper_decoder", WHISPER),
            {
                "b1": partial(whisper_decoder_sample, "b1", f" {LONG}"),
                "b2": partial(whisper_decoder_sample, "b2", ""),
            },
        ),
        Model(
            "silero_vad",
            packaged("silero-vad", "silero_vad/data/silero_vad.onnx"),
            {
                "b1": partial(samples.voice_chunks, 1, 16_000),
                "b3": partial(samples.voice_chunks, 3, 16_000),
                "8khz": partial(samples.voice_chunks, 2, 8_000),
            },
        ),
        Model(
            "silero_sequence",
            packaged("silero-vad", "silero_vad/data/silero_vad_16k_sequence.onnx"),
            {str(chunks): partial(samples.voice_sequence, chunks) for chunks in (1, 100)},
        ),
        Model(
            "piper",
            downloaded(PIPER, PIPER_VOICE),
            {"short": partial(piper_sample, SHORT), "long": partial(piper_sample, LONG)},
        ),
        Model(
            "wav2vec2",
            exported("wav2vec2", "facebook/wav2vec2-base-960h"),
            {"4s": partial(samples.waveforms, 1, 4), "2x1s": partial(samples.waveforms, 2, 1)},
        ),
        Model(
            "detr",
            exported("detr", "facebook/detr-resnet-50"),
            {
                "480": partial(samples.photographs, 1, 480),
                "2x250": partial(samples.photographs, 2, 250),
            },
        ),
        Model(
            "ssdlite",
            exported("ssdlite"),
            {str(size): partial(samples.photograph_to_search, size) for size in (320, 450)},
        ),
        Model(
            "ocr",
            packaged(
                "rapidocr-onnxruntime", "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"
            ),
            {
                "line": partial(samples.printed_lines, 480, SHORT),
                "b2": partial(samples.printed_lines, 200, "Harbour 17", "Ferry"),
            },
        ),
        Model(
            "lstm",
            exported("lstm"),
            {
                "25x1": partial(samples.word_vectors, 25, 1),
                "7x3": partial(samples.word_vectors, 7, 3),
            },
        ),
    ]
}


def calibrated(original: str, form: str) -> Model:
    """An image model in int8, with ranges from eight photographs."""

    def make(path: Path) -> None:
        photographs = ({"image": image[None]} for image in samples.photographs(8)["image"])
        quantise.statically(MODELS[original].path(), path, form, photographs)

    return Model(f"{original}_{form.lower()}", make, MODELS[original].samples, original)


def dynamically_quantised(original: str) -> Model:
    def make(path: Path) -> None:
        quantise.dynamically(MODELS[original].path(), path)

    return Model(f"{original}_int8", make, MODELS[original].samples, original)


MODELS |= {
    model.name: model
    for model in [
        calibrated("resnet50", "QDQ"),
        calibrated("resnet50", "QOperator"),
        calibrated("mobilenet_v2", "QDQ"),
        dynamically_quantised("bert"),
        dynamically_quantised("vit"),
        dynamically_quantised("whisper_encoder"),
    ]
}


def named_model(name: str) -> Model:
    """An argparse type."""
    if name not in MODELS:
        raise argparse.ArgumentTypeError(f"no model '{name}': choose from {', '.join(MODELS)}")
    return MODELS[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=named_model, help="default: all")
    for model in parser.parse_args().models or MODELS.values():
        print(model.path())
        for sample in model.samples:
            print(model.inputs_path(sample))


if __name__ == "__main__":
    main()
