#include "compiler/tir/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/shape/interval.h"
#include "runtime/error.h"
#include "runtime/float16.h"

namespace relay::compiler {
namespace {

Scalar integer(int64_t bits) { return {.bits = bits}; }
Scalar real(double number) { return {.number = number}; }

template <typename T>
int64_t saturate(double number) {
  if (std::isnan(number)) return 0;
  if (number <= static_cast<double>(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
  if (number >= static_cast<double>(std::numeric_limits<T>::max())) {
    return static_cast<int64_t>(std::numeric_limits<T>::max());
  }
  return static_cast<int64_t>(static_cast<T>(number));
}

double float_unary(ExprKind kind, double x) {
  switch (kind) {
    case ExprKind::Negate: return -x;
    case ExprKind::Abs: return std::fabs(x);
    case ExprKind::Floor: return std::floor(x);
    case ExprKind::Ceil: return std::ceil(x);
    case ExprKind::Trunc: return std::trunc(x);
    case ExprKind::RoundEven: return std::nearbyint(x);
    case ExprKind::Sqrt: return std::sqrt(x);
    case ExprKind::Exp: return std::exp(x);
    case ExprKind::Expm1: return std::expm1(x);
    case ExprKind::Log: return std::log(x);
    case ExprKind::Log1p: return std::log1p(x);
    case ExprKind::Log2: return std::log2(x);
    case ExprKind::Log10: return std::log10(x);
    case ExprKind::Sigmoid: return 1 / (1 + std::exp(-x));
    case ExprKind::Tanh: return std::tanh(x);
    case ExprKind::Erf: return std::erf(x);
    case ExprKind::Sin: return std::sin(x);
    case ExprKind::Cos: return std::cos(x);
    case ExprKind::Tan: return std::tan(x);
    case ExprKind::Asin: return std::asin(x);
    case ExprKind::Acos: return std::acos(x);
    case ExprKind::Atan: return std::atan(x);
    case ExprKind::Sinh: return std::sinh(x);
    case ExprKind::Cosh: return std::cosh(x);
    case ExprKind::Asinh: return std::asinh(x);
    case ExprKind::Acosh: return std::acosh(x);
    case ExprKind::Atanh: return std::atanh(x);
    default: internal_error("not an operation on one float");
  }
}

double float_binary(ExprKind kind, double a, double b) {
  switch (kind) {
    case ExprKind::Add: return a + b;
    case ExprKind::Subtract: return a - b;
    case ExprKind::Multiply: return a * b;
    case ExprKind::Divide: return a / b;
    case ExprKind::Remainder: return std::fmod(a, b);
    case ExprKind::Min: return std::isnan(b) ? b : std::min(a, b);
    case ExprKind::Max: return std::isnan(b) ? b : std::max(a, b);
    case ExprKind::Power: return std::pow(a, b);
    default: internal_error("not an operation on two floats");
  }
}

template <typename T>
bool compared(ExprKind kind, T a, T b) {
  switch (kind) {
    case ExprKind::Equal: return a == b;
    case ExprKind::NotEqual: return a != b;
    case ExprKind::Less: return a < b;
    default: return a <= b;
  }
}

uint64_t unsigned_binary(ExprKind kind, uint64_t a, uint64_t b, unsigned width) {
  switch (kind) {
    case ExprKind::Add: return a + b;
    case ExprKind::Subtract: return a - b;
    case ExprKind::Multiply: return a * b;
    case ExprKind::Divide:
    case ExprKind::FloorDiv: return b == 0 ? 0 : a / b;
    case ExprKind::Remainder:
    case ExprKind::FloorMod: return b == 0 ? a : a % b;
    case ExprKind::Min: return std::min(a, b);
    case ExprKind::Max: return std::max(a, b);
    case ExprKind::And: return a & b;
    case ExprKind::Or: return a | b;
    case ExprKind::Xor: return a ^ b;
    case ExprKind::ShiftLeft: return b < width ? a << b : 0;
    case ExprKind::ShiftRight: return b < width ? a >> b : 0;
    default: internal_error("not an operation on two integers");
  }
}

int64_t signed_binary(ExprKind kind, int64_t a, int64_t b, unsigned width) {
  const bool special_divisor = b == 0 || b == -1;
  switch (kind) {
    case ExprKind::Divide: return special_divisor ? floor_quotient(a, b) : a / b;
    case ExprKind::Remainder: return special_divisor ? floor_remainder(a, b) : a % b;
    case ExprKind::FloorDiv: return floor_quotient(a, b);
    case ExprKind::FloorMod: return floor_remainder(a, b);
    case ExprKind::Min: return std::min(a, b);
    case ExprKind::Max: return std::max(a, b);
    case ExprKind::ShiftRight: return a >> std::min<uint64_t>(b, 63);
    default: return static_cast<int64_t>(unsigned_binary(kind, a, b, width));
  }
}

template <typename T>
T load(const void* data, int64_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + offset * sizeof(T), sizeof(T));
  return value;
}

template <typename T, typename From>
void store(void* data, int64_t offset, From value) {
  const auto element = static_cast<T>(value);
  std::memcpy(static_cast<char*>(data) + offset * sizeof(T), &element, sizeof(T));
}

}  // namespace

int64_t wrap_to(DType dtype, int64_t bits) {
  if (dtype == DType::Bool) return bits & 1;
  const int unused = 64 - 8 * size_of(dtype);
  const uint64_t shifted = static_cast<uint64_t>(bits) << unused;
  return is_signed(dtype) ? static_cast<int64_t>(shifted) >> unused : static_cast<int64_t>(shifted >> unused);
}

double round_to(DType dtype, double number) {
  switch (dtype) {
    case DType::Float16: return from_float16(to_float16(number));
    case DType::BFloat16: return from_bfloat16(to_bfloat16(number));
    case DType::Float32: return static_cast<float>(number);
    default: return number;
  }
}

Scalar convert(Scalar value, DType from, DType to) {
  if (to == DType::Bool) return integer(is_float(from) ? value.number != 0 : value.bits != 0);
  if (is_float(to)) {
    if (is_float(from)) return real(round_to(to, value.number));
    const auto unsigned_bits = static_cast<uint64_t>(value.bits);
    if (to == DType::Float64) {
      return real(from == DType::UInt64 ? static_cast<double>(unsigned_bits)
                                        : static_cast<double>(value.bits));
    }
    return real(round_to(
        to, from == DType::UInt64 ? static_cast<float>(unsigned_bits) : static_cast<float>(value.bits)));
  }
  if (!is_float(from)) return integer(wrap_to(to, value.bits));
  if (to == DType::UInt64) return integer(saturate<uint64_t>(value.number));
  const bool wide = to == DType::Int64 || to == DType::UInt32;
  return integer(wrap_to(to, wide ? saturate<int64_t>(value.number) : saturate<int32_t>(value.number)));
}

Scalar reinterpret(Scalar value, DType from, DType to) {
  uint64_t bytes = 0;
  write_element(&bytes, from, 0, value);
  return read_element(&bytes, to, 0);
}

Scalar apply_unary(ExprKind kind, DType dtype, Scalar x) {
  if (is_float(dtype)) return real(round_to(dtype, float_unary(kind, x.number)));
  if (kind == ExprKind::Not) return integer(wrap_to(dtype, ~x.bits));
  const bool negate = kind == ExprKind::Negate || (is_signed(dtype) && x.bits < 0);
  return negate ? integer(wrap_to(dtype, static_cast<int64_t>(0 - static_cast<uint64_t>(x.bits)))) : x;
}

Scalar apply_binary(ExprKind kind, DType dtype, Scalar a, Scalar b) {
  if (is_comparison(kind)) {
    if (is_float(dtype)) return integer(compared(kind, a.number, b.number));
    return integer(is_signed(dtype) ? compared(kind, a.bits, b.bits)
                                    : compared<uint64_t>(kind, a.bits, b.bits));
  }
  if (is_float(dtype)) return real(round_to(dtype, float_binary(kind, a.number, b.number)));
  const unsigned width = 8 * size_of(dtype);
  return integer(wrap_to(dtype, is_signed(dtype)
                                    ? signed_binary(kind, a.bits, b.bits, width)
                                    : static_cast<int64_t>(unsigned_binary(kind, a.bits, b.bits, width))));
}

Scalar read_element(const void* data, DType dtype, int64_t offset) {
  switch (dtype) {
    case DType::Bool: return integer(load<uint8_t>(data, offset) != 0);
    case DType::Int8: return integer(wrap_to(dtype, load<uint8_t>(data, offset)));
    case DType::Int16: return integer(load<int16_t>(data, offset));
    case DType::Int32: return integer(load<int32_t>(data, offset));
    case DType::UInt8: return integer(load<uint8_t>(data, offset));
    case DType::UInt16: return integer(load<uint16_t>(data, offset));
    case DType::UInt32: return integer(load<uint32_t>(data, offset));
    case DType::Float16: return real(from_float16(load<uint16_t>(data, offset)));
    case DType::BFloat16: return real(from_bfloat16(load<uint16_t>(data, offset)));
    case DType::Float32: return real(load<float>(data, offset));
    case DType::Float64: return real(load<double>(data, offset));
    default: return integer(load<int64_t>(data, offset));
  }
}

void write_element(void* data, DType dtype, int64_t offset, Scalar value) {
  switch (dtype) {
    case DType::Float16: return store<uint16_t>(data, offset, to_float16(value.number));
    case DType::BFloat16: return store<uint16_t>(data, offset, to_bfloat16(value.number));
    case DType::Float32: return store<float>(data, offset, value.number);
    case DType::Float64: return store<double>(data, offset, value.number);
    default: break;
  }
  switch (size_of(dtype)) {
    case 1: return store<uint8_t>(data, offset, value.bits);
    case 2: return store<uint16_t>(data, offset, value.bits);
    case 4: return store<uint32_t>(data, offset, value.bits);
    default: return store<int64_t>(data, offset, value.bits);
  }
}

Scalar value_of(const Expr& constant) {
  if (const Dim* dim = constant.as_dim()) return integer(dim->constant_term());
  return is_float(constant.dtype()) ? real(constant->number) : integer(constant->bits);
}

Expr to_expr(DType dtype, Scalar value) {
  return is_float(dtype) ? Expr::number(dtype, value.number) : Expr::integer(dtype, value.bits);
}

ExprKind combiner_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum: return ExprKind::Add;
    case Reduction::Product: return ExprKind::Multiply;
    case Reduction::Min: return ExprKind::Min;
    default: return ExprKind::Max;
  }
}

}  // namespace relay::compiler
