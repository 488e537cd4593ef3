#pragma once

// Builds a loop as a closure that calls itself in tail position. A trip is one run of the body. The state is
// what a trip hands to the next. A row is a tensor that each trip gives, and a stack holds the rows of all
// trips along a new first axis.

#include <functional>

#include "compiler/ir/var.h"

namespace relay::compiler {

/// What one trip gives.
struct Trip {
  Vars state;
  /// Each must have the same shape on every trip.
  Vars rows;
  /// A scalar bool: whether to make another trip. Null means yes.
  Var proceed;
};

using LoopBody = std::function<Trip(const Dim& trip, const Vars& state)>;

struct LoopResult {
  Vars state;
  Vars stacks;
};

/// How a loop types what it carries. Here only lengths may change between trips. A front end whose values may
/// change more, as in their rank, overrides these.
class LoopTyping {
 public:
  virtual ~LoopTyping() = default;

  /// A type for a state that a trip takes as `before` and gives as `after`, or none.
  virtual Type common_type(const Type& before, const Type& after) const;
  /// The value as one of `type`, which `common_type` or `stack_type` gave.
  virtual Var carried_as(Var value, const Type& type) const;
  /// The type of a stack of `count` rows.
  virtual Type stack_type(const Type& row, const Dim& count) const;
  /// What stack number `index` is before the first trip.
  virtual Var empty_stack(Builder& b, size_t index, const Type& row) const;
  virtual Var stack_of_one(Var row) const;
  /// The stack after trip number `trip`.
  virtual Var appended(Var stack, const Dim& trip, Var row) const;
};

/// The loop makes at most `limit` trips, and none unless `start` (a scalar bool, or null) holds. `body` is
/// called several times, to find the types that hold on every trip; the last call builds the code that runs.
/// The VM appends rows to their stacks in place.
LoopResult build_loop(Builder& b, const std::optional<Dim>& limit, Var start, const Vars& initial,
                      const LoopBody& body, const LoopTyping& typing = {});

}  // namespace relay::compiler
