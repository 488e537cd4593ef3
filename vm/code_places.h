#pragma once

// What a program's tables say of where its instructions came from.

#include <span>
#include <string>
#include <vector>

#include "vm/failure_report.h"
#include "vm/program.h"

namespace relay {

/// An instruction of a program.
struct CodePlace {
  /// `pc` points into the code of one of the program's functions.
  CodePlace(const Program& program, const uint32_t* pc);
  CodePlace(const Program& program, const FunctionInfo& function, size_t offset)
      : program(program), function(function), offset(offset) {}

  /// Its own, then that of each inlined call that it stands in. Empty if the file does not say.
  std::span<const CodeLocation> locations() const;
  /// Never empty.
  std::vector<CallSite> calls() const;
  std::vector<std::string> notes(CodeNote::Kind kind) const;

  const Program& program;
  const FunctionInfo& function;
  size_t offset;
};

/// "model.relay:14:9", or an ONNX node.
std::string to_string(const Program& program, const CodeLocation& location);

/// The weight's name in the model, or nothing.
std::string_view constant_name(const Program& program, size_t constant);

}  // namespace relay
