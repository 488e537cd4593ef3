#include "compiler/llvm/expr/arithmetic.h"

#include "compiler/llvm/expr/math.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

Value divide_integers(ExprKind kind, Value a, Value b) {
  const Value zero = Value::zero(a.dtype());
  const bool has_sign = is_signed(a.dtype());
  // The hardware traps on 0, and on the lowest number over -1.
  const Value by_zero = b == zero;
  const Value by_minus_one = has_sign ? b == -1 : Value(false);
  const Value divisor = select(by_zero | by_minus_one, 1, b);
  const Value quotient = select(by_zero, zero, select(by_minus_one, -a, a / divisor));
  const Value remainder = a - quotient * b;

  const bool wants_quotient = kind == ExprKind::Divide || kind == ExprKind::FloorDiv;
  if (!has_sign || kind == ExprKind::Divide || kind == ExprKind::Remainder) {
    return wants_quotient ? quotient : remainder;
  }
  const Value rounded_up = (remainder != zero) & ((remainder ^ b) < zero) & ~by_zero;
  return wants_quotient ? quotient - cast(a.dtype(), rounded_up) : remainder + select(rounded_up, b, zero);
}

Value shift(ExprKind kind, Value x, Value count) {
  const int last = 8 * size_of(x.dtype()) - 1;
  const Value in_range = (count >= 0) & (count <= last);
  const Value safe_count = select(in_range, count, last);
  const Value shifted = kind == ExprKind::ShiftLeft ? x << safe_count : x >> safe_count;
  return kind == ExprKind::ShiftRight && is_signed(x.dtype()) ? shifted : select(in_range, shifted, 0);
}

Value extreme(ExprKind kind, Value a, Value b) {
  // The test for NaN folds away if `a` is a constant, and leaves the loop if it is a scalar.
  if (is_constant(b) || b.lanes() < a.lanes()) std::swap(a, b);
  const Value result = kind == ExprKind::Min ? min(a, b) : max(a, b);
  if (!is_float(a.dtype())) return result;
  // Choosing the NaN whose bits are all set takes an `or`. Choosing `a` would take a blend, and cost the
  // instruction for min or max.
  const Value all_set = Value::integer(a.dtype() == DType::Float32 ? DType::Int32 : DType::Int64, -1);
  return select(a != a, bitcast(a.dtype(), all_set), result);
}

Value compute_binary(ExprKind kind, Value a, Value b) {
  const bool floats = is_float(a.dtype());
  switch (kind) {
    case ExprKind::Add: return a + b;
    case ExprKind::Subtract: return a - b;
    case ExprKind::Multiply: return a * b;
    case ExprKind::Divide: return floats ? a / b : divide_integers(kind, a, b);
    case ExprKind::Remainder: return floats ? a % b : divide_integers(kind, a, b);
    case ExprKind::FloorDiv:
    case ExprKind::FloorMod: return divide_integers(kind, a, b);
    case ExprKind::Min:
    case ExprKind::Max: return extreme(kind, a, b);
    case ExprKind::Power: return power(a, b);
    case ExprKind::And: return a & b;
    case ExprKind::Or: return a | b;
    case ExprKind::Xor: return a ^ b;
    case ExprKind::ShiftLeft:
    case ExprKind::ShiftRight: return shift(kind, a, b);
    case ExprKind::Equal: return a == b;
    case ExprKind::NotEqual: return a != b;
    case ExprKind::Less: return a < b;
    case ExprKind::LessEqual: return a <= b;
    default: internal_error("not an operation on two operands");
  }
}

}  // namespace

Value apply_unary(ExprKind kind, Value x) {
  const Value wide = cast(widened(x.dtype()), x);
  switch (kind) {
    case ExprKind::Negate: return cast(x.dtype(), -wide);
    case ExprKind::Abs: return cast(x.dtype(), abs(wide));
    case ExprKind::Not: return ~x;
    default: return cast(x.dtype(), float_function(kind, wide));
  }
}

Value apply_binary(ExprKind kind, Value a, Value b) {
  const DType dtype = a.dtype();
  a = cast(widened(dtype), a);
  b = cast(widened(dtype), b);
  return cast(is_comparison(kind) ? DType::Bool : dtype, compute_binary(kind, a, b));
}

}  // namespace relay::compiler::codegen
