"""Each decoder in each engine's form. They are made on first use, in the cache of the models."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..command_line import call
from ..models.catalogue import CACHE, cached
from ..models.samples import download

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRETRAINED = {"smollm2_135m": SMALL, "smollm2_360m": "HuggingFaceTB/SmolLM2-360M-Instruct"}
# About a billion parameters, which no cache holds.
LARGE = "seeded_1b"
LARGE_SHAPE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
ORIGINAL_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
]
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

GGUF_LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def cached_folder(name: str, make: Callable[[Path], object]) -> Path:
    path = CACHE / "decoders" / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        unfinished = path.with_name(f"{name}.partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.replace(path)
    return path


def save_seeded(folder: Path, architecture: str, **shape: Any) -> None:
    """A model of `transformers` with random weights in bfloat16, and SmolLM2's tokenizer."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **shape)
    make: Any = transformers.AutoModelForCausalLM.from_config
    make(config, dtype=torch.bfloat16).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)


def original(name: str) -> Path:
    """The folder that `transformers` opens."""
    if name == LARGE:
        return cached_folder(name, lambda folder: save_seeded(folder, "llama", **LARGE_SHAPE))
    files = [download(PRETRAINED[name], file) for file in ORIGINAL_FILES]
    return Path(files[0]).parent


def run_builder(source: Path, target: Path, precision: str) -> None:
    """ONNX Runtime GenAI's builder, with its defaults."""
    builder = [
        sys.executable,
        "-m",
        "onnxruntime_genai.models.builder",
        "-e",
        "cpu",
        "-p",
        precision,
    ]
    places = ["-i", source, "-o", target, "-c", target / "cache"]
    call(*builder, *places, "--extra_options", "hf_token=false", env=os.environ | QUIET)


def built(name: str, precision: str) -> Path:
    return cached_folder(
        f"{name}_{precision}", lambda folder: run_builder(original(name), folder, precision)
    )


def write_gguf(source: Path, target: Path) -> None:
    """A Llama model in float16, without its tokenizer."""
    import gguf
    from safetensors.torch import load_file

    config = read_json(source / "config.json")
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}
    for layer in range(config["num_hidden_layers"]):
        names |= {
            f"model.layers.{layer}.{a}": f"blk.{layer}.{b}" for a, b in GGUF_LAYER_NAMES.items()
        }
    for key, tensor in load_file(source / "model.safetensors").items():
        name = names[key.removesuffix(".weight")]
        weights = (tensor.half() if tensor.ndim == 2 else tensor.float()).numpy()
        # llama.cpp rotates neighbouring features, where `transformers` pairs the two halves of a head.
        if count := {"attn_q": heads, "attn_k": key_heads}.get(name.rpartition(".")[2]):
            weights = (
                weights.reshape(count, 2, -1, weights.shape[1])
                .swapaxes(1, 2)
                .reshape(weights.shape)
            )
        writer.add_tensor(f"{name}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def q4_0(name: str) -> Path:
    """By llama.cpp's own quantiser, which gives the vocabulary's matrix more bits."""

    def make(path: Path) -> None:
        import llama_cpp

        wide = path.with_suffix(".f16")
        write_gguf(original(name), wide)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        status = llama_cpp.llama_model_quantize(bytes(wide), bytes(path), settings)
        wide.unlink()
        if status != 0:
            raise RuntimeError(f"llama.cpp cannot quantise {name}")

    return cached(f"decoders/{name}_q4_0.gguf", make)
