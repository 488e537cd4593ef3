#include "compiler/passes/integers/levels.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/op.h"
#include "compiler/ir/packed_levels.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler::integers {
namespace {

/// Each question looks at so many calls at most, so that the pass takes linear time.
constexpr int kMaxVisits = 64;
constexpr int64_t kMaxEvaluatedElements = 1 << 18;
/// A few factors of this size, and an integer sum, do not overflow float32.
constexpr double kLargestConstant = 0x1p24;

bool is_constant_within(Var x, int& visits) {
  if (x.builder().constant_of(x)) return true;
  const node::OpCall* call = call_that_made(x);
  if (call == nullptr || !call->op->compute || --visits < 0) return false;
  std::vector<Dim> symbols;
  collect_symbols(call->attrs, symbols);
  return symbols.empty() && std::ranges::all_of(operands_of(x), [&](Var operand) {
           return is_constant_within(operand, visits);
         });
}

/// `x` is a constant expression. Null if it is too large.
NDArray evaluated(Var x) {
  if (!provably(x.size() <= kMaxEvaluatedElements)) return {};
  if (NDArray constant = x.builder().constant_of(x)) return constant;
  std::vector<NDArray> inputs;
  for (const Var operand : operands_of(x)) {
    if (!inputs.emplace_back(evaluated(operand))) return {};
  }
  return evaluate_op(*call_that_made(x)->op, inputs, call_that_made(x)->attrs)[0];
}

bool is_moderate_constant(Var x) {
  const auto numbers = numbers_of(x);
  return numbers &&
         std::ranges::all_of(*numbers, [](double number) { return std::abs(number) <= kLargestConstant; });
}

bool is_arithmetic_within(Var x, int& visits) {
  using enum CoreOp;
  if (x.dtype() != DType::Float32 || --visits < 0) return false;
  if (is_constant_expression(x)) return is_moderate_constant(x);
  const node::OpCall* call = call_that_made(x);
  if (call == nullptr) return false;
  const Vars operands = operands_of(x);
  if (is_op(*call->op, Dequantize)) return is_moderate_constant(operands[1]);
  if (is_op(*call->op, Cast)) return operands[0].dtype() == DType::Int32;
  if (picks_elements(*call)) return is_arithmetic_within(operands[0], visits);
  return is_op(*call->op, Add, Subtract, Multiply, Relu, Maximum, Minimum, Concat) &&
         std::ranges::all_of(operands, [&](Var operand) { return is_arithmetic_within(operand, visits); });
}

/// Whether no window of a pool lies in the padding alone, where a maximum is no level's value.
bool windows_meet_data(const Attrs& pool, const Shape& input) {
  const Shape kernel = pool.dims("kernel");
  const Shape padding = pool.dims("padding");
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim last_start = (pool.dims("lengths")[axis] - 1) * pool.integers("strides")[axis] - padding[axis];
    if (pool.integers("dilation")[axis] != 1 || !provably(padding[axis] < kernel[axis]) ||
        provably(last_start >= input[axis + 1]))
      return false;
  }
  return true;
}

std::optional<Levels> levels_of_dequantize(const Vars& operands, const Attrs& attrs) {
  const Var values = operands[0];
  if (!core::is_byte(values.dtype()) || packed_bits(attrs) != 0 || attrs.integer("block_size") != 0)
    return std::nullopt;
  const auto spread = [&](Var parameter) {
    if (parameter.size() == 1) return parameter.scalar();
    if (parameter.rank() == values.rank()) return parameter;
    Shape shape(values.rank(), 1);
    shape[values.axis(attrs.integer("axis"))] = parameter.size();
    return parameter.reshape(shape);
  };
  return Levels{values, spread(operands[1]).widened(), spread(operands[2])};
}

/// A scale or a zero point of `from`, for the tensor `to` that `move` makes of that. Null if it cannot
/// follow.
Var moved_parameter(Var parameter, const node::OpCall& move, const Shape& from, const Shape& to) {
  if (parameter.rank() == 0) return parameter;
  if (is_op(*move.op, CoreOp::Transpose)) return parameter.transpose(move.attrs.integers("axes"));
  Shape shape = to;
  if (is_op(*move.op, CoreOp::Slice)) {
    Shape begin = move.attrs.dims("begin");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (parameter.shape()[axis] == 1) {
        begin[axis] = 0;
        shape[axis] = 1;
      } else if (parameter.shape()[axis] != from[axis]) {
        return {};
      }
    }
    return parameter.with(core::slice(parameter.builder(), parameter, begin, move.attrs.dims("step"), shape));
  }
  if (!is_op(*move.op, CoreOp::Reshape)) return {};
  // It follows a reshape that only adds and drops axes of length 1.
  size_t source = 0;
  for (Dim& length : shape) {
    if (length == 1) continue;
    while (source < from.size() && from[source] == 1) ++source;
    if (source == from.size() || from[source] != length) return {};
    length = parameter.shape()[source++];
  }
  return product(shape) == parameter.size() ? parameter.reshape(shape) : Var();
}

/// The level that stands for 0, in the values' type. Null if there may be none.
Var level_of_zero(const Levels& levels) {
  const DType dtype = levels.values.dtype();
  const double low = is_signed(dtype) ? INT8_MIN : 0;
  const std::optional<double> zero = number_of(levels.zero_point);
  const bool fits = levels.zero_point.dtype() == dtype || (zero && *zero >= low && *zero <= low + UINT8_MAX);
  return fits ? levels.zero_point.cast(dtype) : Var();
}

std::optional<Levels> levels_within(Var x, int& visits);

std::optional<Levels> joined_levels(Var x, int& visits) {
  std::optional<Levels> whole;
  Vars parts;
  for (const Var operand : operands_of(x)) {
    const std::optional<Levels> part = levels_within(operand, visits);
    if (!whole) whole = part;
    if (!part || part->values.dtype() != whole->values.dtype() ||
        !part->has_parameters(whole->scale, whole->zero_point))
      return std::nullopt;
    parts.push_back(part->values);
  }
  if (whole) whole->values = remade(x, parts);
  return whole;
}

std::optional<Levels> levels_within(Var x, int& visits) {
  using enum CoreOp;
  const node::OpCall* call = call_that_made(x);
  if (call == nullptr || --visits < 0) return std::nullopt;
  const Op& op = *call->op;
  if (is_op(op, Concat)) return joined_levels(x, visits);
  if (!is_op(op, Dequantize, Pad, Relu) && !picks_elements(*call)) return std::nullopt;
  Vars operands = operands_of(x);
  if (x.dtype() != DType::Float32) return std::nullopt;
  if (is_op(op, Dequantize)) return levels_of_dequantize(operands, call->attrs);

  const Shape from = operands[0].shape();
  std::optional<Levels> levels = levels_within(operands[0], visits);
  if (!levels) return std::nullopt;
  levels->scale = moved_parameter(levels->scale, *call, from, x.shape());
  levels->zero_point = moved_parameter(levels->zero_point, *call, from, x.shape());
  if (!levels->scale || !levels->zero_point) return std::nullopt;
  if (is_op(op, Pool, Relu) && !(number_of(levels->scale) > 0)) return std::nullopt;
  if (is_op(op, Pool) && !windows_meet_data(call->attrs, from)) return std::nullopt;
  operands[0] = levels->values;
  if (is_op(op, Pad, Relu)) {
    if (is_op(op, Pad) && number_of(operands[1]) != 0) return std::nullopt;
    operands = {levels->values, level_of_zero(*levels)};
    if (!operands[1]) return std::nullopt;
  }
  levels->values = is_op(op, Relu) ? maximum(operands[0], operands[1]) : remade(x, operands);
  return levels;
}

}  // namespace

const node::OpCall* call_that_made(Var x) {
  const Binding* made = x.builder().definition(x);
  return made != nullptr ? made->as<node::OpCall>() : nullptr;
}

Vars operands_of(Var x) { return to_vars(x.builder(), x.builder().definition(x)->args); }

Var remade(Var x, const Vars& operands) {
  const node::OpCall& call = *call_that_made(x);
  return x.with(x.builder().call(*call.op, to_values(operands), call.attrs));
}

bool is_constant_expression(Var x) {
  int visits = kMaxVisits;
  return is_constant_within(x, visits);
}

std::optional<std::vector<double>> numbers_of(Var x) try {
  const NDArray array = is_constant_expression(x) ? evaluated(x) : NDArray();
  if (!array) return std::nullopt;
  std::vector<double> numbers(array.size());
  for (int64_t i = 0; i < array.size(); ++i)
    numbers[i] = convert(read_element(array.data(), array.dtype(), i), array.dtype(), DType::Float64).number;
  return numbers;
} catch (const Error&) {
  return std::nullopt;  // It fails at run time, if the run gets there.
}

std::optional<double> number_of(Var x) {
  const auto numbers = x.size() == 1 ? numbers_of(x) : std::nullopt;
  return numbers ? std::optional(numbers->front()) : std::nullopt;
}

bool picks_elements(const node::OpCall& call) {
  using enum CoreOp;
  return is_op(*call.op, Reshape, Transpose, Slice, Take) ||
         (is_op(*call.op, Pool) && call.attrs.text("kind") == "max");
}

bool is_arithmetic_on_levels(Var x) {
  int visits = kMaxVisits;
  return is_arithmetic_within(x, visits);
}

bool Levels::is_uniform_along(int axis) const {
  return (scale.rank() == 0 || scale.dim(axis) == 1) && (zero_point.rank() == 0 || zero_point.dim(axis) == 1);
}

bool Levels::has_parameters(Var other_scale, Var other_zero_point) const {
  const auto are_equal = [](Var a, Var b) {
    return Value(a) == Value(b) || (number_of(a) && number_of(a) == number_of(b));
  };
  return is_per_tensor() && are_equal(scale, other_scale) && are_equal(zero_point, other_zero_point);
}

std::optional<Levels> levels_of(Var x) {
  int visits = kMaxVisits;
  return levels_within(x, visits);
}

}  // namespace relay::compiler::integers
