"""Exports PyTorch models to ONNX. Both exporters are used, since their graphs differ widely."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers

# For each input or output, in order: its name and the names of its dynamic axes.
Signature = dict[str, dict[int, str]]
TOKENS = {0: "batch", 1: "length"}


class Wrapper(torch.nn.Module):
    """Gives a model a flat signature of tensors."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def by_tracing(
    model: torch.nn.Module,
    example: Sequence[torch.Tensor],
    inputs: Signature,
    outputs: Signature,
    path: Path,
) -> None:
    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(example),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=17,
            dynamo=False,
        )


def by_dynamo(
    model: Wrapper, example: Sequence[torch.Tensor], inputs: Signature, output: str, path: Path
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(example),
        path,
        input_names=list(inputs),
        output_names=[output],
        dynamic_shapes=(tuple(inputs.values()),),
        external_data=False,
        dynamo=True,
        verbose=False,
    )


def classify_by_dynamo(model: Wrapper, path: Path) -> None:
    by_dynamo(model, [torch.zeros(2, 3, 224, 224)], {"image": {0: "batch"}}, "logits", path)


def resnet(repository: str, path: Path) -> None:
    model = timm.create_model(repository.removeprefix("timm/"), pretrained=True)
    batch = {0: "batch"}
    by_tracing(model, [torch.zeros(2, 3, 224, 224)], {"image": batch}, {"logits": batch}, path)


def learn_statistics(model: torch.nn.Module, run: Callable[[], object]) -> None:
    """With seeded weights, batch norm must see data first, or the activations would fade away."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # A positive shift keeps a random network from amplifying its rounding errors.
            torch.nn.init.uniform_(layer.bias, 0.5, 1.5)
    model.train()
    with torch.no_grad():
        run()


def seeded_classifier(architecture: str, path: Path) -> None:
    torch.manual_seed(0)
    model = timm.create_model(architecture)
    learn_statistics(model, lambda: model(torch.randn(4, 3, 224, 224)))
    classify_by_dynamo(Wrapper(model, lambda model, image: model(image)), path)


def ssdlite(path: Path) -> None:
    """Seeded weights, with resizing before the network and suppression for each class after it."""
    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    images = torch.rand(4, 3, 320, 320) * 2 - 1
    learn_statistics(model, lambda: model.head(list(model.backbone(images).values())))

    def detect(model: Any, image: torch.Tensor) -> Any:
        found = model([image])[0]
        return found["boxes"], found["scores"], found["labels"]

    by_tracing(
        Wrapper(model, detect),
        [torch.rand(3, 400, 360)],
        {"image": {1: "height", 2: "width"}},
        {name: {0: "found"} for name in ("boxes", "scores", "labels")},
        path,
    )


def detr(repository: str, path: Path) -> None:
    def detect(model: Any, image: torch.Tensor) -> Any:
        result = model(image)
        return result.logits, result.pred_boxes

    model = transformers.AutoModelForObjectDetection.from_pretrained(
        repository, attn_implementation="eager"
    )
    by_tracing(
        Wrapper(model, detect),
        [torch.zeros(2, 3, 256, 320)],
        {"image": {0: "batch", 2: "height", 3: "width"}},
        {"logits": {0: "batch"}, "boxes": {0: "batch"}},
        path,
    )


def wav2vec2(repository: str, path: Path) -> None:
    model = transformers.AutoModelForCTC.from_pretrained(repository, attn_implementation="eager")
    by_tracing(
        Wrapper(model, lambda model, sound: model(sound).logits),
        [torch.zeros(2, 4000)],
        {"sound": {0: "batch", 1: "samples"}},
        {"logits": {0: "batch", 1: "frames"}},
        path,
    )


def vit(repository: str, path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    classify_by_dynamo(Wrapper(model, lambda model, image: model(image).logits), path)


def additive_mask(visible: torch.Tensor) -> torch.Tensor:
    """Tracing would freeze the sizes in a mask that transformers built, so it is given one."""
    return (1.0 - visible.float()) * torch.finfo(torch.float32).min


def bert(repository: str, path: Path) -> None:
    def encode(model: Any, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        result = model(ids, additive_mask(mask[:, None, None, :]), types)
        return result.last_hidden_state, result.pooler_output

    model = transformers.AutoModel.from_pretrained(repository, attn_implementation="eager")
    by_tracing(
        Wrapper(model, encode),
        [torch.ones(2, 5, dtype=torch.int64) for _ in range(3)],
        dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], TOKENS),
        {"last_hidden_state": TOKENS, "pooler_output": {0: "batch"}},
        path,
    )


def bert_classifier(repository: str, path: Path) -> None:
    """The pretrained encoder, under a seeded layer that classifies its first token."""

    def classify(model: Any, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        return model(ids, additive_mask(mask[:, None, None, :]), types).logits

    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        repository, attn_implementation="eager"
    )
    by_tracing(
        Wrapper(model, classify),
        [torch.ones(2, 5, dtype=torch.int64) for _ in range(3)],
        dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], TOKENS),
        {"logits": {0: "batch"}},
        path,
    )


def gpt2(repository: str, path: Path) -> None:
    """One graph for the prompt, with an empty cache, and for each later token."""

    def step(
        model: Any, ids: torch.Tensor, mask: torch.Tensor, places: torch.Tensor, *past: torch.Tensor
    ) -> Any:
        cache: Any = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            # The first update joins its tensors to an empty one, which has no place in the graph.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        columns = torch.arange(mask.shape[1])
        causal = columns[None, :] <= columns[past[0].shape[2] :, None]
        visible = additive_mask(causal & mask[:, None, None, :].bool())
        result = model(ids, past_key_values=cache, attention_mask=visible, position_ids=places)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))

    model = transformers.AutoModelForCausalLM.from_pretrained(
        repository, attn_implementation="eager"
    )
    heads, width = model.config.n_head, model.config.n_embd
    slots = [f"{i}.{kind}" for i in range(model.config.n_layer) for kind in ("key", "value")]
    by_tracing(
        Wrapper(model, step),
        [torch.ones(2, length, dtype=torch.int64) for length in (3, 7, 3)]
        + [torch.zeros(2, heads, 4, width // heads) for _ in slots],
        {"input_ids": TOKENS, "attention_mask": {0: "batch", 1: "total"}, "position_ids": TOKENS}
        | {f"past_key_values.{slot}": {0: "batch", 2: "past"} for slot in slots},
        {"logits": TOKENS} | {f"present.{slot}": {0: "batch", 2: "total"} for slot in slots},
        path,
    )


def t5_slots(model: Any, prefix: str) -> list[str]:
    layers = range(model.config.num_decoder_layers)
    return [f"{prefix}.{layer}.{kind}" for layer in layers for kind in ("key", "value")]


def t5_heads(model: Any, states: torch.Tensor) -> torch.Tensor:
    return states.unflatten(2, (model.config.num_heads, model.config.d_kv)).transpose(1, 2)


def t5_encoder(repository: str, path: Path) -> None:
    """Gives the keys and values that each layer of the decoder attends to."""

    def encode(model: Any, ids: torch.Tensor) -> Any:
        states = model.encoder(ids).last_hidden_state
        layers = [block.layer[1].EncDecAttention for block in model.decoder.block]
        return tuple(t5_heads(model, part(states)) for one in layers for part in (one.k, one.v))

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        repository, attn_implementation="eager"
    )
    outputs: Signature = {name: {2: "length"} for name in t5_slots(model, "input")}
    ids = torch.ones(1, 5, dtype=torch.int64)
    by_tracing(Wrapper(model, encode), [ids], {"input_ids": {1: "length"}}, outputs, path)


def t5_step(repository: str, path: Path) -> None:
    """One token for each beam. All beams share the encoder's keys and values."""

    def attend(layer: Any, x: torch.Tensor, keys: Any, values: Any, bias: Any = 0) -> Any:
        scores = t5_heads(model, layer.q(x)) @ keys.transpose(2, 3) + bias
        return layer.o((scores.softmax(-1) @ values).transpose(1, 2).flatten(2))

    def step(model: Any, ids: torch.Tensor, *caches: torch.Tensor) -> Any:
        past, shared = caches[: len(caches) // 2], caches[len(caches) // 2 :]
        first = model.decoder.block[0].layer[0].SelfAttention
        distances = torch.arange(-past[0].shape[2], 1)
        buckets = first._relative_position_bucket(
            distances,
            False,
            first.relative_attention_num_buckets,
            first.relative_attention_max_distance,
        )
        bias = first.relative_attention_bias(buckets).T[:, None]
        x, present = model.shared(ids), []
        for i, block in enumerate(model.decoder.block):
            own, cross, feed_forward = block.layer
            normed, attention = own.layer_norm(x), own.SelfAttention
            for old, part in zip(past[2 * i : 2 * i + 2], (attention.k, attention.v), strict=True):
                present.append(torch.cat([old, t5_heads(model, part(normed))], 2))
            x = x + attend(attention, normed, present[-2], present[-1], bias)
            x = x + attend(cross.EncDecAttention, cross.layer_norm(x), *shared[2 * i : 2 * i + 2])
            x = feed_forward(x)
        scaled = model.decoder.final_layer_norm(x)[:, 0] * model.config.d_model**-0.5
        return model.lm_head(scaled), *present

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(repository)
    heads, width = model.config.num_heads, model.config.d_kv
    past, shared = t5_slots(model, "past"), t5_slots(model, "input")
    by_tracing(
        Wrapper(model, step),
        [torch.ones(2, 1, dtype=torch.int64)]
        + [torch.zeros(2, heads, 3, width) for _ in past]
        + [torch.zeros(1, heads, 5, width) for _ in shared],
        {"input_ids": {0: "beams"}}
        | {name: {0: "beams", 2: "past"} for name in past}
        | {name: {2: "length"} for name in shared},
        {"logits": {0: "beams"}}
        | {name: {0: "beams", 2: "total"} for name in t5_slots(model, "present")},
        path,
    )


def whisper_encoder(repository: str, path: Path) -> None:
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(repository).model.encoder
    by_tracing(
        Wrapper(model, lambda model, features: model(features).last_hidden_state),
        [torch.zeros(1, 80, 3000)],
        {"input_features": {0: "batch"}},
        {"last_hidden_state": {0: "batch"}},
        path,
    )


def whisper_decoder(repository: str, path: Path) -> None:
    def decode(model: Any, ids: torch.Tensor, audio: torch.Tensor) -> Any:
        states = model.model.decoder(input_ids=ids, encoder_hidden_states=audio, use_cache=False)
        return model.proj_out(states.last_hidden_state)

    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(repository)
    by_dynamo(
        Wrapper(model, decode),
        [torch.ones(2, 5, dtype=torch.int64), torch.zeros(2, 1500, model.config.d_model)],
        {"input_ids": TOKENS, "encoder_hidden_states": {0: "batch"}},
        "logits",
        path,
    )


def lstm(path: Path) -> None:
    torch.manual_seed(0)
    model = torch.nn.LSTM(300, 512)
    steps = {0: "length", 1: "batch"}
    by_tracing(
        Wrapper(model, lambda model, sequence: model(sequence)[0]),
        [torch.zeros(5, 1, 300)],
        {"sequence": steps},
        {"states": steps},
        path,
    )
