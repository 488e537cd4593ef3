#pragma once

// Scalar literals: `3`, `7i64`, `1e-05f`, `inff16`, `True`.

#include <optional>
#include <string>

#include "compiler/text/lexer.h"
#include "runtime/ndarray.h"

namespace relay::compiler::text {

/// Whether the token is a number, an infinity or NaN.
bool is_number(const Token& token);
bool is_float_number(const Token& token);
bool has_suffix(const Token& number);
/// Whether a number, perhaps after a minus sign, or a bool comes next.
bool at_literal(const Lexer& lexer);

/// Reads what `at_literal` found, as a scalar of the type that its suffix gives.
NDArray parse_literal(Lexer& lexer);
/// The same at another type, which must be able to hold that kind of literal.
NDArray parse_literal(Lexer& lexer, DType dtype);
/// The type of a number with a suffix, or of `True` or `False`.
std::optional<DType> written_dtype(const Token& literal);
/// Reads a number, perhaps after a minus sign, at full precision whatever its suffix.
double parse_double(Lexer& lexer);
int64_t parse_integer(Lexer& lexer);

/// The literal that reads back as the same bits, if the tensor is a scalar that has one.
std::optional<std::string> format_literal(const NDArray& tensor);

}  // namespace relay::compiler::text
