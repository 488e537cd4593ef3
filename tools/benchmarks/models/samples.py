"""Real inputs: prose, a photograph that ships with Matplotlib, and speech from espeak-ng."""

import json
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np

from ..command_line import call
from ..compare import Array, Feeds

PROSE = (
    "The harbour was quiet when the first boat came in. Its crew had been out since midnight, and "
    "the deck was stacked with crates of mackerel packed in ice. On the quay a woman in a yellow "
    "coat wrote down the weight of each crate, while gulls circled above the market roof. By seven "
    "the buyers had arrived from the city, and the auction began. Prices were higher than last "
    "week, because a storm had kept most of the fleet at home for three days. An old engineer, who "
    "had repaired nearly every motor in the bay, watched from the door of his workshop and said "
    "that the wind would turn again before evening. Nobody argued with him. The children walked to "
    "school along the sea wall, the baker opened her shutters, and the ferry sounded its horn twice "
    "as it left for the islands with the morning post."
)
SHORT_SENTENCE = "The weather is very nice today."
LONG_SENTENCE = "The children walked to school, and the baker opened her shop early in the morning."
SAMPLE_RATE = 16_000


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def tokenizer(repository: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(download(repository, "tokenizer.json")))


def encoder_text(repository: str, batch: int, length: int) -> Feeds:
    """Each row starts at another sentence, so the later rows of a long batch are padded."""
    encoder = tokenizer(repository)
    encoder.enable_truncation(max(length, 3))
    encoder.enable_padding(length=length)
    sentences = PROSE.split(". ")
    texts = [". ".join(sentences[i : i + 1] if i % 3 == 2 else sentences[i:]) for i in range(batch)]
    rows = encoder.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(row, field)[:length] for row in rows], np.int64)
        for name, field in fields.items()
    }


def photographs(batch: int, size: int = 224) -> Feeds:
    """Ever closer crops of one portrait, normalised as for ImageNet."""
    from matplotlib import cbook
    from PIL import Image

    photo = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    side = min(photo.size)
    boxes = [(16 * i, 8 * i, side - 16 * i, side - 24 * i) for i in range(batch)]
    pixels = np.stack([np.asarray(photo.resize((size, size), box=box)) for box in boxes]) / 255
    normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"image": np.ascontiguousarray(normalised.transpose(0, 3, 1, 2), np.float32)}


def photograph_to_search(size: int) -> Feeds:
    """One image without a batch axis, scaled to the range 0 to 1."""
    [image] = photographs(1, size)["image"]
    return {"image": (image - image.min()) / (image.max() - image.min())}


def printed_lines(width: int, *texts: str) -> Feeds:
    """Black text on white, 48 pixels high, scaled to the range -1 to 1."""
    from PIL import Image, ImageDraw, ImageFont

    lines = [Image.new("RGB", (width, 48), "white") for _ in texts]
    for line, text in zip(lines, texts, strict=True):
        ImageDraw.Draw(line).text((4, 4), text, "black", ImageFont.load_default(32))
    pixels = np.stack([np.asarray(line) for line in lines]).transpose(0, 3, 1, 2)
    return {"x": np.ascontiguousarray(pixels / 127.5 - 1, np.float32)}


def speech(text: str) -> Array:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        call("espeak-ng", "-v", "en-us", "-s", 140, "-w", file.name, text)
        with wave.open(file.name) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 32768
            step = sound.getframerate() / SAMPLE_RATE
    resampled = np.interp(np.arange(0, len(samples), step), np.arange(len(samples)), samples)
    return np.asarray(resampled, np.float32)


def spectrograms(repository: str, *texts: str) -> Feeds:
    from transformers import AutoFeatureExtractor

    extract = AutoFeatureExtractor.from_pretrained(repository)
    features = extract([speech(text) for text in texts], sampling_rate=SAMPLE_RATE).input_features
    return {"input_features": np.ascontiguousarray(features, np.float32)}


def waveforms(batch: int, seconds: float) -> Feeds:
    """Stretches of one recording, each with a mean of 0 and a deviation of 1."""
    sound, length = speech(LONG_SENTENCE), int(seconds * SAMPLE_RATE)
    rows = np.stack([sound[i * 4000 :][:length] for i in range(batch)])
    return {"sound": (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)}


def voice_chunks(batch: int, rate: int) -> Feeds:
    """Silero takes 32 ms of new sound after 4 ms of context, at 8 or 16 kHz."""
    sound = speech(LONG_SENTENCE)[SAMPLE_RATE // 4 :: SAMPLE_RATE // rate]
    width = rate * 36 // 1000
    return {
        "input": sound[: batch * width].reshape(batch, width).copy(),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate, np.int64),
    }


def voice_sequence(chunks: int) -> Feeds:
    """Consecutive chunks of one recording at 16 kHz."""
    windows = np.lib.stride_tricks.sliding_window_view(speech(LONG_SENTENCE), 64 + 512)
    state = np.zeros((1, 1, 128), np.float32)
    return {"input": windows[::512][:chunks].copy(), "h": state, "c": state}


def phonemes(voice_settings: Path, text: str) -> Feeds:
    """Piper's input, with both noise scales at zero so that the sound is repeatable."""
    table = json.loads(voice_settings.read_text("utf-8"))["phoneme_id_map"]
    spoken = " ".join(call("espeak-ng", "-v", "en-us", "-q", "--ipa", text).split())
    ids = [i for sign in f"^{spoken}" if sign in table for i in table[sign] + table["_"]]
    ids += table["$"]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def word_vectors(length: int, batch: int) -> Feeds:
    random = np.random.default_rng(0)
    return {"sequence": random.standard_normal((length, batch, 300), np.float32)}
