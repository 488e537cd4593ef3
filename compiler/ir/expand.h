#pragma once

#include <optional>

#include "compiler/ir/op.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// A primitive operator's meaning, for inputs of given types. Loads name the inputs by position.
struct Expansion {
  Type type;
  std::vector<Requirement> requirements;
  /// One of these two.
  std::optional<Tensor> tensor;
  std::optional<Kernel> kernel;
  /// With `tensor`: a symbol for each of its axes, and its element there. A wide concatenation of unknown
  /// shape has no element.
  Shape loops;
  Expr element;
  bool is_reshape = false;

  /// The input whose elements the result repeats in the same order, if there is one.
  std::optional<int> viewed_input(std::span<const TensorType> inputs) const;
};

/// Whether it is a concatenation of so many parts that it is copied part by part, and never fused.
bool is_wide_concat(const Op& op, size_t inputs);

/// Throws an Error if the inputs or the attributes, which must be complete, do not fit.
Expansion expand(const Op& op, std::span<const TensorType> inputs, const Attrs& attrs);

/// The result of an operator that `computes`, on inputs that are themselves rules.
Tensor compose(const Op& op, std::vector<Tensor> inputs, const Attrs& attrs);

/// The symbols as indices, with 0 for an axis of length 1.
Indices point_at(std::span<const Dim> loops);

}  // namespace relay::compiler
