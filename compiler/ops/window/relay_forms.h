#pragma once

// What the quantised operators share with the plain ones: attributes, and how they are read.

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"

namespace relay::compiler {

Op& with_average_pool_attrs(Op& op, int count);
Op& with_conv_attrs(Op& op, int count);
Op& with_transposed_conv_attrs(Op& op, int count);

/// A Relay convolution, in the terms of core::conv.
struct Convolution {
  Convolution(Builder& b, Value data, Value kernel, const Attrs& attrs, int count);

  Value x;
  Value weights;
  core::Window window;
  int64_t groups;
};

/// A convolution's result, from channels last to the layout that the attributes ask for.
Value to_result_layout(Builder& b, Value result, const Attrs& attrs);

}  // namespace relay::compiler
