#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/schedule/scheduler.h"

namespace relay::compiler {

/// Gives a kernel its schedule for one target, and returns what apply_schedule does.
using Scheduler = std::function<std::vector<NDArray>(Kernel& kernel, KnownInputs known)>;

/// The module holds the first target's kernels and weights. These are what stands for them on each target.
struct TargetVariants {
  std::unordered_map<const Kernel*, std::vector<std::shared_ptr<const Kernel>>> kernels;
  std::unordered_map<const Object*, std::vector<NDArray>> constants;
};

/// Schedules each contraction of a fused module, once for each target, and binds its weights in their
/// packed form. Equal packings of a weight share their memory. Leaves the plain weights as dead bindings.
TargetVariants pack_weights(Module& module, std::span<const Scheduler> targets);

/// Calls `visit` on each call of a contraction.
void for_each_contraction(const Module& module,
                          const std::function<void(const Binding& call, KnownInputs known)>& visit);

}  // namespace relay::compiler
