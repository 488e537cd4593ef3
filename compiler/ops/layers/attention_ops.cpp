// Attention, as a product, a softmax and a second product, which fusion joins into one kernel.
//
// A group is the query heads that share one key head. It gets an axis of its own, over which keys and values
// broadcast, so a grouped tensor is (batch, key heads, group, sequence, depth).

#include <limits>

#include "compiler/ops/common.h"
#include "compiler/ops/layers/attention.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler {
namespace {

constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

/// Splits axis 1 into (key heads, group).
Var grouped(Var x, const Dim& key_heads, const Dim& group) {
  const Shape heads = x.dim(1) == 1 ? Shape{1, 1} : Shape{key_heads, group};
  if (x.dim(1) != 1) x = x.broadcast_to(with_length(x.shape(), 1, key_heads * group));
  return x.reshape(joined({x.dim(0)}, heads, part(x.shape(), 2)));
}

Var ungrouped(Var x) { return x.reshape(joined({x.dim(0), x.dim(1) * x.dim(2)}, part(x.shape(), 3))); }

void check_attention_operands(Var query, Var key, Var value) {
  expect_rank(query.shape(), 4, "queries");
  expect_rank(key.shape(), 4, "keys");
  expect_rank(value.shape(), 4, "values");
  expect_float(query.dtype(), "queries");
  query.builder().require(equal(value.dim(1), key.dim(1)),
                          "needs as many heads of values as of keys, not {} and {}", value.dim(1),
                          key.dim(1));
}

/// The scaled products of queries and keys, grouped.
Var scaled_scores(Var query, Var key, std::optional<double> scale) {
  const Dim group = heads_per_group(query.builder(), query.dim(1), key.dim(1));
  const Var products = matmul(grouped(query, key.dim(1), group), key.unsqueeze(2).transpose({0, 1, 2, 4, 3}),
                              widened(query.dtype()));
  return products * score_scale(products, query.dim(3), scale);
}

std::optional<Dim> bounded_attribute(const Attrs& attrs, std::string_view name, int64_t least, int64_t most) {
  if (!attrs.has(name)) return std::nullopt;
  expect_between(Shape{attrs.dim(name)}, least, most, name);
  return attrs.dim(name);
}

/// Which keys each query may see.
class Visibility {
 public:
  /// `scores` is the shape of the grouped scores.
  Visibility(Builder& b, const Values& args, const Attrs& attrs, Shape scores)
      : b_(b),
        shape_(std::move(scores)),
        mask_(optional_operand(b, args, 3)),
        lengths_(optional_operand(b, args, 4)),
        is_causal_(attrs.flag("causal")),
        offset_(bounded_attribute(attrs, "offset", INT64_MIN / 2, INT64_MAX / 2)),
        left_window_(bounded_attribute(attrs, "left_window", 0, INT64_MAX)),
        right_window_(bounded_attribute(attrs, "right_window", 0, INT64_MAX)) {
    if (mask_) {
      if (mask_.rank() > 4) expect_rank(mask_.shape(), 4, "the mask");
      mask_ = grouped(mask_.reshape(joined(Shape(4 - mask_.rank(), 1), mask_.shape())), shape_[1], shape_[2]);
    }
    if (lengths_) {
      expect_integer(lengths_.dtype(), "lengths");
      lengths_ = lengths_.cast(DType::Int64).along(0, 5);
    }
    if (!offset_ && !lengths_) offset_ = shape_[4] - shape_[3];
  }

  /// `scores`, with minus infinity for each hidden key.
  Var applied_to(Var scores) const {
    const Var hidden = scores.number(kHiddenScore);
    if (mask_)
      scores =
          mask_.dtype() == DType::Bool ? where(mask_, scores, hidden) : scores + mask_.cast(scores.dtype());
    const Var key = iota(b_, shape_[4]);
    const Var query = query_positions();
    if (is_causal_) scores = where(query < key, hidden, scores);
    if (left_window_) scores = where(key.number(*left_window_) < query - key, hidden, scores);
    if (right_window_) scores = where(key.number(*right_window_) < key - query, hidden, scores);
    return lengths_ ? where(key < lengths_, scores, hidden) : scores;
  }

  /// Whether each query sees no key, as a column. Null if that cannot happen. `zero` has the scores' type.
  Var blind_queries(Var zero) const {
    if (mask_) return applied_to(zero).reduce("max", {-1}).call("equal", {zero.number(kHiddenScore)});
    if (lengths_ || left_window_) return sees_empty_range();
    if ((!is_causal_ && !right_window_) || provably(*offset_ >= 0)) return {};
    // Only a query that lies before the first key, by more than it may look ahead, is left without one.
    const Var query = query_positions();
    return query.number(is_causal_ ? Dim(0) : *right_window_) < -query;
  }

 private:
  Var sees_empty_range() const {
    const Var query = query_positions();
    const Var keys = query.number(shape_[4]);
    const Var end = lengths_ ? minimum(lengths_, keys) : keys;
    // A window holds the query's own position, so it is empty only if it lies outside the keys.
    Var is_blind = end < end.number(1.0);
    const auto also = [&](Var condition) { is_blind = is_blind.call("logical_or", {condition}); };
    if (left_window_) also(query.number(*left_window_) < query - end + 1);
    if (is_causal_ || right_window_) also(query.number(is_causal_ ? Dim(0) : *right_window_) < -query);
    return is_blind;
  }

  /// Each query's position among the keys, as a column.
  Var query_positions() const {
    const Var rows = iota(b_, shape_[3]).unsqueeze(1);
    return rows + (offset_ ? rows.number(*offset_) : lengths_ - rows.number(shape_[3]));
  }

  Builder& b_;
  Shape shape_;
  Var mask_;
  Var lengths_;
  bool is_causal_;
  /// None if the queries end with each batch entry's valid keys.
  std::optional<Dim> offset_;
  std::optional<Dim> left_window_;
  std::optional<Dim> right_window_;
};

Value attention(Builder& b, const Values& args, const Attrs& attrs) {
  const Var query(b, args[0]);
  const Var key(b, args[1]);
  const Var value(b, args[2]);
  check_attention_operands(query, key, value);
  const DType wide = widened(query.dtype());
  const DType softmax_dtype = attrs.dtype("softmax_dtype", wide);
  expect_float(softmax_dtype, "a softmax");

  const Var scaled =
      scaled_scores(query, key, attrs.has("scale") ? std::optional(attrs.number("scale")) : std::nullopt);
  const double cap = attrs.number("softcap");
  const Var capped = cap > 0 ? (scaled * (1 / cap)).call("tanh") * cap : scaled;
  const Visibility visibility(b, args, attrs, capped.shape());
  const Var masked = visibility.applied_to(capped).reshape(capped.shape());
  Var weights = query.with(core::softmax(b, masked.cast(softmax_dtype), 4)).cast(wide);
  Var mixed = matmul(weights, value.unsqueeze(2), wide);
  // A query that sees no key gives zeros. Asking the masks, not the result, lets a NaN in the data show.
  const Var zero = mixed.number(0.0);
  if (const Var is_blind = visibility.blind_queries(zero)) {
    mixed = where(is_blind, zero, mixed);
    weights = where(is_blind, zero, weights);
  }

  const Var result = ungrouped(mixed.cast(query.dtype()));
  if (!attrs.has("with_scores")) return result;
  const Var stages[] = {scaled, capped, masked, weights};
  const Var scores = stages[attrs.choice("with_scores", {"scaled", "capped", "masked", "weights"})];
  return b.tuple({result, ungrouped(scores.cast(query.dtype()))});
}

}  // namespace

Dim heads_per_group(Builder& b, const Dim& query_heads, const Dim& key_heads) {
  if (query_heads == key_heads) return 1;
  b.require(equal(floor_mod(query_heads, key_heads), 0), "cannot share {} key heads among {} query heads",
            key_heads, query_heads);
  return floor_div(query_heads, key_heads);
}

Var score_scale(Var like, const Dim& depth, std::optional<double> scale) {
  return scale ? like.number(*scale) : like.number(1.0) / like.number(depth).call("sqrt");
}

Var attention_with_changes(Var query, Var key, Var value, const AttentionChanges& changes) {
  check_attention_operands(query, key, value);
  const auto changed = [](Var x, const std::function<Var(Var)>& change) {
    return change ? change(ungrouped(x)).reshape(x.shape()) : x;
  };
  const Var scores =
      changed(scaled_scores(query, key, changes.scale).cast(changes.softmax_dtype), changes.change_scores);
  const Var weights =
      changed(scores.with(core::softmax(scores.builder(), scores, 4)), changes.change_weights);
  return ungrouped(matmul(weights, value.unsqueeze(2), widened(changes.softmax_dtype)).cast(value.dtype()));
}

void define_attention_ops(OpTable& ops) {
  ops.add("nn.attention", 3, 5)
      .describes("query, key, value[, mask, lengths]",
                 "Gives `softmax(query * transpose(key) * scale) * value`, for operands of (batch, heads, "
                 "sequence, depth).")
      .warns(
          "With `causal`, the queries are the last of the keys' positions unless `offset` is given. PyTorch "
          "makes them the first.")
      .attr("scale", std::nullopt)
      .attr("causal", false)
      .attr("offset", std::nullopt)
      .attr("left_window", std::nullopt)
      .attr("right_window", std::nullopt)
      .attr("softcap", 0.0)
      .attr("softmax_dtype", "")
      .attr("with_scores", std::nullopt)
      .decomposes(attention);
}

}  // namespace relay::compiler
