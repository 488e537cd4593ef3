#include "compiler/passes/run_in_integers.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler {

void run_in_integers(Module& module, std::optional<DType> activations) {
  const auto has_levels = [](const Function& function) {
    return has_binding(function, integers::is_integer_contraction) ||
           has_binding(function, [](const Function&, const Binding& binding) {
             return as_op(binding, CoreOp::Quantize) != nullptr ||
                    as_op(binding, CoreOp::Dequantize) != nullptr;
           });
  };
  if (std::ranges::none_of(module.functions, has_levels)) return;
  integers::contract_levels(module);
  // Dead bindings would hide single uses from the next step.
  eliminate_dead_code(module);
  integers::fold_requantization(module);
  eliminate_dead_code(module);
  if (activations) integers::choose_signs(module, *activations);
  integers::tabulate_functions(module);
  integers::merge_corrections(module);
}

}  // namespace relay::compiler
