#include "compiler/tir/scalar.h"

#include <cstring>

#include "runtime/error.h"
#include "runtime/float16.h"
#include "vm/scalar_math.h"

namespace relay::compiler {
namespace {

Scalar integer(int64_t bits) { return {.bits = bits}; }
Scalar real(double number) { return {.number = number}; }

Scalar wrapped(DType dtype, uint64_t bits) { return integer(wrap_to(dtype, static_cast<int64_t>(bits))); }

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

UnaryOp unary_op(ExprKind kind) {
#define RELAY_CASE(name, text) \
  case ExprKind::name: return UnaryOp::name;
  switch (kind) {
    RELAY_UNARY_OPS(RELAY_CASE)
    default: internal_error("not an operation on one operand");
  }
#undef RELAY_CASE
}

BinaryOp binary_op(ExprKind kind) {
#define RELAY_CASE(name, text) \
  case ExprKind::name: return BinaryOp::name;
  switch (kind) {
    RELAY_BINARY_OPS(RELAY_CASE)
    default: internal_error("not an operation on two operands");
  }
#undef RELAY_CASE
}

int64_t wrap_to(DType dtype, int64_t bits) {
  return dtype == DType::Bool ? bits & 1 : canonical_bits(dtype, bits);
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
  if (is_float(to))
    return real(
        round_to(to, is_float(from) ? value.number : scalar_math::integer_to_float(from, to, value.bits)));
  return wrapped(to, is_float(from) ? scalar_math::float_to_integer(to, value.number) : value.bits);
}

Scalar reinterpret(Scalar value, DType from, DType to) {
  uint64_t bytes = 0;
  write_element(&bytes, from, 0, value);
  return read_element(&bytes, to, 0);
}

Scalar apply_unary(ExprKind kind, DType dtype, Scalar x) {
  if (is_float(dtype)) return real(round_to(dtype, scalar_math::compute_float(unary_op(kind), x.number)));
  if (kind == ExprKind::Not) return integer(wrap_to(dtype, ~x.bits));
  const bool negate = kind == ExprKind::Negate || (is_signed(dtype) && x.bits < 0);
  return negate ? wrapped(dtype, -static_cast<uint64_t>(x.bits)) : x;
}

Scalar apply_binary(ExprKind kind, DType dtype, Scalar a, Scalar b) {
  const BinaryOp op = binary_op(kind);
  if (is_float(dtype)) {
    return is_comparison(kind) ? integer(scalar_math::compare(op, a.number, b.number))
                               : real(round_to(dtype, scalar_math::compute_float(op, a.number, b.number)));
  }
  const auto as = [&]<typename T>(T x, T y) {
    if (is_comparison(kind)) return integer(scalar_math::compare(op, x, y));
    return wrapped(dtype, scalar_math::compute_integer(op, x, y, uint64_t{8} * size_of(dtype)));
  };
  return is_signed(dtype) ? as(a.bits, b.bits)
                          : as(static_cast<uint64_t>(a.bits), static_cast<uint64_t>(b.bits));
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
