#pragma once

// Follows the elements of small tensors as expressions over symbols, so that the chains of shape arithmetic
// in exported models become sizes.

#include <functional>
#include <vector>

#include "compiler/ir/type.h"
#include "compiler/shape/message.h"
#include "compiler/tir/tensor.h"

namespace relay::compiler {

struct FollowedElements {
  /// Undefined where unknown; empty if none is known.
  std::vector<Expr> elements;
  /// The checks that the known elements passed over.
  std::vector<Requirement> requirements;
  bool all_constant = false;
};

/// Gives an input's element at a row-major offset, or an undefined expression. With no offset, it gives
/// the one that the input has everywhere.
using KnownElement = std::function<Expr(int input, std::optional<int64_t> offset)>;

/// The elements of `result`, whose rule loads from buffers that stand for the inputs.
FollowedElements follow_elements(const Tensor& result, std::span<const TensorType> inputs,
                                 const KnownElement& known);

}  // namespace relay::compiler
