#include <algorithm>
#include <cstring>

#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"
#include "vm/disassembler.h"
#include "vm/file_format.h"
#include "vm/outputs.h"

namespace relay::fuzz {
namespace {

void repair(std::vector<std::byte>& file) {
  FileHeader header;
  if (file.size() < sizeof header) return;
  std::memcpy(static_cast<void*>(&header), file.data(), sizeof header);
  header.file_bytes = file.size();
  header.weights_offset = std::clamp<uint64_t>(header.weights_offset, sizeof header, file.size());
  std::memcpy(file.data(), &header, sizeof header);
  WeightsChecksum weights;
  weights.advance(file);
  header.weights_checksum = weights.value();
  std::memcpy(file.data(), &header, sizeof header);
  header.checksum = header_checksum(file, header);
  std::memcpy(file.data(), &header, sizeof header);
}

}  // namespace

void try_executable(std::string_view bytes) {
  const Bytes given = std::as_bytes(std::span(bytes));
  std::vector<std::byte> file(given.begin(), given.end());
  repair(file);
  const Ref<Executable> executable = Executable::from_bytes(file);
  const Program& program = executable->program();
  disassemble(program, {.with_source = true});
  for (const FunctionInfo& function : program.functions) outputs_of(program.types, function.signature);

  // Kernels are native code, which nothing can verify. Bytecode alone must be safe to run.
  if (!program.kernels.empty()) return;
  VirtualMachine vm(executable, {.threads = 1, .run = kRunLimits});
  for (uint32_t index = 0; index < program.functions.size(); ++index) {
    if (!program.functions[index].exported) continue;
    try_call(program.types, program.functions[index].signature,
             [&](std::span<const ObjectRef> arguments) { return vm.call(index, arguments); });
  }
}

}  // namespace relay::fuzz
