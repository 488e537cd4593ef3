#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "compiler/bytecode/emit.h"

namespace relay::compiler::bytecode {

/// Numbers the things that instructions refer to, in order of first use, each distinct one once.
class ProgramTables {
 public:
  ProgramTables(Bytecode& output, const KernelIdentity& identity) : output_(output), identity_(identity) {}

  uint32_t constant(const NDArray& value);
  uint32_t string(const std::string& text);
  uint32_t kernel(const std::shared_ptr<const Kernel>& kernel);
  uint32_t function(int draft);
  /// Keeps the text of the line that `stored` names.
  void source_line(const CodeLocation& stored, const Location& location);

  /// The drafts that have been given numbers, in their order.
  const std::vector<int>& drafts() const { return drafts_; }

 private:
  Bytecode& output_;
  const KernelIdentity& identity_;
  std::unordered_map<const Object*, uint32_t> tensors_;
  std::map<std::pair<DType, int64_t>, uint32_t> scalars_;
  std::unordered_map<std::string, uint32_t> strings_;
  std::unordered_map<const Kernel*, uint32_t> kernels_;
  std::unordered_map<std::string, uint32_t> kernel_identities_;
  std::unordered_map<int, uint32_t> functions_;
  std::set<std::pair<uint32_t, uint32_t>> lines_;
  std::vector<int> drafts_;
};

}  // namespace relay::compiler::bytecode
