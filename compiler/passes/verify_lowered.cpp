#include "compiler/passes/verify_lowered.h"

#include "compiler/ir/kernel_call.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {

void verify_lowered(const Module& module) {
  for (const Function& function : module.functions) {
    for_each_binding(function.body, [&](const Binding& binding) {
      const auto* call = binding.as<node::CallTir>();
      if (call == nullptr) return;
      std::vector<Type> args;
      for (const Value arg : binding.args) args.push_back(function.type_of(arg));
      try {
        const Type result = check_kernel_call(*call->kernel, args, call->sizes).result;
        const Type& bound = function.type_of(binding.result);
        if (!compatible(result, bound)) fail("a kernel gives {} for {}", to_string(result), to_string(bound));
      } catch (const Error& error) {
        internal_error(fmt::format("{}: {}", to_string(binding.location), error.what()));
      }
    });
  }
}

}  // namespace relay::compiler
