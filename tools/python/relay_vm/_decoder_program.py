"""Writes the Relay program that wraps a decoder: tokens go in, and the next one comes out."""

import json
from collections.abc import Sequence
from pathlib import Path

from ._compile import interpreter
from ._runtime import Error
from ._types import Port

PAST, PRESENT = "past_key_values.", "present."
STATE = f"{PAST}*={PRESENT}*"
# The axis of a cache that counts positions, in the layout of every known exporter.
POSITIONS_AXIS = 2

SAMPLING = """
// The likeliest tokens that together reach %top_p are drawn from, in proportion to their shares.
def @sample(%logits: Tensor[(vocabulary), float32], %temperature: float32, %top_k: int64, %top_p: float32,
            %draw: float32, exported=False) -> int64 {
  if (%temperature == 0.0) {
    cast(argmax(%logits), dtype="int64")
  } else {
    dim wanted = size_from(%top_k);
    let %best = topk(%logits, k=min(wanted, vocabulary), dtype="int64");
    let %shares = nn.softmax((%best.0 - max(%best.0)) / %temperature);
    let %before = cumsum(%shares, exclusive=True);
    let %kept = where(%before < %top_p, %shares, 0.0);
    let %is_reached = logical_and(%before <= %draw * sum(%kept), %kept > 0.0);
    take(%best.1, sum(cast(%is_reached, dtype="int64")) - 1i64)
  }
}
"""


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _cache_type(port: Port, output: Port) -> str:
    """For a batch of one. An exporter may leave open a length that the output shows."""
    given, made = port.type.shape, output.type.shape
    if len(given) != 4 or len(made) != 4:
        raise Error(
            f"the cache {port.name!r} must be (batch, heads, positions, depth), not {port.type}"
        )
    heads, depth = (
        next((n for n in (given[a], made[a]) if isinstance(n, int)), "?") for a in (1, 3)
    )
    return f"Tensor[(1, {heads}, past, {depth}), {port.type.dtype}]"


def _argument(port: Port, caches: Sequence[str]) -> str:
    if port.name in caches:
        return f"%{_quoted(port.name)}"
    positions = f'cast(core.iota(length=count) + core.dims(values=past), dtype="{port.type.dtype}")'
    known = {
        "input_ids": f'expand_dims(cast(%tokens, dtype="{port.type.dtype}"), axis=0)',
        "attention_mask": f'ones(shape=[1, past + count], dtype="{port.type.dtype}")',
        "position_ids": f"expand_dims({positions}, axis=0)",
        "cache_position": positions,
        "use_cache_branch": "reshape(core.dims(values=past) > 0i64, newshape=[1])",
    }
    if port.name not in known:
        raise Error(
            f"the model takes {port.name!r}, but a decoder takes only its cache and {', '.join(known)}"
        )
    return known[port.name]


def decoder_program(model: Path) -> str:
    """The program's state is STATE."""
    signature = interpreter(model).functions["main"]
    outputs = {port.name: (i, port) for i, port in enumerate(signature.outputs)}
    caches = {
        port.name: (port, PRESENT + port.name.removeprefix(PAST))
        for port in signature.inputs
        if port.name.startswith(PAST)
    }
    if not caches:
        raise Error(f"{model} has no inputs named {PAST}*: export it with its cache")
    for name in ["logits", *(present for _, present in caches.values())]:
        if name not in outputs:
            raise Error(f"{model} has no output named {name!r}")
    parameters = "".join(
        f"%{_quoted(name)}: {_cache_type(port, outputs[present][1])},\n"
        for name, (port, present) in caches.items()
    )
    presents = [present for _, present in caches.values()]
    return f"""import {_quoted(model.absolute())} as @decoder
{SAMPLING}
def @main(%tokens: Tensor[(count), int64], %temperature: float32, %top_k: int64, %top_p: float32, %draw: float32,
{parameters}exported=False, output_names=[{", ".join(map(_quoted, ["token", *presents]))}]) {{
  let %out = @decoder({", ".join(_argument(port, list(caches)) for port in signature.inputs)});
  let %last = take(%out.{outputs["logits"][0]}, -1, axis=1, mode="wrap");
  let %logits = cast(reshape(%last, newshape=[-1]), dtype="float32");
  (@sample(%logits, %temperature, %top_k, %top_p, %draw),
   {", ".join(f"%out.{outputs[name][0]}" for name in presents)})
}}
"""
