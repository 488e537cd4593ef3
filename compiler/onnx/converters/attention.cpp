// Attention and its relatives. Query heads that share a key and a value get an axis of their own, over which
// those broadcast: tensors are (batch, key heads, group, sequence, depth).

#include <limits>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/loop.h"

namespace relay::compiler::onnx {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// (batch, sequence, heads * depth) as (batch, sequence, heads, depth).
Var split_heads(Var x, const Dim& heads) {
  expect_rank(x.shape(), 3, "a packed input");
  return x.reshape({x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)});
}

/// An input as (batch, heads, sequence, depth).
Var heads_first(const NodeCall& call, size_t index, std::string_view heads_attribute) {
  if (call.input(index).rank() != 3) return call.input(index, 4);
  return split_heads(call.input(index), call.positive(heads_attribute)).transpose({0, 2, 1, 3});
}

Var merge_heads(Var x) {
  return x.transpose({0, 2, 1, 3}).reshape({x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

/// Splits axis 1 into (key heads, group).
Var grouped(Var x, const Dim& key_heads, const Dim& group) {
  const Shape heads = x.dim(1) == 1 ? Shape{1, 1} : Shape{key_heads, group};
  if (x.dim(1) != 1) x = x.broadcast_to(with_length(x.shape(), 1, key_heads * group));
  return x.reshape(joined({x.dim(0)}, heads, part(x.shape(), 2)));
}

Var ungrouped(Var x) { return x.reshape(joined({x.dim(0), x.dim(1) * x.dim(2)}, part(x.shape(), 3))); }

Dim group_size(Builder& b, const Dim& query_heads, const Dim& key_heads) {
  if (query_heads == key_heads) return 1;
  b.require(equal(floor_mod(query_heads, key_heads), 0), "{} query heads cannot share {} key heads",
            query_heads, key_heads);
  return floor_div(query_heads, key_heads);
}

Var inverse_root_of(Var like, const Dim& depth) { return like.number(1.0) / like.number(depth).call("sqrt"); }

/// The scaled products of queries and keys, which are (batch, heads, sequence, depth).
Var scores_of(const NodeCall& call, Var query, Var key) {
  const Dim group = group_size(call.b, query.dim(1), key.dim(1));
  const Var products = matmul(grouped(query, key.dim(1), group), key.unsqueeze(2).transpose({0, 1, 2, 4, 3}),
                              widened(query.dtype()));
  return products * (call.has("scale") ? products.number(call.number("scale"))
                                       : inverse_root_of(products, query.dim(3)));
}

/// How far to one side of its own position a query may look, if that is limited.
std::optional<Dim> window_reach(const NodeCall& call, std::string_view name) {
  const int64_t reach = call.integer(name, -1);
  if (reach < -1) fail("the attribute '{}' must be -1 or more, but is {}", name, reach);
  return reach == -1 ? std::nullopt : std::optional<Dim>(reach);
}

/// Each query's position among the keys, as a column. Queries follow the past keys, or end with the valid
/// ones.
Var query_positions(const NodeCall& call, const Dim& count, const Dim& past_length) {
  const Var rows = iota(call.b, count).unsqueeze(1);
  if (call.optional(4) || !call.optional(6)) return rows + rows.number(past_length);
  return rows + (call.input(6).along(0, 5) - rows.number(count));
}

/// Applies the node's mask, causality, window and key lengths to scores that broadcast to `shape`.
Var masked(const NodeCall& call, Var scores, const Shape& shape, const Dim& past_length) {
  const Dim& keys = shape[4];
  const Var hidden = scores.number(kMinusInfinity);
  if (Var mask = call.optional(3)) {
    const bool is_bool = mask.dtype() == DType::Bool;
    if (mask.rank() > 4) expect_rank(mask.shape(), 4, "the mask");
    mask = mask.reshape(joined(Shape(4 - mask.rank(), 1), mask.shape()));
    // From opset 24, a mask that is too short hides the keys after it.
    if (call.opset >= 24 && mask.dim(3) != keys) {
      call.b.require(mask.dim(3) <= keys, "a mask of shape {} is longer than the {} keys", mask.shape(),
                     keys);
      mask = call.var(core::pad(call.b, mask, Shape(4, 0), {0, 0, 0, keys - mask.dim(3)}, "constant",
                                mask.number(is_bool ? 0 : kMinusInfinity)));
    }
    mask = grouped(mask, shape[1], shape[2]);
    scores = is_bool ? where(mask, scores, hidden) : scores + mask.cast(scores.dtype());
  }
  const Var key = iota(call.b, keys);
  const Var query = query_positions(call, shape[3], past_length);
  if (call.flag("is_causal")) scores = where(query < key, hidden, scores);
  if (const auto reach = window_reach(call, "left_window_size"))
    scores = where(key.number(*reach) < query - key, hidden, scores);
  if (const auto reach = window_reach(call, "right_window_size"))
    scores = where(key.number(*reach) < key - query, hidden, scores);
  if (const Var lengths = call.optional(6)) scores = where(key < lengths.along(0, 5), scores, hidden);
  return scores;
}

Vars attention(const NodeCall& call) {
  const Var query = heads_first(call, 0, "q_num_heads");
  Var key = heads_first(call, 1, "kv_num_heads");
  Var value = heads_first(call, 2, "kv_num_heads");
  const Dim past_length = call.optional(4) ? call.input(4, 4).dim(2) : 0;
  if (call.optional(4)) key = concat({call.input(4), key}, 2);
  if (call.optional(5)) value = concat({call.input(5, 4), value}, 2);

  const DType wide = widened(query.dtype());
  Vars stages = {scores_of(call, query, key)};
  const double cap = call.number("softcap", 0);
  stages.push_back(cap > 0 ? (stages.back() * (1 / cap)).call("tanh") * cap : stages.back());
  const Shape shape = stages.back().shape();
  stages.push_back(masked(call, stages.back(), shape, past_length).reshape(shape));
  const bool in_float64 = call.dtype("softmax_precision", wide) == DType::Float64;
  stages.push_back(
      call.var(core::softmax(call.b, stages.back().cast(in_float64 ? DType::Float64 : wide), 4)).cast(wide));

  Var mixed = matmul(stages.back(), value.unsqueeze(2), wide);
  if (call.optional(3) || call.optional(6) || window_reach(call, "left_window_size")) {
    // A query that may see no key gives zeros. Asking the masks, not the result, lets a NaN in the data show.
    const Var zero = mixed.number(0.0);
    const Var is_blind = masked(call, zero, shape, past_length)
                             .reduce("max", {-1})
                             .call("equal", {zero.number(kMinusInfinity)});
    mixed = where(is_blind, zero, mixed);
    stages.back() = where(is_blind, zero, stages.back());
  }
  const Var result = ungrouped(mixed.cast(query.dtype()));
  Vars outputs = {call.input(0).rank() == 3 ? merge_heads(result) : result, key, value};
  if (call.wants_output(3)) {
    const int64_t stage = call.integer("qk_matmul_output_mode", 0);
    if (stage < 0 || stage >= std::ssize(stages)) fail("'qk_matmul_output_mode' cannot be {}", stage);
    outputs.push_back(ungrouped(stages[stage].cast(query.dtype())));
  }
  return outputs;
}

/// Graphs may change the scores and the weights, which they see as (batch, heads, queries, keys).
Var flex_attention(const NodeCall& call) {
  const Var value = call.input(2, 4);
  const DType precision = call.dtype("softmax_precision", widened(value.dtype()));
  const auto modified = [&](Var x, std::string_view name) {
    if (!call.has(name)) return x;
    const Vars results = call.run_graph(call.graph(name), {ungrouped(x)});
    if (results.size() != 1) fail("the graph '{}' must have one output", name);
    return results[0].reshape(x.shape());
  };
  const Var scores =
      modified(scores_of(call, call.input(0, 4), call.input(1, 4)).cast(precision), "score_mod");
  const Var weights = modified(call.var(core::softmax(call.b, scores, 4)), "prob_mod");
  return ungrouped(matmul(weights, value.unsqueeze(2), widened(precision)).cast(value.dtype()));
}

Var rotary_embedding(const NodeCall& call) {
  const Var input = call.input(0);
  const bool is_packed = input.rank() == 3;
  const Var x = is_packed ? split_heads(input, call.positive("num_heads")) : call.input(0, 4);
  const Dim rotated =
      call.integer("rotary_embedding_dim", 0) == 0 ? x.dim(3) : call.positive("rotary_embedding_dim");
  const Dim half = floor_div(rotated, 2);
  call.b.require(rotated <= x.dim(3), "cannot rotate {} of {} features", rotated, x.dim(3));

  // Each feature's partner lies along `pair_axis`, so reversing that axis swaps the two.
  const int pair_axis = call.flag("interleaved") ? 4 : 3;
  const Shape outer = part(x.shape(), 0, 3);
  const Var pairs = x.slice(3, 0, rotated)
                        .reshape(joined(outer, pair_axis == 4 ? Shape{half, 2} : Shape{2, half}))
                        .widened();
  const auto table = [&](size_t index) {
    const Var rows = call.optional(3) ? call.input(index, 2).take(call.input(3, 2), 0) : call.input(index, 3);
    call.b.require(equal(rows.dim(2), half), "a table of shape {} does not have {} columns",
                   call.input(index).shape(), half);
    return rows.unsqueeze(is_packed ? 2 : 1).unsqueeze(pair_axis).cast(pairs.dtype());
  };
  const Var signs = (iota(call.b, 2).cast(pairs.dtype()) * 2.0 + -1.0).along(pair_axis, 5);
  Var result = (pairs * table(1) + pairs.reverse(pair_axis) * signs * table(2))
                   .cast(x.dtype())
                   .reshape(joined(outer, {rotated}));
  if (rotated != x.dim(3)) result = concat({result, x.slice(3, rotated, x.dim(3) - rotated)}, 3);
  return result.reshape(input.shape());
}

/// (batch, sequence, heads, depth), with each head `times` times in a row.
Var repeat_heads(Var x, int64_t times) {
  return times == 1 ? x : x.call("repeat", {}, {{"repeats", times}, {"axis", 2}});
}

/// The state is a matrix (key depth, value depth) for each batch entry and value head. Several query heads
/// may share one state, or several states one query and key.
Vars linear_attention(const NodeCall& call) {
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t key_heads = call.positive("kv_num_heads");
  const int64_t heads = call.integer("v_num_heads", 0) == 0 ? key_heads : call.positive("v_num_heads");
  const Dim group = group_size(call.b, call.positive("q_num_heads"), key_heads);
  if (heads != key_heads && (group != 1 || heads % key_heads != 0))
    fail("'v_num_heads' must be a multiple of 'kv_num_heads', and 'q_num_heads' equal to that");
  const Var query = repeat_heads(split_heads(call.input(0).widened(), group * key_heads), heads / key_heads);
  const Var key = repeat_heads(split_heads(call.input(1).widened(), key_heads), heads / key_heads);
  const Var value = split_heads(call.input(2).widened(), heads);
  const Var decay =
      rule.starts_with("gated") ? split_heads(call.input(4).widened(), heads).call("exp") : Var();
  const Var rate = rule.ends_with("delta") ? call.input(5, 3).widened() : Var();
  const Shape state_shape = {key.dim(0), heads, key.dim(3), value.dim(3)};
  const Var past = call.optional(3) ? call.input(3, 4) : full(call.b, call.input(0).dtype(), state_shape, 0);
  const Dim steps = query.dim(1);
  for (const Var x : {key, value, decay, rate}) {
    if (x) call.b.require(equal(x.dim(1), steps), "the inputs have {} and {} steps", steps, x.dim(1));
  }

  const double scale = call.number("scale", 0);
  if (steps == 0) {
    return {full(call.b, call.input(0).dtype(), {query.dim(0), 0, heads * group * value.dim(3)}, 0), past,
            full(call.b, past.dtype(), joined({query.dim(0), 0}, part(state_shape, 1)), 0)};
  }

  const LoopResult result = build_node_loop(
      call, steps, {}, {past.cast(query.dtype()).reshape(state_shape)},
      [&](const Dim& step, const Vars& carried) {
        Var state = decay ? carried[0] * decay.pick(1, step).unsqueeze(3) : carried[0];
        const Var keys = key.pick(1, step);
        Var values = value.pick(1, step).unsqueeze(2);
        if (rate)
          values = (values - matmul(keys.unsqueeze(2), state)) * rate.pick(1, step).unsqueeze(2).unsqueeze(3);
        state = (state + keys.unsqueeze(3) * values).reshape(state_shape);
        const Var queries = query.pick(1, step).reshape({query.dim(0), heads, group, query.dim(3)});
        Vars rows = {matmul(queries, state).reshape({query.dim(0), heads * group * value.dim(3)})};
        if (call.wants_output(2)) rows.push_back(state.cast(past.dtype()));
        return Trip{{state}, rows};
      });
  const Var output = result.stacks[0].transpose({1, 0, 2}) *
                     (scale != 0 ? query.number(scale) : inverse_root_of(query, query.dim(3)));
  Vars outputs = {output.cast(call.input(0).dtype()), result.state[0].cast(past.dtype())};
  if (call.wants_output(2)) outputs.push_back(result.stacks[1].move_axis(0, 1));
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
