"""Downloads a sentence-embedding model, compiles it, and shows how alike some sentences are.

relayc and relay-vm must be on the PATH. tools/demo.sh sets everything up and runs this.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
SENTENCES = [
    "A cat is sleeping on the sofa.",
    "The kitten naps on the couch.",
    "Interest rates rose again this month.",
    "The central bank made borrowing dearer.",
]


def shell(*command: object) -> None:
    words = [str(word) for word in command]
    print("$", shlex.join(words), flush=True)
    if status := subprocess.call(words):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--folder", type=Path, default=Path("demo"), help="for the files made")
    options = parser.parse_args()
    folder = options.folder

    model = hf_hub_download(REPOSITORY, "onnx/model.onnx", local_dir=folder)
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json", local_dir=folder))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    encodings = tokenizer.encode_batch(options.sentences)
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    np.savez(folder / "tokens.npz", input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)

    executable, states = folder / "minilm.rvm", folder / "states.npy"
    shell("relayc", model, "-o", executable)
    shell("relay-vm", "run", executable, "-i", folder / "tokens.npz", "-o", states)

    # A sentence's embedding is the direction of the sum of its tokens' states.
    embeddings = (np.load(states) * mask[:, :, None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    print("\nCosine similarities:")
    for row, sentence in zip(embeddings @ embeddings.T, options.sentences, strict=True):
        print(*(f"{similarity:5.2f}" for similarity in row), "", sentence)


if __name__ == "__main__":
    main()
