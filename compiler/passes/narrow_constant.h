#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

/// A float32 tensor that the model stores in a form that contractions can read: a `dequantize` of constants
/// of at most 8 bits, or a `cast` of a float16, bfloat16, int8 or uint8 constant.
struct NarrowConstant {
  node::OpCall decoder;
  std::vector<NDArray> inputs;
};

/// None if the binding is no such call. `constant_of` gives null for a value that is not a constant.
std::optional<NarrowConstant> as_narrow_constant(const Binding& binding,
                                                 const std::function<NDArray(Value)>& constant_of);

Value build_narrow_constant(Builder& b, const NarrowConstant& constant);

/// This unpacks the levels, so it takes time and memory.
StoredWeights to_stored_weights(const NarrowConstant& constant);
/// None if more than one axis is cut into blocks, which `dequantize` cannot say. `weights` are quantised.
std::optional<NarrowConstant> from_quantized_weights(const StoredWeights& weights);

}  // namespace relay::compiler
