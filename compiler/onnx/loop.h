#pragma once

#include <functional>

#include "compiler/onnx/model.h"
#include "compiler/onnx/var.h"

namespace relay::compiler::onnx {

/// What one trip gives.
struct Trip {
  Vars state;
  /// Tensors to collect. Each must have the same shape on every trip.
  Vars rows;
  /// A scalar bool: whether to make another trip. Null means yes.
  Var proceed;
};

struct LoopResult {
  Vars state;
  /// The rows of all trips, along a new first axis.
  Vars stacks;
};

/// Builds a loop as a closure that calls itself in tail position. It makes at most `limit` trips, and none
/// unless `start` (a scalar bool, or null) holds. Lengths and ranks in the state may change between trips;
/// `body` is called several times to find which. Rows are appended to one tensor each, which the VM does in
/// place. `declared_rows` shape them if there is no trip.
LoopResult build_loop(Builder& b, Module& module, const std::optional<Dim>& limit, Var start,
                      const Vars& initial,
                      const std::function<Trip(const Dim& trip, const Vars& state)>& body,
                      std::span<const Declaration> declared_rows = {});

}  // namespace relay::compiler::onnx
