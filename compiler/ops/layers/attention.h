#pragma once

// The parts of attention that its relatives and the front ends share. Queries, keys and values are (batch,
// heads, sequence, depth).

#include <functional>

#include "compiler/ir/var.h"

namespace relay::compiler {

/// How many query heads share each key head.
Dim heads_per_group(Builder& b, const Dim& query_heads, const Dim& key_heads);

/// What the products of queries and keys are multiplied by, in the type of `like`: `scale`, or by default
/// 1 / sqrt(depth).
Var score_scale(Var like, const Dim& depth, std::optional<double> scale);

/// The two functions take and give tensors of (batch, heads, queries, keys).
struct AttentionChanges {
  std::optional<double> scale;
  DType softmax_dtype;
  std::function<Var(Var)> change_scores;
  std::function<Var(Var)> change_weights;
};

/// Attention with any code before and after its softmax, in place of the masks of `nn.attention`.
Var attention_with_changes(Var query, Var key, Var value, const AttentionChanges& changes);

}  // namespace relay::compiler
