#pragma once

// From a typed module (see load.h) to a program.

#include <functional>
#include <span>
#include <string_view>

#include "compiler/ir/module.h"
#include "compiler/kernels/schedule.h"
#include "compiler/kernels/target.h"
#include "vm/program.h"

namespace relay::compiler {

struct CompileOptions {
  Target target = Target::native();
  /// 0 runs only the passes that are required. 1 adds partial evaluation, folding and fusion. 2 adds the
  /// changes that round differently: scales folded into weights, and Winograd convolution. 3 is the same
  /// as 2.
  int optimization_level = 3;
  WeightFormat weights = WeightFormat::Float32;
  /// Called after each pass that runs.
  std::function<void(std::string_view pass, const Module& module, double seconds)> after_pass;
};

/// The names that `after_pass` may see, in order.
std::span<const std::string_view> pass_names();

/// The first two stages of `compile`, for listings.
void optimize(Module& module, const CompileOptions& options);
void lower(Module& module, const CompileOptions& options);

Program compile(Module module, const CompileOptions& options = {});

}  // namespace relay::compiler
