#pragma once

// Matrices of weights side by side, in the form in which the model stores them.

#include <span>

#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

/// Whether two matrices have the same depth and are stored alike, so that joining them loses nothing.
bool can_join_columns(const StoredWeights& first, const StoredWeights& second);

/// Each part must be able to join the first.
StoredWeights join_columns(std::span<const StoredWeights> parts);

}  // namespace relay::compiler
