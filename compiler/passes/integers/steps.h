#pragma once

// The steps of run_in_integers, in order.

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler::integers {

/// Whether the binding is a matrix product or a convolution that sums in int32.
bool is_integer_contraction(const Function& function, const Binding& binding);

/// A contraction of dequantised bytes becomes one of the bytes, times the scales. A bias that is a whole
/// number of that product of scales is added to the integers.
void contract_levels(Module& module);

/// Moves each `quantize` toward the arithmetic that made its input, and divides that arithmetic's constants
/// by its scale. One that undoes a `dequantize` disappears, and a `dequantize` moves past what picks
/// elements.
void fold_requantization(Module& module);

/// Contractions read their activations as the given type of byte, and their producers write that.
void choose_signs(Module& module, DType activations);

/// Levels that are a costly function of one byte, such as a sigmoid between two scales, come from a table.
void tabulate_functions(Module& module);

/// Constants that are added to integer sums in turn become one.
void merge_corrections(Module& module);

}  // namespace relay::compiler::integers
