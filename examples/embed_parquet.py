"""Adds an `embedding` column to a Parquet file with a `sentence` column, on Ray Data.

Needs `pip install "relay-vm[ray]" huggingface_hub tokenizers`. It starts a local Ray instance. On
a cluster, call `embed` after `ray.init`, with an executable whose `target` suits every worker.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import relay_vm
from relay_vm.ray import Predictor

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256


class Embedder:
    """Ray makes one in each worker."""

    def __init__(self, executable: relay_vm.Executable, tokenizer: Tokenizer) -> None:
        self.predict = Predictor(executable)
        self.tokenizer = tokenizer

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        encodings = self.tokenizer.encode_batch(batch["sentence"].tolist())
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        tokens = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = (self.predict(tokens)["last_hidden_state"] * mask[:, :, None]).sum(axis=1)
        embeddings = (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)
        return {**batch, "embedding": embeddings}


def load_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


@contextmanager
def local_ray(num_cpus: int | None = None) -> Iterator[None]:
    """A Ray instance that contacts no other machine."""
    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, Ray asks cloud metadata services where it runs, unless it
        # finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # Despite its name, the second keeps Ray to loopback. This process has read it already.
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        with (
            patch.dict(os.environ, settings),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        ):
            with patch.dict(os.environ, HOME=home):
                ray.init("local", num_cpus=num_cpus, include_dashboard=False)
            try:
                yield
            finally:
                ray.shutdown()


def embed(
    source: Path, result: Path, executable: relay_vm.Executable, tokenizer: Tokenizer, batch: int
) -> None:
    # One CPU is left to read and write.
    workers = max(1, int(ray.cluster_resources()["CPU"]) - 1)
    ray.data.read_parquet(str(source.resolve())).map_batches(
        Embedder,
        fn_constructor_args=(executable, tokenizer),
        batch_size=batch,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
    ).write_parquet(str(result.resolve()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("result", type=Path, help="a folder for the Parquet files written")
    parser.add_argument("--batch", type=int, default=32)
    options = parser.parse_args()
    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    executable = relay_vm.compile(model)
    tokenizer = load_tokenizer()
    with local_ray():
        embed(options.source, options.result, executable, tokenizer, options.batch)


if __name__ == "__main__":
    main()
