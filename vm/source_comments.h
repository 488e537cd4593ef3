#pragma once

#include <map>
#include <string>
#include <vector>

#include "vm/code_places.h"
#include "vm/opcodes.h"

namespace relay {

/// The comments of a listing, which tie instructions to the model. It sees a function's instructions in
/// order.
class SourceComments {
 public:
  explicit SourceComments(const Program& program);

  /// Starts a function, and says which registers hold its parameters.
  std::string start(const FunctionInfo& function);
  /// The lines that go above an instruction. A line or node is repeated only after another.
  std::vector<std::string> above(const CodePlace& place);
  /// The names of what an instruction makes, and of the weights that it reads.
  std::string beside(const CodePlace& place, const DecodedInstruction& instruction) const;

 private:
  std::string heading(const CodeLocation& location) const;

  const Program& program_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> texts_;  // By source and line.
  std::string last_heading_;
};

}  // namespace relay
