#pragma once

// For tests that show a program beside its exact listing.

#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::test {

/// The typed module that Relay text means.
Module typed_module(const std::string& text);

/// Printed text without its version line or spaces at the ends of lines. It starts with a line break, as a
/// raw string in a test does.
std::string tidied(const std::string& printed);

/// The module as text. Each tensor constant shows its first elements where it is bound.
std::string listing_of(const Module& module);

NDArray floats(const std::vector<int64_t>& shape, const std::vector<float>& values);
/// A float32 tensor of 1, 2, 3 and so on.
NDArray counting(const std::vector<int64_t>& shape);

}  // namespace relay::compiler::test
