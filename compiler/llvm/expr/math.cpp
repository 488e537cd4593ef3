#include "compiler/llvm/expr/math.h"

#include "compiler/llvm/builder/control.h"
#include "compiler/llvm/expr/exponential.h"
#include "compiler/llvm/expr/float_parts.h"
#include "compiler/llvm/expr/logarithm.h"
#include "compiler/llvm/expr/trigonometry.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

Value call_for_each_lane(std::string name, const std::vector<Value>& arguments) {
  const DType dtype = arguments[0].dtype();
  if (dtype == DType::Float32) name += 'f';
  const Variable result(arguments[0]);
  loop(arguments[0].lanes(), [&](Value lane) {
    std::vector<Value> scalars;
    for (const Value& argument : arguments) scalars.push_back(extract(argument, lane));
    const Value value = call_library(name, dtype, scalars);
    result.set(insert(result.get(), lane, value));
  });
  return result.get();
}

/// x * P(s) / Q(s), where s is x * x or `limit` if that is less. Past the limit this grows beyond 1, so the
/// clamp gives exactly -1 or 1.
Value odd_saturating(Value x, double limit, const Coefficients& p, const Coefficients& q) {
  const Value square = min(limit, x * x);
  const Value numerator = x * polynomial(square, p);
  return clamp_float(numerator / polynomial(square, q), -1, 1);
}

Value tanh32(Value x) {
  return odd_saturating(x, 81, {0.999999979, 0.133810249, 0.00349558724, 2.06090692e-05, 1.33546457e-08},
                        {1, 0.467143404, 0.0258769787, 0.000328563343, 7.77655134e-07});
}

Value tanh64(Value x) {
  // From 20 on, the result rounds to 1.
  const Value grown = inline_expm1(min(20.0, abs(x)) * 2);
  return with_sign_of(x, grown / (grown + 2));
}

Value erf32(Value x) {
  return odd_saturating(
      x, 15.5, {1.12837914, 0.191050288, 0.0528197764, 0.00378951445, 0.000284761971, 2.03632146e-06},
      {1, 0.502646614, 0.114362442, 0.015017428, 0.00116711751, 3.7943298e-05});
}

Value circular32(ExprKind kind, Value x) {
  const Value near = inline_circular(kind, x);
  const Value far = abs(x) > kMaxInlineAngle;
  return choose(
      any_lane(far), [&] { return select(far, call_for_each_lane(std::string(to_string(kind)), {x}), near); },
      [&] { return near; });
}

}  // namespace

bool calls_library(ExprKind kind, DType dtype) {
  using enum ExprKind;
  return dtype == DType::Float64 &&
         (kind == Erf || kind == Sin || kind == Cos || kind == Tan || kind == Power);
}

Value float_function(ExprKind kind, Value x) {
  if (calls_library(kind, x.dtype())) return call_for_each_lane(std::string(to_string(kind)), {x});
  const auto instruction = [&](std::string_view name) {
    return intrinsic(name, x.dtype(), x.lanes(), {&x, 1});
  };
  switch (kind) {
    case ExprKind::Floor: return instruction("llvm.floor");
    case ExprKind::Ceil: return instruction("llvm.ceil");
    case ExprKind::Trunc: return instruction("llvm.trunc");
    case ExprKind::RoundEven: return instruction("llvm.roundeven");
    case ExprKind::Sqrt: return instruction("llvm.sqrt");
    case ExprKind::Exp: return inline_exp(x);
    case ExprKind::Expm1: return inline_expm1(x);
    case ExprKind::Log: return inline_log(x);
    case ExprKind::Log1p: return inline_log1p(x);
    case ExprKind::Log2: return inline_log2(x);
    case ExprKind::Log10: return inline_log10(x);
    case ExprKind::Sigmoid: return inline_sigmoid(x);
    case ExprKind::Tanh: return x.dtype() == DType::Float32 ? tanh32(x) : tanh64(x);
    case ExprKind::Erf: return erf32(x);
    case ExprKind::Sin:
    case ExprKind::Cos:
    case ExprKind::Tan: return circular32(kind, x);
    case ExprKind::Asin: return inline_asin(x);
    case ExprKind::Acos: return inline_acos(x);
    case ExprKind::Atan: return inline_atan(x);
    case ExprKind::Sinh: return inline_sinh(x);
    case ExprKind::Cosh: return inline_cosh(x);
    case ExprKind::Asinh: return inline_asinh(x);
    case ExprKind::Acosh: return inline_acosh(x);
    case ExprKind::Atanh: return inline_atanh(x);
    default: internal_error("not a function of one float");
  }
}

Value power(Value base, Value exponent) {
  if (!calls_library(ExprKind::Power, base.dtype())) return inline_power(base, exponent);
  const int lanes = std::max(base.lanes(), exponent.lanes());
  return call_for_each_lane("pow", {splat(base, lanes), splat(exponent, lanes)});
}

}  // namespace relay::compiler::codegen
