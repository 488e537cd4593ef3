// Expr's operators and named functions.

#include "compiler/tir/expr.h"

namespace relay::compiler {

Expr operator-(const Expr& x) { return unary(ExprKind::Negate, x); }
Expr operator!(const Expr& x) { return unary(ExprKind::Not, cast(DType::Bool, x)); }
Expr operator~(const Expr& x) { return unary(ExprKind::Not, x); }
Expr operator+(const Expr& a, const Expr& b) { return binary(ExprKind::Add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return binary(ExprKind::Subtract, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return binary(ExprKind::Multiply, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return binary(ExprKind::Divide, a, b); }
Expr operator%(const Expr& a, const Expr& b) { return binary(ExprKind::Remainder, a, b); }
Expr operator&(const Expr& a, const Expr& b) { return binary(ExprKind::And, a, b); }
Expr operator|(const Expr& a, const Expr& b) { return binary(ExprKind::Or, a, b); }
Expr operator^(const Expr& a, const Expr& b) { return binary(ExprKind::Xor, a, b); }
Expr operator<<(const Expr& a, const Expr& b) { return binary(ExprKind::ShiftLeft, a, b); }
Expr operator>>(const Expr& a, const Expr& b) { return binary(ExprKind::ShiftRight, a, b); }
Expr operator==(const Expr& a, const Expr& b) { return binary(ExprKind::Equal, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return binary(ExprKind::NotEqual, a, b); }
Expr operator<(const Expr& a, const Expr& b) { return binary(ExprKind::Less, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return binary(ExprKind::LessEqual, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator&&(const Expr& a, const Expr& b) { return cast(DType::Bool, a) & cast(DType::Bool, b); }
Expr operator||(const Expr& a, const Expr& b) { return cast(DType::Bool, a) | cast(DType::Bool, b); }

Expr floor_div(const Expr& a, const Expr& b) {
  return is_float(a.dtype()) || is_float(b.dtype()) ? floor(a / b) : binary(ExprKind::FloorDiv, a, b);
}

Expr floor_mod(const Expr& a, const Expr& b) {
  if (!is_float(a.dtype()) && !is_float(b.dtype())) return binary(ExprKind::FloorMod, a, b);
  const Expr remainder = a % b;
  return select(remainder != 0 && (remainder < 0) != (b < 0), remainder + b, remainder);
}

Expr min(const Expr& a, const Expr& b) { return binary(ExprKind::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return binary(ExprKind::Max, a, b); }
Expr pow(const Expr& a, const Expr& b) { return binary(ExprKind::Power, a, b); }
Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
Expr abs(const Expr& x) { return unary(ExprKind::Abs, x); }
Expr floor(const Expr& x) { return unary(ExprKind::Floor, x); }
Expr ceil(const Expr& x) { return unary(ExprKind::Ceil, x); }
Expr round_even(const Expr& x) { return unary(ExprKind::RoundEven, x); }
Expr sqrt(const Expr& x) { return unary(ExprKind::Sqrt, x); }
Expr exp(const Expr& x) { return unary(ExprKind::Exp, x); }
Expr log(const Expr& x) { return unary(ExprKind::Log, x); }
Expr tanh(const Expr& x) { return unary(ExprKind::Tanh, x); }
Expr sigmoid(const Expr& x) { return unary(ExprKind::Sigmoid, x); }
Expr erf(const Expr& x) { return unary(ExprKind::Erf, x); }

}  // namespace relay::compiler
