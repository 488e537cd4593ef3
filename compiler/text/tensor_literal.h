#pragma once

#include "compiler/ir/module.h"
#include "compiler/text/lexer.h"

namespace relay::compiler::text {

/// Reads a scalar literal, or lists of them in square brackets, as in `[[1, 2], [3, 4]]`.
node::Constant parse_constant(Lexer& lexer);

/// The literal that reads back as the same tensor, if it is small and has one.
std::optional<std::string> format_tensor_literal(const NDArray& tensor);

}  // namespace relay::compiler::text
