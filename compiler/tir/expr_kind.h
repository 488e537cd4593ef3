#pragma once

// The kinds of scalar expression, and one table of their traits.

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/dtype.h"

namespace relay::compiler {

/// Every operation is total. Integers wrap. A float16 or bfloat16 operation computes in float32 and rounds.
enum class ExprKind : uint8_t {
  Constant,     // `bits` for integers and bool (extended to 64 bits), `number` for floats; never int64
  Index,        // `dim`, as int64, or as bool if it is a condition. Every int64 constant is one of these.
  Variable,     // the loop nest's local variable number `slot`
  Accumulator,  // the sum that an epilogue receives
  Load,         // buffer `slot` at `operands`: an int64 index per axis, or one flat offset. Always in range.
  Cast,         // to bool: != 0. Float to integer: truncates, saturates to int32 (to int64 for int64 and
                // uint32, to uint64 for uint64), takes NaN to 0, then wraps to the type. An integer becomes
                // a 16-bit float by way of float32.
  Bitcast,
  Select,  // condition, then, otherwise; both sides are safe to evaluate
  Guard,   // the same, but the side not taken must neither load nor fail a check
  Check,   // condition, value: the value, or the run fails with `text` before anything uses it. Two more
           // operands, if present, are an index and a length for the message.
  Reduce,  // extent, body: `reduction` of the body, with the symbol `dim` running from 0 to extent - 1

  // One operand.
  Negate,
  Abs,
  Not,  // logical for bool, bitwise for integers
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  Sigmoid,
  Tanh,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,

  // Two operands of one type.
  Add,
  Subtract,
  Multiply,
  Divide,     // integers truncate; x / 0 is 0
  Remainder,  // has the dividend's sign, as C's % and fmod; for integers, x % 0 is x
  FloorDiv,   // by 0 as Divide
  FloorMod,   // by 0 as Remainder
  Min,        // NaN wins
  Max,        // NaN wins
  Power,
  And,
  Or,
  Xor,
  ShiftLeft,   // a count outside 0 to width - 1 shifts every bit out
  ShiftRight,  // the same; arithmetic for signed types
  Equal,
  NotEqual,
  Less,
  LessEqual,
};

/// What operands a kind has. Those of a Special kind are described beside it, above.
enum class ExprForm : uint8_t { Leaf, Special, Unary, Binary, Comparison };

/// Bits are the integers and bool. Numbers are all types but bool.
enum class OperandTypes : uint8_t { Any, Numbers, Floats, Integers, Bits };

/// What one float32 operation takes. Its value is the rough cost, in simple vector instructions.
enum class Effort : uint8_t {
  Free = 0,
  Simple = 1,
  Branch = 3,
  Division = 8,
  Polynomial = 20,   // a long chain of steps, emitted in line
  LibraryCall = 60,  // for each lane; only a few functions of float64 take one
};

struct ExprTraits {
  ExprKind kind;
  std::string_view name;
  ExprForm form;
  OperandTypes operand_types;
  Effort effort;
};

/// A row for each kind, in the enum's order.
inline constexpr auto kExprTraits = [] {
  using enum ExprKind;
  using enum ExprForm;
  using enum OperandTypes;
  using enum Effort;
  return std::to_array<ExprTraits>({
      {Constant, "constant", Leaf, Any, Free},
      {Index, "index", Leaf, Any, Free},
      {Variable, "variable", Leaf, Any, Free},
      {Accumulator, "accumulator", Leaf, Any, Free},
      {Load, "load", Special, Any, Simple},
      {Cast, "cast", Special, Any, Simple},
      {Bitcast, "bitcast", Special, Any, Simple},
      {Select, "select", Special, Any, Simple},
      {Guard, "guard", Special, Any, Branch},
      {Check, "check", Special, Any, Simple},
      {Reduce, "reduce", Special, Any, Simple},
      {Negate, "negate", Unary, Numbers, Simple},
      {Abs, "abs", Unary, Numbers, Simple},
      {Not, "not", Unary, Bits, Simple},
      {Floor, "floor", Unary, Floats, Simple},
      {Ceil, "ceil", Unary, Floats, Simple},
      {Trunc, "trunc", Unary, Floats, Simple},
      {RoundEven, "round_even", Unary, Floats, Simple},
      {Sqrt, "sqrt", Unary, Floats, Division},
      {Exp, "exp", Unary, Floats, Polynomial},
      {Expm1, "expm1", Unary, Floats, Polynomial},
      {Log, "log", Unary, Floats, Polynomial},
      {Log1p, "log1p", Unary, Floats, Polynomial},
      {Log2, "log2", Unary, Floats, Polynomial},
      {Log10, "log10", Unary, Floats, Polynomial},
      {Sigmoid, "sigmoid", Unary, Floats, Polynomial},
      {Tanh, "tanh", Unary, Floats, Polynomial},
      {Erf, "erf", Unary, Floats, Polynomial},
      {Sin, "sin", Unary, Floats, Polynomial},
      {Cos, "cos", Unary, Floats, Polynomial},
      {Tan, "tan", Unary, Floats, Polynomial},
      {Asin, "asin", Unary, Floats, Polynomial},
      {Acos, "acos", Unary, Floats, Polynomial},
      {Atan, "atan", Unary, Floats, Polynomial},
      {Sinh, "sinh", Unary, Floats, Polynomial},
      {Cosh, "cosh", Unary, Floats, Polynomial},
      {Asinh, "asinh", Unary, Floats, Polynomial},
      {Acosh, "acosh", Unary, Floats, Polynomial},
      {Atanh, "atanh", Unary, Floats, Polynomial},
      {Add, "add", Binary, Numbers, Simple},
      {Subtract, "subtract", Binary, Numbers, Simple},
      {Multiply, "multiply", Binary, Numbers, Simple},
      {Divide, "divide", Binary, Numbers, Division},
      {Remainder, "remainder", Binary, Numbers, Division},
      {FloorDiv, "floor_div", Binary, Integers, Division},
      {FloorMod, "floor_mod", Binary, Integers, Division},
      {Min, "min", Binary, Any, Simple},
      {Max, "max", Binary, Any, Simple},
      {Power, "power", Binary, Floats, Polynomial},
      {And, "and", Binary, Bits, Simple},
      {Or, "or", Binary, Bits, Simple},
      {Xor, "xor", Binary, Bits, Simple},
      {ShiftLeft, "shift_left", Binary, Integers, Simple},
      {ShiftRight, "shift_right", Binary, Integers, Simple},
      {Equal, "equal", Comparison, Any, Simple},
      {NotEqual, "not_equal", Comparison, Any, Simple},
      {Less, "less", Comparison, Any, Simple},
      {LessEqual, "less_equal", Comparison, Any, Simple},
  });
}();

constexpr const ExprTraits& traits_of(ExprKind kind) { return kExprTraits.at(static_cast<size_t>(kind)); }

/// The name in lower case, such as "floor_div".
constexpr std::string_view to_string(ExprKind kind) { return traits_of(kind).name; }
constexpr bool is_unary(ExprKind kind) { return traits_of(kind).form == ExprForm::Unary; }
constexpr bool is_comparison(ExprKind kind) { return traits_of(kind).form == ExprForm::Comparison; }
constexpr bool is_binary(ExprKind kind) {
  return traits_of(kind).form == ExprForm::Binary || is_comparison(kind);
}

constexpr Effort effort_of(ExprKind kind) { return traits_of(kind).effort; }
constexpr double instructions_for(Effort effort) { return static_cast<double>(effort); }
/// Whether no instruction computes it, as with exp and atan.
constexpr bool is_transcendental(ExprKind kind) { return effort_of(kind) == Effort::Polynomial; }

/// Whether a unary or binary operation takes operands of this type.
bool accepts(ExprKind kind, DType dtype);

}  // namespace relay::compiler
