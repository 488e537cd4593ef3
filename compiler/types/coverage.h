#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler::types {

/// A pattern, as text, for values that no clause matches. The patterns must all fit one type.
std::optional<std::string> missing_case(const Module& module, std::span<const Clause> clauses);

}  // namespace relay::compiler::types
