#include "compiler/driver/kernel_sets.h"

#include <algorithm>

#include "compiler/llvm/catalog.h"
#include "compiler/llvm/generate.h"

namespace relay::compiler {

Target without_unused_extensions(const Target& target, const Bytecode& bytecode) {
  if (target.name == target.level()) return target;
  Catalog plain = catalog_for(Target::named(target.level()));
  plain.target.core = target.core;
  const auto needs_extension = [&](const std::shared_ptr<const Kernel>& kernel) {
    return std::ranges::any_of(stages_in(*kernel), [&](const Kernel* stage) {
      const auto* product = std::get_if<ProductSchedule>(stage->schedule.get());
      if (product != nullptr && product->block_kernel &&
          std::ranges::count(plain.block_kernels, product->block_kernel->name, &BlockKernel::name) == 0)
        return true;
      const MicroKernel* micro = stage->schedule ? micro_kernel_of(*stage->schedule) : nullptr;
      return micro != nullptr &&
             std::ranges::count(plain.micro_kernels, micro->name, &MicroKernel::name) == 0;
    });
  };
  return std::ranges::any_of(bytecode.kernels, needs_extension) ? target : plain.target;
}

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
