#pragma once

// Arithmetic on scalars of every element type. Every operation is total, and means what it does in a kernel.

#include <cstdint>
#include <string>
#include <string_view>

#include "vm/register.h"

namespace relay {

// X(Name, name). The positions are stored in .rvm files.
#define RELAY_UNARY_OPS(X)   \
  X(Negate, "negate")        \
  X(Abs, "abs")              \
  X(Not, "not")              \
  X(Floor, "floor")          \
  X(Ceil, "ceil")            \
  X(Trunc, "trunc")          \
  X(RoundEven, "round_even") \
  X(Sqrt, "sqrt")            \
  X(Exp, "exp")              \
  X(Expm1, "expm1")          \
  X(Log, "log")              \
  X(Log1p, "log1p")          \
  X(Log2, "log2")            \
  X(Log10, "log10")          \
  X(Sigmoid, "sigmoid")      \
  X(Tanh, "tanh")            \
  X(Erf, "erf")              \
  X(Sin, "sin")              \
  X(Cos, "cos")              \
  X(Tan, "tan")              \
  X(Asin, "asin")            \
  X(Acos, "acos")            \
  X(Atan, "atan")            \
  X(Sinh, "sinh")            \
  X(Cosh, "cosh")            \
  X(Asinh, "asinh")          \
  X(Acosh, "acosh")          \
  X(Atanh, "atanh")

#define RELAY_BINARY_OPS(X)    \
  X(Add, "add")                \
  X(Subtract, "subtract")      \
  X(Multiply, "multiply")      \
  X(Divide, "divide")          \
  X(Remainder, "remainder")    \
  X(FloorDiv, "floor_div")     \
  X(FloorMod, "floor_mod")     \
  X(Min, "min")                \
  X(Max, "max")                \
  X(Power, "power")            \
  X(And, "and")                \
  X(Or, "or")                  \
  X(Xor, "xor")                \
  X(ShiftLeft, "shift_left")   \
  X(ShiftRight, "shift_right") \
  X(Equal, "equal")            \
  X(NotEqual, "not_equal")     \
  X(Less, "less")              \
  X(LessEqual, "less_equal")

#define RELAY_ENUMERATOR(name, text) name,
enum class UnaryOp : uint32_t { RELAY_UNARY_OPS(RELAY_ENUMERATOR) };
enum class BinaryOp : uint32_t { RELAY_BINARY_OPS(RELAY_ENUMERATOR) };
#undef RELAY_ENUMERATOR

#define RELAY_NAME(name, text) text,
inline constexpr std::string_view kUnaryOpNames[] = {RELAY_UNARY_OPS(RELAY_NAME)};
inline constexpr std::string_view kBinaryOpNames[] = {RELAY_BINARY_OPS(RELAY_NAME)};
#undef RELAY_NAME

/// The type is that of the first operand. Integers wrap; an integer divided by 0 gives 0, and leaves itself
/// as the remainder. An operation that the type lacks gives 0.
Register compute(UnaryOp op, Register x);
Register compute(BinaryOp op, Register a, Register b);

/// To bool: != 0. Float to integer: truncates, saturates to int32 (to int64 for int64 and uint32, to uint64
/// for uint64), takes NaN to 0, then wraps to the type.
Register convert(DType dtype, Register x);

/// `value`, rounded to a float type.
Register float_scalar(DType dtype, double value);

/// The value alone, such as "True", "-3" or "0.5".
std::string format_scalar(Register scalar);

}  // namespace relay
