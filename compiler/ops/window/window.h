#pragma once

// Operators that slide a window, for any number of spatial axes. Data is (batch, spatial..., channels).

#include <optional>

#include "compiler/ir/core.h"

namespace relay::compiler {

/// The attribute as `count` integers from 1 to kMaxWindow. A single one stands for all.
std::vector<int64_t> per_axis(const Attrs& attrs, std::string_view name, int count);
/// Reads TVM's `strides` and `padding`, and the dilations from the attribute named.
core::Window window_of(const Attrs& attrs, int count, std::string_view dilations = "dilation");
/// How many places a window of `kernel` takes along each spatial axis of `input`. With `round_up`, the last
/// may reach past the padding.
Shape window_places(Builder& b, const Shape& input, const Shape& kernel, const core::Window& window,
                    bool round_up = false);

/// `kind` is "max", "sum", "avg" (of the elements in the data) or "padded_avg" (padding counts too).
/// `lengths` are the result's spatial lengths.
Value pool(Builder& b, Value x, std::string_view kind, const Shape& kernel, const core::Window& window,
           const Shape& lengths);

/// Weights are (input channels, window..., output channels / groups). The window's `before` and `after` are
/// cut from the full result, or added if negative: take an output padding from `after`.
Value transposed_conv(Builder& b, Value x, Value weights, const core::Window& window, int64_t groups,
                      DType dtype);

/// As core::conv, with each tap moved by `offsets`, which are (batch, result's spatial..., offset groups *
/// taps * spatial axes), and weighted by `mask`, which is (batch, result's spatial..., offset groups * taps).
/// With `hard_start`, as in TVM, a tap before the first element reads 0 rather than fading out.
Value deformable_conv(Builder& b, Value x, Value weights, Value offsets, std::optional<Value> mask,
                      const core::Window& window, int64_t groups, int64_t offset_groups,
                      bool hard_start = false);

}  // namespace relay::compiler
