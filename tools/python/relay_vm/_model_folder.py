"""What a language model's folder says, as ONNX Runtime GenAI's builder or Optimum writes it."""

import json
import os
from pathlib import Path
from typing import Any

from ._runtime import Error
from ._tensors import StrPath

# Optimum's names, the likeliest first.
MODEL_FILES = ["model.onnx", "decoder_model_merged.onnx", "decoder_with_past_model.onnx"]
CONTEXT_KEYS = ["max_position_embeddings", "n_positions"]


class ModelFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(os.fsdecode(path))
        if not self.path.is_dir():
            raise Error(f"{self.path} is not a folder")
        self._builder = self.settings("genai_config.json").get("model", {})
        self._config = self.settings("config.json")

    def settings(self, name: str) -> dict[str, Any]:
        """A JSON file's object, which is empty if the file is missing."""
        file = self.path / name
        try:
            settings = json.loads(file.read_bytes()) if file.exists() else {}
        except (OSError, ValueError) as error:
            raise Error(f"cannot read {file}: {error}") from None
        if not isinstance(settings, dict):
            raise Error(f"{file} must hold a JSON object")
        return settings

    def model(self) -> Path:
        named = self._builder.get("decoder", {}).get("filename")
        names = [named] if named else MODEL_FILES
        for file in (folder / name for folder in (self.path, self.path / "onnx") for name in names):
            if file.is_file():
                return file
        raise Error(f"{self.path} holds no {' or '.join(names)}")

    def context_length(self) -> int | None:
        lengths = [self._builder.get("context_length"), *map(self._config.get, CONTEXT_KEYS)]
        return next((length for length in lengths if isinstance(length, int)), None)

    def vocabulary_size(self) -> int | None:
        size = self._builder.get("vocab_size") or self._config.get("vocab_size")
        return size if isinstance(size, int) else None

    def stop_tokens(self) -> frozenset[int]:
        sources = [self._builder, self.settings("generation_config.json"), self._config]
        found: Any = next(
            (s["eos_token_id"] for s in sources if s.get("eos_token_id") is not None), []
        )
        return frozenset(found if isinstance(found, list) else [found])
