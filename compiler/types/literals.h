#pragma once

#include <span>

#include "compiler/ir/builder.h"

namespace relay::compiler::types {

/// Gives the operands that are literals without a suffix the element type of the others. `literals` has an
/// entry for each operand, which is null for any other value. Throws an Error if a number does not fit.
void give_literals_one_type(Builder& b, std::span<Value> operands, std::span<const Literal* const> literals);

/// The literal that arithmetic on scalar literals amounts to, as in `2 * @width`. None for any other call,
/// and for a division of integers, whose result would depend on the type that they took.
std::optional<Literal> combine_literals(const Op& op, std::span<const Literal* const> literals);

}  // namespace relay::compiler::types
