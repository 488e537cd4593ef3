#include "compiler/driver/kernel_sets.h"

#include "compiler/llvm/generate.h"

namespace relay::compiler {

KernelSet make_kernel_set(const Bytecode& bytecode, const TargetVariants& variants, const Target& target,
                          size_t index) {
  std::vector<const Kernel*> kernels;
  for (const auto& kernel : bytecode.kernels) {
    const auto found = variants.kernels.find(kernel.get());
    kernels.push_back(found == variants.kernels.end() ? kernel.get() : found->second[index].get());
  }
  KernelSet set = {target.name, target.architecture, target.features, generate_library(kernels, target)};
  set.rank = target.rank;
  const std::vector<NDArray>& constants = bytecode.program.constants;
  for (uint32_t number = 0; number < constants.size(); ++number) {
    const auto found = variants.constants.find(constants[number].get());
    if (found == variants.constants.end() || found->second[index].data() == constants[number].data())
      continue;
    set.constants.push_back({number, found->second[index]});
  }
  return set;
}

}  // namespace relay::compiler
