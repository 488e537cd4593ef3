#include "compiler/passes/decode_weights.h"

#include "compiler/ir/walk.h"
#include "compiler/passes/fusion/group.h"

namespace relay::compiler {

void decode_unpacked_weights(Module& module) {
  for (Function& function : module.functions) {
    const fusion::Graph graph(module, function);
    for_each_binding(function.body, [&](Binding& binding) {
      if (binding.result && graph.is_narrow_constant(binding.result))
        binding = fusion::call_of(graph, fusion::map_of(graph, binding.result));
    });
  }
}

}  // namespace relay::compiler
