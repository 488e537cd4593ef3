#include "vm/linked_program.h"

#include <algorithm>

#include "vm/kernel_host.h"
#include "vm/opcodes.h"

namespace relay {

LinkedProgram::LinkedProgram(const Program& program, const KernelSet* set) {
  for (const FunctionInfo& function : program.functions) {
    const auto inputs = static_cast<uint32_t>(function.signature.parameters.size() + function.captures);
    functions.push_back({function.code.data(), function.registers, inputs});
    for (size_t offset = 0; offset < function.code.size();) {
      const size_t size = decode(function.code, offset).size;
      longest_instruction = std::max(longest_instruction, size);
      offset += size;
    }
  }

  std::vector<NDArray> tensors = program.constants;
  if (set != nullptr) {
    for (const ConstantOverride& replacement : set->constants)
      tensors[replacement.constant] = replacement.value;
  }
  for (const NDArray& tensor : tensors) {
    constant_data.push_back(tensor.data());
    constants.push_back(tensor.rank() == 0 ? load_scalar(tensor.dtype(), tensor.data())
                                           : Register::holding(tensor.get(), Tag::Tensor));
  }

  if (program.kernels.empty()) return;
  kernels = library.emplace(set->library, program.kernels.size()).table();
  library->report_indices_to(KernelHost::report_index);
}

}  // namespace relay
