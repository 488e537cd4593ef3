#pragma once

#include <string>

#include "vm/program.h"

namespace relay {

struct ListingStyle {
  /// Whether comments give the model's lines, nodes and names, as far as the file has them.
  bool with_source = false;
  /// Whether to use a terminal's colours.
  bool in_colour = false;
};

/// A listing of a verified program for people: its data types, constants, kernels and functions.
std::string disassemble(const Program& program, ListingStyle style = {});

/// A listing of one of its functions.
std::string disassemble(const Program& program, const FunctionInfo& function, ListingStyle style = {});

}  // namespace relay
