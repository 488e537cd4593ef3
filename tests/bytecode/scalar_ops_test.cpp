// The VM's scalars against the compiler's, which hold and round their values differently. The arithmetic that
// they share is compared with generated code in tests/kernels.

#include "vm/scalar_ops.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

std::vector<Scalar> samples(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<Scalar> values;
  if (is_float(dtype)) {
    for (const double x : {0.0, -0.0, 0.4999, 1.0, -1.5, 2.5, 300.7, -3e9, 5e9, 1e19, 1e-7, kInfinity,
                           -kInfinity, std::nan("")}) {
      values.push_back({.number = round_to(dtype, x)});
    }
    return values;
  }
  const int64_t top = int64_t{1} << ((8 * size_of(dtype)) - 1);
  for (const int64_t x :
       std::initializer_list<int64_t>{0, 1, -1, 2, 7, -7, 8, 31, 32, 64, 2049, 16'842'753, top, ~top}) {
    values.push_back({.bits = wrap_to(dtype, x)});
  }
  return values;
}

Register as_register(DType dtype, Scalar value) {
  return is_float(dtype) ? float_scalar(dtype, value.number) : Register{value.bits, tag_of(dtype)};
}

std::string shown(Register value) {
  const std::string text = format_scalar(value);
  return std::string(to_string(value.dtype())) + " " + (text == "-nan" ? "nan" : text);
}

template <typename Check>
void for_each_sample(const Check& check) {
  for (int i = 0; i < kDTypeCount; ++i) {
    for (const Scalar x : samples(static_cast<DType>(i))) check(static_cast<DType>(i), x);
  }
}

TEST(ScalarInstructions, ConvertBetweenAllTypes) {
  for_each_sample([](DType from, Scalar x) {
    for (int i = 0; i < kDTypeCount; ++i) {
      const auto to = static_cast<DType>(i);
      EXPECT_EQ(shown(relay::convert(to, as_register(from, x))), shown(as_register(to, convert(x, from, to))))
          << shown(as_register(from, x));
    }
  });
}

TEST(ScalarInstructions, ComputeEveryUnaryOperation) {
  const auto check = [](UnaryOp op, ExprKind kind) {
    for_each_sample([&](DType dtype, Scalar x) {
      const bool is_signed_arithmetic = kind == ExprKind::Negate || kind == ExprKind::Abs;
      const bool exists = kind == ExprKind::Not  ? !is_float(dtype)
                          : is_signed_arithmetic ? dtype != DType::Bool
                                                 : is_float(dtype);
      if (!exists) return;
      EXPECT_EQ(shown(compute(op, as_register(dtype, x))),
                shown(as_register(dtype, apply_unary(kind, dtype, x))))
          << to_string(kind) << " " << shown(as_register(dtype, x));
    });
  };
#define RELAY_CHECK(name, text) check(UnaryOp::name, ExprKind::name);
  RELAY_UNARY_OPS(RELAY_CHECK)
#undef RELAY_CHECK
}

bool has_binary(ExprKind kind, DType dtype) {
  using enum ExprKind;
  if (is_comparison(kind) || kind == Min || kind == Max) return true;
  if (kind == And || kind == Or || kind == Xor) return !is_float(dtype);
  if (kind == FloorDiv || kind == FloorMod || kind == ShiftLeft || kind == ShiftRight)
    return is_integer(dtype);
  return kind == Power ? is_float(dtype) : dtype != DType::Bool;
}

TEST(ScalarInstructions, ComputeEveryBinaryOperation) {
  const auto check = [](BinaryOp op, ExprKind kind) {
    for_each_sample([&](DType dtype, Scalar a) {
      if (!has_binary(kind, dtype)) return;
      for (const Scalar b : samples(dtype)) {
        const Register expected =
            as_register(is_comparison(kind) ? DType::Bool : dtype, apply_binary(kind, dtype, a, b));
        EXPECT_EQ(shown(compute(op, as_register(dtype, a), as_register(dtype, b))), shown(expected))
            << to_string(kind) << " " << shown(as_register(dtype, a)) << ", " << shown(as_register(dtype, b));
      }
    });
  };
#define RELAY_CHECK(name, text) check(BinaryOp::name, ExprKind::name);
  RELAY_BINARY_OPS(RELAY_CHECK)
#undef RELAY_CHECK
}

}  // namespace
}  // namespace relay::compiler
