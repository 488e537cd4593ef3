#include "compiler/passes/known_weights.h"

#include "compiler/ir/walk.h"

namespace relay::compiler {

std::vector<StoredWeights> known_weights(const Function& function) {
  std::vector<StoredWeights> known(function.values.size());
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) known[binding.result.id] = constant->value;
  });
  return known;
}

}  // namespace relay::compiler
