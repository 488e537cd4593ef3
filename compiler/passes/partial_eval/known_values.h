#pragma once

// What a Builder's values tell of themselves.

#include "compiler/ir/builder.h"

namespace relay::compiler::partial_eval {

/// Whether the binding that made the value is of this kind.
template <typename Kind>
bool made_by(const Builder& b, Value value) {
  return b.definition(value) != nullptr && b.definition(value)->as<Kind>() != nullptr;
}

enum class Outcome : uint8_t { Fails, Unknown, Matches };

/// Appends the values of the pattern's variables, which are complete if it matches.
Outcome match_known(Builder& b, const Pattern& pattern, Value subject, Values& variables);

/// Whether the value is, or holds, a closure or weights: what a callee runs much faster for knowing.
bool holds_code_or_weights(const Builder& b, Value value);

/// Whether it is a constant, or has constant sizes that `declared` leaves open.
bool is_sharper_than(const Builder& b, Value value, const Type& declared);

/// Whether it is, or holds, a small constant or a constructor's value, which may decide when a recursion
/// ends.
bool may_decide_branches(const Builder& b, Value value);

}  // namespace relay::compiler::partial_eval
