#pragma once

// Rough times in cycles. They choose the axis to vectorise, and say when threads pay.

#include "compiler/llvm/kernel_code.h"

namespace relay::compiler::codegen {

/// A loop whose turns share a vector. By default there is none, and the code is scalar.
struct VectorAxis {
  Dim symbol;
  /// How many lanes hold elements, on average.
  double filled = 1;

  VectorAxis() = default;
  VectorAxis(const Dim& loop, const Dim& extent, int lanes);
};

/// The Reduce and those of the same kind directly inside it, outermost first. They share one accumulator.
std::vector<Expr> reduce_chain(const Expr& reduce);

/// A typical extent of a Reduce.
int64_t estimate_extent(const Expr& reduce);

class Costs {
 public:
  explicit Costs(KernelCode& code) : code_(code), lanes_(code.target().lanes) {}

  /// One evaluation of the node, for all its lanes, not counting operands that a Reduce does not repeat.
  double of_node(const Expr& node, const VectorAxis& axis) const;
  /// One load or store of a vector whose elements are `stride` apart, or anywhere.
  double of_access(const std::optional<Dim>& stride) const;

  /// How to compute a Reduce in code that has lanes along `axis`.
  struct ReducePlan {
    /// The place in the chain of the loop to vectorise, one lane of `axis` at a time. Without one, the
    /// lanes of `axis` are reduced side by side.
    std::optional<size_t> own_axis;
    double cycles;
  };
  ReducePlan plan_reduce(const Expr& reduce, const VectorAxis& axis) const;

 private:
  /// One turn of the chain's innermost loop.
  double of_turn(std::span<const Expr> chain, const VectorAxis& axis) const;

  KernelCode& code_;
  int lanes_;
};

}  // namespace relay::compiler::codegen
