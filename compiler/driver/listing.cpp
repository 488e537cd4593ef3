#include "compiler/driver/listing.h"

#include "compiler/driver/kernel_sets.h"
#include "compiler/llvm/generate.h"
#include "compiler/text/print.h"
#include "runtime/float_mode.h"

namespace relay::compiler {

std::string listing(Module module, std::string_view stage, const CompileOptions& options) {
  const StandardFloatMode float_mode;
  if (stage == "relay") return print_module(module);
  stage == "optimized" ? optimize(module, options) : lower(module, options);
  if (stage == "optimized" || stage == "lowered") return print_module(module);
  const Bytecode bytecode = emit_bytecode(module, code_identity);
  std::vector<const Kernel*> kernels;
  for (const auto& kernel : bytecode.kernels) kernels.push_back(kernel.get());
  return generate_listing(kernels, options.targets[0], stage == "llvm" ? Listing::LlvmIr : Listing::Assembly);
}

}  // namespace relay::compiler
