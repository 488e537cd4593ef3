#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Gives a kernel its schedule for one target. `constants` has each input's value if it is known; packing
/// replaces entries.
using Scheduler = std::function<void(Kernel& kernel, std::span<NDArray> constants)>;

/// The module holds the first target's kernels and weights. These are what stands for them on each target.
struct TargetVariants {
  std::unordered_map<const Kernel*, std::vector<std::shared_ptr<const Kernel>>> kernels;
  std::unordered_map<const Object*, std::vector<NDArray>> constants;
};

/// Schedules each contraction of a lowered module, once for each target, and binds its weights in their
/// packed form. Equal packings of a weight share their memory. Leaves the plain weights as dead bindings.
TargetVariants pack_weights(Module& module, std::span<const Scheduler> targets);

/// Calls `visit` on each call of a contraction, with each input's value if it is known.
void for_each_contraction(
    const Module& module,
    const std::function<void(const Binding& call, std::span<const NDArray> constants)>& visit);

}  // namespace relay::compiler
