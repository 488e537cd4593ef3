#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// A loop that extends a tensor along an inner axis, as a decoder does its keys and values, would move all of
/// it at each turn. This makes the loop carry that tensor with the growing axis first, where the VM appends
/// in place. Runs before choose_layouts, which cancels the transposes that it leaves.
void grow_caches_outermost(Module& module);

}  // namespace relay::compiler
