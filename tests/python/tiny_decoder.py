"""A seeded decoder of two layers, in the forms that ONNX Runtime GenAI's builder and Optimum write."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

VOCABULARY, CONTEXT = 300, 600
STATE = "past_key_values.*=present.*"

FUSED_LAYER = """
  qkv{i} = MatMul(h{i}, w{i})
  mixed{i}, "present.{i}.key", "present.{i}.value" = com.microsoft.GroupQueryAttention
      <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
      (qkv{i}, , , "past_key_values.{i}.key", "past_key_values.{i}.value", last, total, cosines, sines)
"""
PLAIN_LAYER = """
  qkv{i} = MatMul(h{i}, w{i})
  q{i}, k{i}, v{i} = Split<axis = -1>(qkv{i}, widths)
  mixed{i}, "present.{i}.key", "present.{i}.value" = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>
      (q{i}, k{i}, v{i}, , "past_key_values.{i}.key", "past_key_values.{i}.value")
"""
GRAPH = """
<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>
decoder (int64[batch, count] input_ids, int64[batch, total] attention_mask, {past})
    => (float[batch, count, 300] logits, {present})
    <int64[1] one = {{1}}, int64 second = {{1}}, int64[3] widths = {{64, 32, 32}}> {{
  seen = ReduceSum<keepdims = 0>(attention_mask, one)
  before = Sub(seen, one)
  last = Cast<to = 6>(before)
  shape = Shape(attention_mask)
  whole = Gather(shape, second)
  total = Cast<to = 6>(whole)
  h0 = Gather(table, input_ids)
  {layers}
  logits = MatMul(h2, head)
}}"""


def decoder_model(fused):
    def caches(prefix, length):
        names = [f"{prefix}.{i}.{kind}" for i in range(2) for kind in ("key", "value")]
        return ", ".join(f'float[batch, 2, {length}, 16] "{name}"' for name in names)

    layer = (FUSED_LAYER if fused else PLAIN_LAYER) + "h{j} = Add(h{i}, mixed{i})"
    layers = "".join(layer.format(i=i, j=i + 1) for i in range(2))
    model = onnx.parser.parse_model(
        GRAPH.format(
            past=caches("past_key_values", "past"),
            present=caches("present", "total"),
            layers=layers,
        )
    )
    random = np.random.default_rng(0).standard_normal
    angles = np.outer(np.arange(CONTEXT), 0.5 ** np.arange(8))
    weights = {"table": random((VOCABULARY, 64)), "head": random((64, VOCABULARY)) / 4}
    weights |= {"w0": random((64, 128)) / 5, "w1": random((64, 128)) / 5}
    weights |= {"cosines": np.cos(angles), "sines": np.sin(angles)} if fused else {}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(x), name) for name, x in weights.items()
    )
    return model


class Oracle:
    """ONNX Runtime, given the whole text each time."""

    def __init__(self, model):
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(model.SerializeToString())

    def logits(self, *texts):
        ids = np.array(texts)
        feeds = {
            cache.name: np.zeros((len(ids), 2, 0, 16), np.float32)
            for cache in self.session.get_inputs()[2:]
        }
        return self.session.run(
            ["logits"], feeds | {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        )[0]

    def greedy(self, prompt, count):
        text = list(prompt)
        for _ in range(count):
            text.append(int(self.logits(text)[0, -1].argmax()))
        return text[len(prompt) :]


def write_folder(folder, fused):
    """Its tokens are bytes, but for 299, which ends an answer."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    onnx.save(decoder_model(fused), folder / "model.onnx")
    settings = {"vocab_size": VOCABULARY, "eos_token_id": VOCABULARY - 1}
    if fused:
        builder = settings | {"context_length": CONTEXT, "decoder": {"filename": "model.onnx"}}
        (folder / "genai_config.json").write_text(json.dumps({"model": builder}))
    else:
        (folder / "config.json").write_text(
            json.dumps(settings | {"max_position_embeddings": CONTEXT})
        )
    words = [
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
        *(f"<{i}>" for i in range(VOCABULARY - 256)),
    ]
    tokenizer = Tokenizer(models.BPE({word: i for i, word in enumerate(words)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    template = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": template, "bos_token": "^"})
    )
    return folder
