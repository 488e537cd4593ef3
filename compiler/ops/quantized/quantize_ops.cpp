// `quantize` and `dequantize`. A *level* is an integer that stands for (level - zero point) * scale.
// ir/packed_levels.h says how levels of fewer than 8 bits are stored.

#include <cmath>

#include "compiler/ir/packed_levels.h"
#include "compiler/ops/common.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/tir/is_nan.h"

namespace relay::compiler {
namespace {

constexpr int64_t kLeastLevelBits = 2;
constexpr int64_t kMostLevelBits = 16;
/// The last place of a float32 of this size is worth 1, so a sum with it rounds, and ends in the integer.
constexpr double kRounder = 0x1.8p23;

/// The width of levels of the type `dtype`, which `bits` may narrow.
int level_bits(const Attrs& attrs, DType dtype) {
  const int64_t width = int64_t{8} * size_of(dtype);
  if (!attrs.has("bits")) return static_cast<int>(width);
  const int64_t bits = attrs.integer("bits");
  if (bits < kLeastLevelBits || bits > kMostLevelBits)
    fail("bits must be from {} to {}, not {}", kLeastLevelBits, kMostLevelBits, bits);
  if (bits > width) fail("levels of {} bits do not fit {}", bits, to_string(dtype));
  if (bits < 8 && width != 8)
    fail("levels of {} bits are int8 or uint8, not {}\nthe zero point gives their type", bits,
         to_string(dtype));
  return static_cast<int>(bits);
}

/// A scale or a zero point, as a tensor of `shape` that has each level's own.
Tensor for_each_level(TensorCall& call, const Tensor& given, const Shape& shape, std::string_view what) {
  const int rank = static_cast<int>(shape.size());
  const int64_t block = call.attrs.integer("block_size");
  expect_between(Shape{block}, 0, kMaxWindow, "block_size");
  if (given.rank() > 1 && given.rank() != rank) {
    fail_shapes("cannot spread a {} of shape {} over {}\nit must be a scalar, a vector, or of the same rank",
                what, to_string(given.shape), to_string(shape));
  }
  if (given.size() == 1) return {given.dtype, shape, [given](const Indices&) { return given.flat(0); }};

  const bool needs_axis = block > 0 || given.rank() != rank;
  const int axis = needs_axis ? normalize_axis(call.attrs.integer("axis"), rank) : 0;
  Tensor boxes = given;
  if (given.rank() != rank) {
    boxes = {given.dtype, with_length(Shape(rank, 1), axis, given.shape[0]),
             [given, axis](const Indices& at) { return given(at[axis]); }};
  }
  const int64_t side = std::max<int64_t>(block, 1);
  const Shape counts = with_length(shape, axis, ceil_div(shape[axis], side));
  for (int i = 0; i < rank; ++i) {
    call.require(equal(boxes.shape[i], counts[i]) || equal(boxes.shape[i], 1),
                 "needs 1 or {} values of the {} along axis {} of {}, not {}", counts[i], what, i, shape,
                 boxes.shape[i]);
  }
  return {given.dtype, shape, [=](const Indices& at) {
            return boxes.broadcast_at(with_index(at, axis, floor_div(at[axis], side)), counts);
          }};
}

Tensor packed_rows(const Tensor& levels, int bits) {
  expect_min_rank(levels.shape, 1, "data that is to be packed");
  const int last = levels.rank() - 1;
  const Dim length = levels.shape.back();
  const int touched = 8 % bits == 0 ? 8 / bits : 8 / bits + 2;
  return {DType::UInt8, with_length(levels.shape, last, ceil_div(length * bits, 8)), [=](const Indices& at) {
            // The byte is gathered one byte higher, since its first level may start in the byte before.
            const Expr zero = Expr::integer(DType::Int32, 0);
            Expr word = zero;
            for (int i = 0; i < touched; ++i) {
              const Expr index = floor_div(at[last] * 8, bits) + i;
              const Expr level =
                  cast(DType::Int32, levels.at(with_index(at, last, index))) & ((1 << bits) - 1);
              const Expr place = cast(DType::Int32, index * bits - at[last] * 8 + 8);
              word = word | (guard(index < length, level, zero) << place);
            }
            return cast(DType::UInt8, word >> 8);
          }};
}

/// The levels come as int32.
Tensor unpacked_rows(TensorCall& call, const Tensor& packed, int bits, bool has_sign) {
  if (packed.dtype != DType::UInt8)
    fail("levels of {} bits are packed into uint8, not {}", bits, to_string(packed.dtype));
  expect_min_rank(packed.shape, 1, "packed data");
  const int last = packed.rank() - 1;
  const Dim bytes = packed.shape.back();
  const Dim most = floor_div(bytes * 8, bits);
  const Dim length = call.attrs.has("length") ? call.attrs.dim("length") : most;
  // The bounds keep the number of bits from wrapping around.
  if (length != most) {
    call.require(length >= 0 && length <= most && equal(ceil_div(length * bits, 8), bytes),
                 "a row of {} bytes does not hold exactly {} levels of {} bits", bytes, length, bits);
  }
  return {DType::Int32, with_length(packed.shape, last, length), [=](const Indices& at) {
            const auto byte_with = [&](const Expr& bit) {
              return cast(DType::Int32, packed.at(with_index(at, last, floor_div(bit, 8))));
            };
            const Expr first = at[last] * bits;
            Expr word = byte_with(first);
            if (8 % bits != 0) word = word | (byte_with(first + (bits - 1)) << 8);
            const Expr field = (word >> cast(DType::Int32, floor_mod(first, 8))) & ((1 << bits) - 1);
            const int sign = 1 << (bits - 1);
            return has_sign ? (field ^ sign) - sign : field;
          }};
}

bool is_literal_zero(const Expr& integer) { return identical(integer, Expr::integer(integer.dtype(), 0)); }

/// Whether a zero point is sure to be so small that `nearest_level` can take it.
bool is_small_zero(const Expr& zero) {
  return size_of(zero.dtype()) <= 2 ||
         (zero->kind == ExprKind::Constant && zero->bits >= INT16_MIN && zero->bits <= UINT16_MAX);
}

/// round_even(steps) + zero, saturated, in the low bits of an int32. `steps` is float32. This ends most
/// integer kernels, so it is written to take three instructions.
Expr nearest_level(Expr steps, const Expr& zero, int low, int high) {
  const Expr shift = cast(DType::Float32, zero);
  // NaN fails both comparisons below, and so gives the lowest level.
  if (low != 0) steps = select(is_nan(steps), 0 - shift, steps);
  steps = select(steps > low - shift, steps, low - shift);
  steps = select(steps < high - shift, steps, high - shift);
  // An odd zero point would change which way ties go.
  if (zero->kind == ExprKind::Constant && zero->bits % 2 == 0)
    return bitcast(DType::Int32, steps + (shift + kRounder));
  return bitcast(DType::Int32, steps + kRounder) + cast(DType::Int32, zero);
}

/// `level - zero` as a float32, if `level` is a uint8 that `nearest_level` has just made with that zero
/// point. An epilogue that goes on to a residual sum then never packs the level into a byte.
std::optional<Expr> rounded_steps(const Expr& level, const Expr& zero) {
  const auto operand = [](const Expr& node, ExprKind kind, size_t index) {
    return node->kind == kind ? node->operands[index] : node;
  };
  if (level.dtype() != DType::UInt8 || zero->kind != ExprKind::Constant) return std::nullopt;
  const Expr sum =
      operand(operand(operand(level, ExprKind::Cast, 0), ExprKind::Add, 0), ExprKind::Bitcast, 0);
  if (sum->kind != ExprKind::Add || sum.dtype() != DType::Float32 || !is_small_zero(zero))
    return std::nullopt;
  const Expr steps = operand(operand(sum->operands[0], ExprKind::Select, 1), ExprKind::Select, 1);
  if (!identical(level, cast(DType::UInt8, nearest_level(steps, zero, 0, UINT8_MAX)))) return std::nullopt;
  return sum - sum->operands[1];
}

Tensor quantize_rule(TensorCall& call) {
  const Tensor x = call.inputs[0];
  expect_float(x.dtype, "data");
  expect_float(call.inputs[1].dtype, "the scale");
  expect_integer(call.inputs[2].dtype, "the zero point");
  const DType dtype = call.attrs.dtype("out_dtype", call.inputs[2].dtype);
  if (!is_integer(dtype) || 8 * size_of(dtype) > kMostLevelBits)
    fail("cannot quantise to {}\nlevels are int8, uint8, int16 or uint16", to_string(dtype));
  const int bits = level_bits(call.attrs, dtype);
  const int low = is_signed(dtype) ? -(1 << (bits - 1)) : 0;
  const int high = low + (1 << bits) - 1;
  const bool ties_away = call.attrs.choice("rounding", {"even", "away"}) == 1;
  const Tensor scale = for_each_level(call, call.inputs[1], x.shape, "scale");
  const Tensor zero = for_each_level(call, call.inputs[2], x.shape, "zero point");

  const Tensor levels = {
      dtype, x.shape, [=](const Indices& at) {
        const DType real = widened(x.dtype);
        const Expr steps = cast(real, x.at(at)) / cast(real, scale.at(at));
        if (real == DType::Float32 && is_small_zero(zero.at(at)))
          return cast(dtype, nearest_level(ties_away ? round_away(steps) : steps, zero.at(at), low, high));
        Expr level = ties_away ? round_away(steps) : round_even(steps);
        if (!is_literal_zero(zero.at(at))) level = level + cast(real, zero.at(at));
        return cast(dtype, min(max(level, low), high));
      }};
  return bits < 8 ? packed_rows(levels, bits) : levels;
}

Tensor dequantize_rule(TensorCall& call) {
  Tensor levels = call.inputs[0];
  const DType zero_type = call.inputs[2].dtype;
  expect_integer(levels.dtype, "data");
  expect_float(call.inputs[1].dtype, "the scale");
  expect_integer(zero_type, "the zero point");
  const int bits = level_bits(call.attrs, packed_bits(call.attrs) != 0 ? zero_type : levels.dtype);
  if (bits < 8) {
    levels = unpacked_rows(call, levels, bits, is_signed(zero_type));
  } else if (call.attrs.has("length")) {
    fail("takes a length only for packed levels, of fewer than 8 bits");
  }
  const Tensor scale = for_each_level(call, call.inputs[1], levels.shape, "scale");
  const Tensor zero = for_each_level(call, call.inputs[2], levels.shape, "zero point");

  const auto fits_int32 = [](DType dtype) { return size_of(dtype) < 4 || dtype == DType::Int32; };
  const DType whole = fits_int32(levels.dtype) && fits_int32(zero_type) ? DType::Int32 : DType::Int64;
  const DType real = widened(scale.dtype);
  return {real, levels.shape, [=](const Indices& at) {
            if (const auto rounded = rounded_steps(levels.at(at), zero.at(at)))
              return cast(real, *rounded) * cast(real, scale.at(at));
            Expr steps = cast(whole, levels.at(at));
            if (!is_literal_zero(zero.at(at))) steps = steps - cast(whole, zero.at(at));
            return cast(real, steps) * cast(real, scale.at(at));
          }};
}

/// The entry of a table of 256 that each byte's bits name.
Tensor look_up_rule(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor table = call.inputs[1];
  if (!core::is_byte(x.dtype) || table.shape != Shape{256}) fail("takes bytes, and a table of 256");
  return {table.dtype, x.shape, [=](const Indices& at) { return table(cast(DType::UInt8, x.at(at))); }};
}

Op& with_level_attrs(Op& op) { return op.attr("axis", -1).attr("block_size", 0).attr("bits", std::nullopt); }

}  // namespace

void expect_usable_scale(Builder& b, Value scale, std::string_view what, bool may_be_zero) {
  for (const double number : b.known_numbers(scale).value_or(std::vector<double>())) {
    if (!std::isfinite(number) || (number == 0 && !may_be_zero))
      fail("{} holds {}, but a scale must be finite and not 0", what, number);
  }
}

void define_quantize_ops(OpTable& ops) {
  ops.add("prim.look_up", 2)
      .describes("bytes, table", "Gives the entry of a table of 256 that each byte's bits name.")
      .computes(look_up_rule);
  // An int8 as the uint8 that is 128 more, or the reverse.
  ops.add("prim.flip_sign", 1)
      .describes("bytes", "Turns an int8 into the uint8 that is 128 more, or the reverse.")
      .elementwise(Operands::Integer, [](Scalars x, const Attrs&) {
        if (!core::is_byte(x[0].dtype())) fail("takes int8 or uint8, not {}", to_string(x[0].dtype()));
        return cast(is_signed(x[0].dtype()) ? DType::UInt8 : DType::Int8, x[0]) ^ 0x80;
      });
  with_level_attrs(ops.add("quantize", 3))
      .describes(
          "data, scale, zero_point",
          "Gives `round(data / scale) + zero_point`, saturated to `bits` bits of `out_dtype` or of the zero "
          "point's type, with one scale in all, for each index of `axis`, or for each block along it.")
      .warns("`axis` is -1 by default, where ONNX has 1. Levels of fewer than 8 bits come packed in uint8.")
      .attr("out_dtype", "")
      .attr("rounding", "even")
      .computes(quantize_rule);
  with_level_attrs(ops.add("dequantize", 3))
      .describes("levels, scale, zero_point",
                 "Gives `(levels - zero_point) * scale`, with one scale in all, for each index of `axis`, or "
                 "for each block along it; rows of fewer than 8 `bits` are unpacked to `length`.")
      .warns("`axis` is -1 by default, where ONNX has 1.")
      .attr("length", std::nullopt)
      .computes(dequantize_rule);
}

}  // namespace relay::compiler
