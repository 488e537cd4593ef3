// Attention and its relatives. An input of rank 3 is packed: (batch, sequence, heads * depth).

#include "compiler/ops/layers/attention.h"

#include <limits>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/heads.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler::onnx {
namespace {

/// An input as (batch, heads, sequence, depth).
Var heads_first(const NodeCall& call, size_t index, std::string_view heads_attribute) {
  if (call.input(index).rank() != 3) return call.input(index, 4);
  return swap_heads_and_sequence(split_heads(call.input(index), call.positive(heads_attribute)));
}

/// How far to one side of its own position a query may look, or None for no limit.
Attr window_reach(const NodeCall& call, std::string_view name) {
  const int64_t reach = call.integer(name, -1);
  if (reach < -1) fail("the attribute '{}' must be -1 or more, but is {}", name, reach);
  return reach == -1 ? Attr() : Attr(reach);
}

/// The node's mask, or null. From opset 24, one that is too short hides the keys after it.
Var mask_over(const NodeCall& call, const Dim& keys) {
  Var mask = call.optional(3);
  if (!mask || call.opset < 24) return mask;
  if (mask.rank() > 4) expect_rank(mask.shape(), 4, "the mask");
  mask = mask.reshape(joined(Shape(4 - mask.rank(), 1), mask.shape()));
  if (mask.dim(3) == keys) return mask;
  call.b.require(mask.dim(3) <= keys, "a mask of shape {} is longer than the {} keys", mask.shape(), keys);
  const Var hidden = mask.number(mask.dtype() == DType::Bool ? 0 : -std::numeric_limits<double>::infinity());
  return call.var(core::pad(call.b, mask, Shape(4, 0), {0, 0, 0, keys - mask.dim(3)}, "constant", hidden));
}

const char* stage_of_scores(const NodeCall& call) {
  constexpr const char* kStages[] = {"scaled", "capped", "masked", "weights"};
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(kStages)) fail("'qk_matmul_output_mode' cannot be {}", stage);
  return kStages[stage];
}

Vars attention(const NodeCall& call) {
  const Var query = heads_first(call, 0, "q_num_heads");
  Var key = heads_first(call, 1, "kv_num_heads");
  Var value = heads_first(call, 2, "kv_num_heads");
  const Var lengths = call.optional(6);
  if (call.optional(4)) key = concat({call.input(4, 4), key}, 2);
  if (call.optional(5)) value = concat({call.input(5, 4), value}, 2);

  Attrs attrs = {{"causal", call.flag("is_causal")},
                 {"left_window", window_reach(call, "left_window_size")},
                 {"right_window", window_reach(call, "right_window_size")},
                 {"softcap", call.number("softcap", 0)}};
  // Queries follow the past keys. Given only lengths, they end with the valid keys, as the operator's
  // default.
  if (call.optional(4) || !lengths) attrs.set("offset", call.optional(4) ? call.input(4).dim(2) : 0);
  if (call.has("scale")) attrs.set("scale", call.number("scale"));
  if (call.dtype("softmax_precision", DType::Float32) == DType::Float64)
    attrs.set("softmax_dtype", DType::Float64);
  if (call.wants_output(3)) attrs.set("with_scores", stage_of_scores(call));
  const Var results = call_leaving_out(call.b, "nn.attention",
                                       {query, key, value, mask_over(call, key.dim(2)), lengths}, attrs);

  Vars outputs = {results, key, value};
  if (call.wants_output(3)) {
    const Vars fields = to_vars(call.b, call.b.fields(results));
    outputs = {fields[0], key, value, fields[1]};
  }
  if (call.input(0).rank() == 3) outputs[0] = pack_heads(swap_heads_and_sequence(outputs[0]));
  return outputs;
}

Var flex_attention(const NodeCall& call) {
  const auto graph_named = [&](std::string_view name) -> std::function<Var(Var)> {
    if (!call.has(name)) return {};
    return [&call, name](Var x) {
      const Vars results = call.run_graph(call.graph(name), {x});
      if (results.size() != 1) fail("the graph '{}' must have one output", name);
      return results[0];
    };
  };
  const Var value = call.input(2, 4);
  return attention_with_changes(
      call.input(0, 4), call.input(1, 4), value,
      {.scale = call.has("scale") ? std::optional(call.number("scale")) : std::nullopt,
       .softmax_dtype = call.dtype("softmax_precision", widened(value.dtype())),
       .change_scores = graph_named("score_mod"),
       .change_weights = graph_named("prob_mod")});
}

Var rotary_embedding(const NodeCall& call) {
  const Var input = call.input(0);
  const bool is_packed = input.rank() == 3;
  const Var x = is_packed ? split_heads(input, call.positive("num_heads")) : call.input(0, 4);
  Attrs attrs = {{"interleaved", call.flag("interleaved")}, {"heads_axis", is_packed ? 2 : 1}};
  if (call.integer("rotary_embedding_dim", 0) != 0)
    attrs.set("features", call.positive("rotary_embedding_dim"));
  return call_leaving_out(call.b, "nn.rotary_embedding", {x, call.input(1), call.input(2), call.optional(3)},
                          attrs)
      .reshape(input.shape());
}

Vars linear_attention(const NodeCall& call) {
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t key_heads = call.positive("kv_num_heads");
  const int64_t heads = call.integer("v_num_heads", 0) == 0 ? key_heads : call.positive("v_num_heads");
  const Vars operands = {split_heads(call.input(0), call.positive("q_num_heads")),
                         split_heads(call.input(1), key_heads),
                         split_heads(call.input(2), heads),
                         call.optional(3),
                         rule.starts_with("gated") ? split_heads(call.input(4), heads) : Var(),
                         rule.ends_with("delta") ? call.input(5) : Var()};
  Attrs attrs = {{"with_states", call.wants_output(2)}};
  if (const double scale = call.number("scale", 0); scale != 0) attrs.set("scale", scale);
  Vars outputs =
      to_vars(call.b, call.b.fields(call_leaving_out(call.b, "nn.linear_attention", operands, attrs)));
  outputs[0] = pack_heads(outputs[0]);
  return outputs;
}

}  // namespace

void add_attention_converters(Converters& table) {
  table["Attention"] = attention;
  table["ai.onnx.preview.FlexAttention"] = flex_attention;
  table["RotaryEmbedding"] = rotary_embedding;
  table["LinearAttention"] = linear_attention;
}

}  // namespace relay::compiler::onnx
