#include "compiler/types/literals.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/op.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler::types {
namespace {

NDArray literal_as(const Literal& literal, DType dtype) {
  const NDArray& exact = literal.exact;
  NDArray result = NDArray::empty(dtype, exact.shape());
  for (int64_t i = 0; i < exact.size(); ++i) {
    const Scalar given = read_element(exact.data(), exact.dtype(), i);
    const Scalar converted = compiler::convert(given, exact.dtype(), dtype);
    const auto is_infinite = [](Scalar x, DType type) {
      return std::isinf(compiler::convert(x, type, DType::Float64).number);
    };
    const bool fits = is_float(dtype) ? is_infinite(converted, dtype) == is_infinite(given, exact.dtype())
                                      : converted.bits == given.bits && (is_signed(dtype) || given.bits >= 0);
    if (!fits)
      fail("{} is outside the range of {}, which is the other operand's type", literal.spelling,
           to_string(dtype));
    write_element(result.data(), dtype, i, converted);
  }
  return result;
}

}  // namespace

void give_literals_one_type(Builder& b, std::span<Value> operands, std::span<const Literal* const> literals) {
  // Among literals alone, a float goes before an integer, and int64 before int32.
  const auto authority = [&](size_t i) { return std::pair(literals[i] == nullptr, b.dtype(operands[i])); };
  std::optional<size_t> leader;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (b.type(operands[i]).as<TensorType>() == nullptr) return;
    if (!leader || authority(i) > authority(*leader)) leader = i;
  }
  for (size_t i = 0; leader && i < operands.size(); ++i) {
    const DType dtype = b.dtype(operands[*leader]);
    if (literals[i] == nullptr || b.dtype(operands[i]) == dtype || dtype == DType::Bool) continue;
    if (is_float(dtype) || !is_float(literals[i]->exact.dtype()))
      operands[i] = b.constant(literal_as(*literals[i], dtype));
  }
}

std::optional<Literal> combine_literals(const Op& op, std::span<const Literal* const> literals) {
  constexpr std::pair<std::string_view, ExprKind> kArithmetic[] = {{"add", ExprKind::Add},
                                                                   {"subtract", ExprKind::Subtract},
                                                                   {"multiply", ExprKind::Multiply},
                                                                   {"divide", ExprKind::Divide},
                                                                   {"negative", ExprKind::Negate}};
  const auto* found = std::ranges::find(kArithmetic, op.name, &std::pair<std::string_view, ExprKind>::first);
  const auto is_scalar = [](const Literal* literal) {
    return literal != nullptr && literal->exact.rank() == 0;
  };
  if (found == std::end(kArithmetic) || !std::ranges::all_of(literals, is_scalar)) return std::nullopt;

  const DType dtype = std::max(literals.front()->exact.dtype(), literals.back()->exact.dtype());
  if (found->second == ExprKind::Divide && !is_float(dtype)) return std::nullopt;
  const auto operand = [&](const Literal* literal) {
    return read_element(literal_as(*literal, dtype).data(), dtype, 0);
  };
  const Scalar result = literals.size() == 1
                            ? apply_unary(found->second, dtype, operand(literals[0]))
                            : apply_binary(found->second, dtype, operand(literals[0]), operand(literals[1]));
  Literal combined = {NDArray::empty(dtype, {}),
                      is_float(dtype) ? fmt::format("{}", result.number) : std::to_string(result.bits)};
  write_element(combined.exact.data(), dtype, 0, result);
  return combined;
}

}  // namespace relay::compiler::types
