#include "compiler/schedule/kernel_identity.h"

namespace relay::compiler {

std::string code_identity(const Kernel& kernel) {
  std::string identity = describe(kernel);
  for (const Kernel* stage : stages_in(kernel))
    identity += (stage->schedule ? to_string(*stage->schedule) : "") + "\n";
  for (const Dim& size : kernel.sizes) identity += size.bounds().low < 0 ? '-' : '+';
  return identity;
}

std::string identity_on_all_targets(const Kernel& kernel, const TargetVariants& variants) {
  const auto found = variants.kernels.find(&kernel);
  if (found == variants.kernels.end()) return code_identity(kernel);
  std::string identity;
  for (const auto& variant : found->second) identity += code_identity(*variant) + "\n";
  return identity;
}

}  // namespace relay::compiler
