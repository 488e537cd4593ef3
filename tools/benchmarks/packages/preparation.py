"""The environment in which the packages run, and what they are given."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..command_line import ROOT
from ..models import catalogue, samples

REQUIREMENTS = ROOT / "tools/setup/requirements/packages.txt"
FOLDER = catalogue.CACHE / "packages"
PYTHON = FOLDER / "venv/bin/python"
# The environment lacks ONNX Runtime. Only the peer's runs have this folder on their path.
PEER = FOLDER / "onnxruntime"
INPUTS = FOLDER / "inputs"

MINILM_FILES = ["config", "special_tokens_map", "tokenizer", "tokenizer_config"]
FILES_TO_IDENTIFY = [
    "README.md",
    "CMakeLists.txt",
    "pyproject.toml",
    "docs/speed.svg",
    "runtime/object.h",
    "tools/setup.sh",
    "tools/benchmarks/report.py",
    "tests/compatibility/format_1/control.json",
]


def environment(*folders: Path) -> dict[str, str]:
    quiet = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    return {**os.environ, **quiet, "PYTHONPATH": os.pathsep.join(map(str, folders))}


def install() -> None:
    def pip(*arguments: object) -> None:
        command = [PYTHON, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
        subprocess.run(list(map(str, command)), check=True, env=environment())

    subprocess.run([sys.executable, "-m", "venv", FOLDER / "venv"], check=True)
    pip("install", "--no-compile", "--requirement", REQUIREMENTS)
    pip("uninstall", "--yes", "onnxruntime")
    pip(
        "install",
        "--upgrade",
        "--no-deps",
        "--target",
        PEER,
        "--constraint",
        REQUIREMENTS,
        "onnxruntime",
    )


def draw_page(path: Path) -> None:
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (960, 540), "white")
    words = samples.PROSE.split()
    for line in range(8):
        text = " ".join(words[7 * line : 7 * line + 7])
        ImageDraw.Draw(page).text((40, 30 + 60 * line), text, "black", ImageFont.load_default(32))
    page.save(path)


def make_inputs() -> None:
    (INPUTS / "files").mkdir(parents=True, exist_ok=True)
    (INPUTS / "minilm/onnx").mkdir(parents=True, exist_ok=True)
    (INPUTS / "prose.txt").write_text(samples.PROSE)
    draw_page(INPUTS / "page.png")
    for number, name in enumerate(FILES_TO_IDENTIFY):
        shutil.copyfile(ROOT / name, INPUTS / "files" / str(number))
    pause = np.zeros(samples.SAMPLE_RATE, np.float32)
    spoken = [samples.speech(sentence) for sentence in samples.PROSE.split(". ")[:4]]
    np.save(INPUTS / "speech.npy", np.concatenate([x for one in spoken for x in (pause, one)]))
    for name in [*(f"{stem}.json" for stem in MINILM_FILES), "onnx/model.onnx"]:
        shutil.copyfile(samples.download(catalogue.MINILM, name), INPUTS / "minilm" / name)
    for suffix in ("", ".json"):
        voice = samples.download(catalogue.PIPER, catalogue.PIPER_VOICE + suffix)
        shutil.copyfile(voice, INPUTS / f"voice.onnx{suffix}")
    export = ["-m", "optimum.exporters.onnx", "--model", catalogue.GPT2]
    export += ["--task", "text-generation-with-past", str(INPUTS / "distilgpt2")]
    subprocess.run([PYTHON, *export], check=True, env=environment(PEER), stdout=sys.stderr)


def once(step: Callable[[], None], depends_on: Path) -> None:
    digest = hashlib.sha256(depends_on.read_bytes()).hexdigest()[:16]
    done = FOLDER / f"{step.__name__}.{digest}"
    if not done.exists():
        step()
        done.touch()


def prepare() -> None:
    once(install, REQUIREMENTS)
    once(make_inputs, Path(__file__))
