#include "compiler/driver/listing.h"

#include "compiler/driver/kernel_listing.h"
#include "compiler/driver/kernel_sets.h"
#include "compiler/llvm/generate.h"
#include "compiler/text/print.h"
#include "runtime/float_mode.h"

namespace relay::compiler {

std::string listing(Module module, std::string_view stage, const CompileOptions& options,
                    const ListedWeights& weights) {
  const StandardFloatMode float_mode;
  if (stage == "relay") return print_module(module, weights);
  stage == "optimized" ? optimize(module, options) : lower(module, options);
  if (stage == "optimized") return print_module(module, weights);
  if (stage == "lowered") return print_after_pass(module, options.targets.at(0));
  const Bytecode bytecode = emit_bytecode(module, code_identity);
  std::vector<const Kernel*> kernels;
  for (const auto& kernel : bytecode.kernels) kernels.push_back(kernel.get());
  return generate_listing(kernels, options.targets[0], stage == "llvm" ? Listing::LlvmIr : Listing::Assembly);
}

std::string print_after_pass(const Module& module, const Target& target) {
  return print_module(module, {ListedWeights::Place::LeftOut},
                      [&](const Kernel& kernel) { return kernel_listing(kernel, target); });
}

}  // namespace relay::compiler
