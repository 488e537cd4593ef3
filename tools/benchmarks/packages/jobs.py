"""A script that uses one package as its documentation shows, and knows nothing of Relay VM.

    python jobs.py JOB INPUT_FOLDER RESULT.npz SECONDS

A job imports its package, and gives a function that loads the model. That gives a function that does the work.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], list[Any]]
Start = Callable[[], Work]


def sentences(inputs: Path) -> list[str]:
    return (inputs / "prose.txt").read_text().split(". ")


def rapidocr(inputs: Path) -> Start:
    from rapidocr import RapidOCR

    def start() -> Work:
        engine = RapidOCR(params={"Global.log_level": "error"})

        def read() -> list[Any]:
            page = engine(inputs / "page.png")
            return [page.txts, page.boxes, np.array(page.scores, np.float32)]

        return read

    return start


def magika(inputs: Path) -> Start:
    from magika import Magika

    def start() -> Work:
        engine = Magika()

        def identify() -> list[Any]:
            found = engine.identify_paths(sorted((inputs / "files").iterdir()))
            return [
                [str(f.output.label) for f in found],
                np.array([f.score for f in found], np.float32),
            ]

        return identify

    return start


def fastembed(inputs: Path) -> Start:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    source = ModelSource(hf="Xenova/all-MiniLM-L6-v2")
    TextEmbedding.add_custom_model("minilm", PoolingType.MEAN, True, source, 384)

    def start() -> Work:
        engine = TextEmbedding("minilm", specific_model_path=str(inputs / "minilm"))
        return lambda: [np.array(list(engine.embed(sentences(inputs))), np.float32)]

    return start


def optimum_encoder(inputs: Path) -> Start:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(inputs / "minilm")
    tokens = tokenizer(sentences(inputs), padding=True, return_tensors="pt")

    def start() -> Work:
        model = ORTModelForFeatureExtraction.from_pretrained(inputs / "minilm", subfolder="onnx")
        return lambda: [model(**tokens).last_hidden_state.numpy()]

    return start


def optimum_decoder(inputs: Path) -> Start:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(inputs / "distilgpt2")
    tokens = tokenizer(sentences(inputs)[1], return_tensors="pt")

    def start() -> Work:
        model = ORTModelForCausalLM.from_pretrained(inputs / "distilgpt2")
        return lambda: [model.generate(**tokens, max_new_tokens=24, do_sample=False).numpy()]

    return start


def faster_whisper_vad(inputs: Path) -> Start:
    from faster_whisper import vad

    sound = np.load(inputs / "speech.npy")
    options = vad.VadOptions(min_silence_duration_ms=300)

    def start() -> Work:
        vad.get_vad_model()
        return lambda: [[(s["start"], s["end"]) for s in vad.get_speech_timestamps(sound, options)]]

    return start


def silero_vad(inputs: Path) -> Start:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    sound = torch.from_numpy(np.load(inputs / "speech.npy"))

    def start() -> Work:
        model = load_silero_vad(onnx=True)
        return lambda: [[(s["start"], s["end"]) for s in get_speech_timestamps(sound, model)]]

    return start


def piper(inputs: Path) -> Start:
    from piper import PiperVoice, SynthesisConfig

    # Without noise the sound is repeatable.
    settings = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)

    def start() -> Work:
        voice = PiperVoice.load(inputs / "voice.onnx")
        text = sentences(inputs)[1]
        return lambda: [chunk.audio_float_array for chunk in voice.synthesize(text, settings)]

    return start


JOBS = {
    job.__name__: job
    for job in [
        rapidocr,
        magika,
        fastembed,
        optimum_encoder,
        optimum_decoder,
        faster_whisper_vad,
        silero_vad,
        piper,
    ]
}


def main(job: str, inputs: str, result: str, seconds: str) -> None:
    start = JOBS[job](Path(inputs))
    gc.collect()  # After large imports a full collection is due, and takes longer than many a start.
    began = time.perf_counter()
    work = start()
    answers = work()
    first_answer = time.perf_counter() - began
    times: list[float] = []
    while sum(times) < float(seconds) or not times:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    np.savez(result, [first_answer, statistics.median(times)], *answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
