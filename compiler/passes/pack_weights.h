#pragma once

#include <functional>
#include <span>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Gives a kernel its schedule. `constants` has each input's value if it is known; packing replaces entries.
using Scheduler = std::function<void(Kernel& kernel, std::span<NDArray> constants)>;

/// Schedules each contraction of a lowered module, and binds its weights in their packed form. Leaves the
/// plain weights as dead bindings.
void pack_weights(Module& module, const Scheduler& schedule);

}  // namespace relay::compiler
