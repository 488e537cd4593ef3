#include "compiler/passes/known_weights.h"

#include "compiler/ir/walk.h"
#include "compiler/passes/narrow_constant.h"

namespace relay::compiler {

std::vector<StoredWeights> known_weights(const Function& function) {
  std::vector<NDArray> constants(function.values.size());
  std::vector<StoredWeights> known(function.values.size());
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) {
      known[binding.result.id] = constants[binding.result.id] = constant->value;
    } else if (const auto narrow =
                   as_narrow_constant(binding, [&](Value arg) { return constants[arg.id]; })) {
      known[binding.result.id] = to_stored_weights(*narrow);
    }
  });
  return known;
}

}  // namespace relay::compiler
