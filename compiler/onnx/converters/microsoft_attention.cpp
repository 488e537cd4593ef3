// ONNX Runtime's attention operators. `past` is the keys and the values of earlier calls, and `present` is
// those with this call's. Both are (batch, heads, positions, depth).

#include "compiler/ir/walk.h"
#include "compiler/onnx/branches.h"
#include "compiler/onnx/heads.h"
#include "compiler/onnx/microsoft.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler::onnx {
namespace {

int64_t head_count(const NodeCall& call, std::string_view name) {
  const int64_t heads = call.positive(name);
  expect_between(Shape{heads}, 1, kMaxWindow, fmt::format("'{}'", name));
  return heads;
}

/// A scale of 0 means the usual one.
Attrs with_scale(const NodeCall& call, Attrs attrs) {
  if (const double scale = call.number("scale", 0); scale != 0) attrs.set("scale", scale);
  return attrs;
}

/// A mask in any of its forms, as a bool that broadcasts to (batch, heads, queries, keys).
Var visible_keys(Var mask, const Dim& batch, const Dim& keys) {
  expect_integer(mask.dtype(), "the mask");
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Var visible = mask.number(0.0) < mask;
    return (mask.rank() == 2 ? visible.unsqueeze(1) : visible).unsqueeze(1);
  }
  if (mask.rank() != 1) fail("takes a mask of rank 1, 2 or 3, not {}", to_string(mask.shape()));
  // The end of each sequence, and then perhaps the start of each.
  Builder& b = mask.builder();
  const Dim has_starts = equal(mask.size(), 2 * batch);
  b.require(equal(mask.size(), batch) || has_starts, "a mask of {} lengths does not fit a batch of {}",
            mask.size(), batch);
  const Var ends = mask.slice(0, 0, batch).along(0, 4);
  const Var starts = mask.slice(0, mask.size() - batch, batch).along(0, 4) * mask.number(has_starts);
  const Var positions = iota(b, keys).cast(mask.dtype());
  return (positions < ends).call("logical_and", {starts.call("less_equal", {positions})});
}

/// The packed result. `mask` and `bias` may be null. The first query is at the position `offset`.
Var attend(const NodeCall& call, Var queries, Var keys, Var values, Var mask, Var bias, const Dim& offset) {
  const double hidden = call.number("mask_filter_value", -10000);
  if (mask) {
    const Var zero = keys.widened().number(0.0);
    const Var added = where(visible_keys(mask, queries.dim(0), keys.dim(2)), zero, zero.number(hidden));
    bias = bias ? bias.widened() + added : added;
  }
  const Attrs attrs = with_scale(call, {{"causal", call.flag("unidirectional")}, {"offset", offset}});
  return pack_heads(swap_heads_and_sequence(
      call_leaving_out(call.b, "nn.attention", {queries, keys, values, bias}, attrs)));
}

Vars fused_attention(const NodeCall& call) {
  const Var product = matmul(call.input(0, 3), call.input(1, 2));
  return attend_to_projection(call, call.optional(2) ? product + call.input(2, 1) : product,
                              {.mask = 3, .past = 4, .bias = 5});
}

Vars multi_head_attention(const NodeCall& call) {
  const int64_t heads = head_count(call, "num_heads");
  const Dim width = call.input(0, 3).dim(2);
  const auto operand = [&](int index) {
    Var x = call.input(index);
    // Keys and values of rank 4 come from an earlier call, and have their bias already.
    if (x.rank() == 4) return x;
    if (call.optional(3)) {
      const Var bias = call.input(3, 1);
      call.b.require(index * width + x.dim(-1) <= bias.size(), "a bias of {} is too short", bias.size());
      x = x + bias.slice(0, index * width, x.dim(-1));
    }
    return swap_heads_and_sequence(split_heads(x, heads));
  };
  const Var queries = operand(0);
  Var keys = operand(1);
  Var values = operand(2);
  // A lone query sees every key.
  Dim offset = keys.dim(2) == queries.dim(2) ? 0 : select(equal(queries.dim(2), 1), keys.dim(2), 0);
  if (call.optional(6)) {
    offset = offset + call.input(6, 4).dim(2);
    keys = concat({call.input(6), keys}, 2);
    values = concat({call.input(7, 4), values}, 2);
  }
  return {attend(call, queries, keys, values, call.optional(4), call.optional(5), offset), keys, values};
}

/// `x` is (batch, sequence, heads, depth), or has its heads on `heads_axis`.
Var rotated(Var x, Var cosines, Var sines, Var positions, bool is_interleaved, int heads_axis) {
  return x.call(
      "nn.rotary_embedding", {cosines, sines, positions},
      {{"interleaved", is_interleaved}, {"features", 2 * cosines.dim(1)}, {"heads_axis", heads_axis}});
}

Var rotary_embedding_by_positions(const NodeCall& call) {
  const Var input = call.input(0);
  const Var cosines = call.input(2, 2);
  const int64_t heads = call.integer("num_heads", 0);
  const int64_t features = call.integer("rotary_embedding_dim", 0);
  // These two change nothing in ONNX Runtime's result.
  call.flag("is_packed_batching");
  call.number("scale", 1);
  call.b.require(equal(features, 0) || equal(features, 2 * cosines.dim(1)),
                 "tables of shape {} do not rotate {} features", cosines.shape(), features);
  const bool is_packed = input.rank() == 3;
  const Var x = !is_packed ? call.input(0, 4)
                           : split_heads(input, features != 0 && heads > 0
                                                    ? head_count(call, "num_heads")
                                                    : floor_div(input.dim(2), 2 * cosines.dim(1)));
  Var positions = call.input(1).cast(DType::Int64);
  if (positions.rank() < 2)
    positions = (iota(call.b, x.dim(is_packed ? 1 : 2)) + positions.scalar()).unsqueeze(0);
  return rotated(x, cosines, call.input(3, 2), positions, call.flag("interleaved"), is_packed ? 2 : 1)
      .reshape(input.shape());
}

/// Exporters narrow lengths to int32, which would hide how they follow from the inputs' shapes.
Var as_int64(Var lengths) {
  const Binding* made = lengths.builder().definition(lengths);
  const bool is_narrowed = made != nullptr && as_op(*made, CoreOp::Cast) != nullptr &&
                           lengths.with(made->args[0]).dtype() == DType::Int64;
  return is_narrowed ? lengths.with(made->args[0]) : lengths.cast(DType::Int64);
}

/// GroupQueryAttention. Each sequence of a batch has its own length, and its new positions follow that.
class GroupedQueries {
 public:
  explicit GroupedQueries(const NodeCall& call)
      : call_(call),
        b_(call.b),
        heads_(head_count(call, "num_heads")),
        key_heads_(head_count(call, "kv_num_heads")),
        batch_(call.input(0, 3).dim(0)),
        added_(call.input(0).dim(1)),
        total_(as_int64(call.input(6)).to_dim()),
        lengths_(as_int64(call.input(5)).reshape({batch_}) + 1),
        // A first prompt is padded at its end.
        starts_((lengths_ - lengths_.number(added_)) * lengths_.number(!equal(total_, added_))),
        is_windowed_(call.flag("sliding_window_cache")),
        first_rows_(is_windowed_ ? starts_ - evicted(starts_) : starts_) {}

  Vars convert() const {
    const bool is_joined = !call_.optional(1);
    const auto operand = [&](int index) {
      const int64_t count = index == 0 ? heads_ : key_heads_;
      if (!is_joined) return split_heads(call_.input(index), count);
      const int64_t first = index == 0 ? 0 : heads_ + (index - 1) * key_heads_;
      return split_heads(call_.input(0), heads_ + 2 * key_heads_).slice(2, first, count);
    };
    const Var queries = swap_heads_and_sequence(with_rotation(operand(0)));
    const Vars caches = extended_past({with_rotation(operand(1)), operand(2)});

    const bool is_causal = call_.flag("causal", true);
    Attrs attrs = with_scale(call_, {{"causal", is_causal}, {"softcap", call_.number("softcap", 0)}});
    // The window counts the query's own position.
    if (const int64_t window = call_.integer("local_window_size", -1); window != -1)
      attrs.set("left_window", call_.positive("local_window_size") - 1);
    Var bias = call_.optional(10);
    if (bias) {
      expect_rank(bias.shape(), 4, "the attention bias");
      const Shape after = {0, 0, 0, caches[0].dim(2) - bias.dim(3)};
      bias = call_.var(core::pad(b_, bias, Shape(4, 0), after, "constant", bias.number(0.0)));
    }
    if (is_windowed_ && (bias || !is_causal))
      fail("'sliding_window_cache' needs causal attention without a bias");
    const Var ends = is_causal ? first_rows_ + starts_.number(added_) : lengths_;
    const Var mixed =
        call_leaving_out(b_, "nn.attention", {queries, caches[0], caches[1], bias, ends}, attrs);
    return {pack_heads(swap_heads_and_sequence(mixed)), caches[caches.size() - 2], caches.back()};
  }

 private:
  /// A windowed cache keeps its capacity if that holds the window. A smaller one grows, as a plain one does.
  Dim spare_rows() const { return call_.input(3, 4).dim(2) - call_.positive("local_window_size"); }

  /// How many of so many positions a windowed cache has dropped. It drops all that it can when it is full.
  Var evicted(Var positions) const {
    const Var step = positions.number(max(spare_rows(), 0) + 1);
    const Var excess = maximum(positions - positions.number(call_.input(3).dim(2)), positions.number(0.0));
    return (excess + step + -1.0) / step * step * positions.number(spare_rows() >= 0);
  }

  Var with_rotation(Var x) const {
    const bool is_interleaved = call_.flag("rotary_interleaved");
    const Var cosines = call_.optional(7);
    const Var sines = call_.optional(8);
    const Var given = call_.optional(9);
    if (!call_.flag("do_rotary")) return x;
    if (!cosines || !sines) fail("'do_rotary' needs tables of cosines and sines");
    expect_rank(cosines.shape(), 2, "a table");
    const Var steps = iota(b_, added_).unsqueeze(0);
    Var positions = starts_.unsqueeze(1) + steps;
    if (given) {
      // A first prompt counts on from the first of the given positions.
      const Var all = call_.input(9, 2).cast(DType::Int64);
      const Var from_first = all.slice(0, 0, 1).slice(1, 0, 1) + steps;
      positions = where(Condition(b_, equal(total_, added_)).value, from_first, all);
    }
    return rotated(x, cosines, sines, positions, is_interleaved, 2);
  }

  /// The keys and values to attend to, given the new ones with their sequence first. Usually those simply
  /// follow the past ones. For a windowed cache, the keys and values to keep come next.
  Vars extended_past(const Vars& fresh) const {
    const Shape none = {batch_, key_heads_, 0, fresh[0].dim(3)};
    Vars past;
    for (const int which : {0, 1}) {
      const Var given =
          call_.optional(3 + which) ? call_.input(3 + which, 4) : fresh[which].number(0.0).broadcast_to(none);
      const Shape wanted = with_length(none, 2, which == 0 ? given.dim(2) : past[0].dim(2));
      b_.require(same_shape(given.shape(), wanted), "the past has the shape {}, but must have {}",
                 given.shape(), wanted);
      past.push_back(given.reshape(wanted));
    }
    const Dim before = past[0].dim(2);
    const auto extreme = [&](std::string_view kind) { return starts_.reduce(kind, {0}).to_dim(); };
    const Dim least = extreme("min");
    const Dim most = extreme("max");
    const Dim length = max(total_, before);
    const Dim evicts = is_windowed_ ? spare_rows() >= 0 : Dim(0);
    b_.require(equal(batch_, 0) || (least >= 0 && (evicts || (most <= before && most + added_ <= length))),
               "{} new positions do not fit at {} to {}, after a past of {} and within a total of {}", added_,
               least, most, before, total_);

    const Condition follows(b_, equal(least, before) && equal(total_, before + added_));
    Vars present = branch(call_.module, follows, [&](bool is_usual) {
      Vars both;
      for (const int which : {0, 1}) {
        const Var added = swap_heads_and_sequence(fresh[which]);
        both.push_back(is_usual ? concat({past[which], added}, 2)
                                : placed(past[which], added, select(evicts, before + added_, length)));
      }
      for (int which = 0; is_windowed_ && which < 2; ++which)
        both.push_back(is_usual ? both[which] : kept(both[which], select(evicts, before, length)));
      return both;
    });
    for (size_t i = 0; i < present.size(); ++i)
      present[i] = present[i].reshape(with_length(none, 2, present[i - i % 2].dim(2)));
    return present;
  }

  /// The first `capacity` rows that a windowed cache has not dropped.
  Var kept(Var staged, const Dim& capacity) const {
    const Var row = iota(b_, capacity).along(2, 4) + (evicted(lengths_) - evicted(starts_)).along(0, 4);
    const Var index = minimum(maximum(row, row.number(0.0)), row.number(staged.dim(2) - 1));
    return staged.call("gather", {index.broadcast_to(with_length(staged.shape(), 2, capacity))},
                       {{"axis", 2}});
  }

  /// Each sequence's past, then its new positions, and zeros up to `length`.
  Var placed(Var past, Var fresh, const Dim& length) const {
    const Var zero = past.number(0.0);
    const Var sources = concat({past, fresh, zero.broadcast_to(with_length(fresh.shape(), 2, 1))}, 2);
    const Var position = iota(b_, length).along(2, 4);
    const Var step = minimum(position - first_rows_.along(0, 4), position.number(added_));
    const Var index = where(step < step.number(0.0), position, step + step.number(past.dim(2)));
    return sources.call("gather", {index.broadcast_to(with_length(fresh.shape(), 2, length))}, {{"axis", 2}});
  }

  const NodeCall& call_;
  Builder& b_;
  int64_t heads_;
  int64_t key_heads_;
  Dim batch_;
  Dim added_;
  Dim total_;
  Var lengths_;
  Var starts_;
  bool is_windowed_;
  /// Where the new positions go in the cache.
  Var first_rows_;
};

Vars group_query_attention(const NodeCall& call) {
  if (call.integer("qk_output", 0) != 0) fail("is not supported with the attribute 'qk_output'");
  if (call.integer("smooth_softmax", 0) == 1) fail("is not supported with the attribute 'smooth_softmax'");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  return GroupedQueries(call).convert();
}

}  // namespace

Vars attend_to_projection(const NodeCall& call, Var projected, const AttentionInputs& inputs) {
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (call.flag(name)) fail("is not supported with the attribute '{}'", name);
  }
  const int64_t heads = head_count(call, "num_heads");
  const Dim columns = projected.dim(2);
  Shape widths(3, floor_div(columns, 3));
  if (call.has("qkv_hidden_sizes")) widths = to_shape(call.integers("qkv_hidden_sizes", 3, 0));
  expect_between(widths, 0, kMaxWindow, "the widths of queries, keys and values");
  Vars parts;
  Dim first = 0;
  for (const Dim& width : widths) {
    call.b.require(equal(widths[0] + widths[1] + widths[2], columns) && equal(floor_mod(width, heads), 0),
                   "cannot share {} columns among the queries, keys and values of {} heads", columns, heads);
    parts.push_back(swap_heads_and_sequence(split_heads(projected.slice(2, first, width), heads)));
    first = first + width;
  }
  Dim offset = 0;
  if (call.optional(inputs.past)) {
    const Var past = call.input(inputs.past, 5);
    call.b.require(equal(past.dim(0), 2), "the past must hold keys and values, but has the shape {}",
                   past.shape());
    for (const int which : {0, 1}) parts[1 + which] = concat({past.pick(0, which), parts[1 + which]}, 2);
    offset = past.dim(3);
  }
  const Var bias = inputs.bias ? call.optional(*inputs.bias) : Var();
  Vars outputs = {attend(call, parts[0], parts[1], parts[2], call.optional(inputs.mask), bias, offset)};
  if (call.wants_output(1)) outputs.push_back(concat({parts[1].unsqueeze(0), parts[2].unsqueeze(0)}, 0));
  return outputs;
}

void add_microsoft_attention_converters(Converters& table) {
  add_microsoft(table, "Attention", fused_attention);
  add_microsoft(table, "MultiHeadAttention", multi_head_attention);
  add_microsoft(table, "GroupQueryAttention", group_query_attention);
  add_microsoft(table, "RotaryEmbedding", rotary_embedding_by_positions);
}

}  // namespace relay::compiler::onnx
