#pragma once

#include "compiler/ir/builder.h"

namespace relay::compiler::types {

/// Builds a `call_tir` as the text gives it. The sizes that it leaves as `?` follow from the inputs' shapes,
/// or else from the `out_type`.
Value call_kernel(Builder& builder, const node::CallTir& call, const Values& inputs);

}  // namespace relay::compiler::types
