#pragma once

#include "compiler/schedule/plan.h"

namespace relay::compiler {

/// `base` is what choose_unit_operands gave.
Method plan_unit_product(const Kernel& kernel, const ProductSchedule& base, const Target& target);

}  // namespace relay::compiler
