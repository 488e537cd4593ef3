#pragma once

// What the steps of run_in_integers ask of a value that has been built.

#include <optional>
#include <vector>

#include "compiler/ir/var.h"

namespace relay::compiler::integers {

/// The call that made `x`, or null if no operator did.
const node::OpCall* call_that_made(Var x);
/// The arguments of that call.
Vars operands_of(Var x);
/// The same call on other arguments.
Var remade(Var x, const Vars& operands);

/// Whether constant folding will know it.
bool is_constant_expression(Var x);
/// The elements of such a value, if neither it nor a step toward it is larger than a bias.
std::optional<std::vector<double>> numbers_of(Var x);
/// The same for a tensor of one element.
std::optional<double> number_of(Var x);

/// Whether the call only picks elements of its first argument, in a way that an increasing function commutes
/// with: a reshape, a transpose, a slice, a gather or a max pool.
bool picks_elements(const node::OpCall& call);

/// Whether `x` is made of levels, integer sums and moderate constants by sums, products, bounds and
/// `picks_elements`. Then it holds no NaN.
bool is_arithmetic_on_levels(Var x);

/// A float32 tensor as (values - zero_point) * scale. The values are bytes. The other two are scalars, or
/// have the values' rank and broadcast to their shape.
struct Levels {
  Var values;
  Var scale;
  Var zero_point;

  bool is_per_tensor() const { return scale.rank() == 0 && zero_point.rank() == 0; }
  /// For levels that are per tensor.
  Var dequantized() const { return values.call("dequantize", {scale, zero_point}); }
  bool is_uniform_along(int axis) const;
  bool has_parameters(Var other_scale, Var other_zero_point) const;
};

/// `x` as levels, if it is a `dequantize`, or comes from some by operators that commute with it. Those are
/// built again, on the levels.
std::optional<Levels> levels_of(Var x);

}  // namespace relay::compiler::integers
