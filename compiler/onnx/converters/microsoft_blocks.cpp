// ONNX Runtime's operators on weights that are quantised in blocks. Each is a `dequantize` and a reader.

#include <bit>

#include "compiler/ir/packed_levels.h"
#include "compiler/onnx/microsoft.h"
#include "compiler/ops/quantized/quantized.h"

namespace relay::compiler::onnx {
namespace {

/// The `accuracy_level` that lets the activations be rounded to int8.
constexpr int64_t kInt8Accuracy = 4;

int bits_of_levels(const NodeCall& call) {
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("the attribute 'bits' must be 2, 4 or 8, but is {}", bits);
  return static_cast<int>(bits);
}

int64_t block_size_of(const NodeCall& call, std::optional<int64_t> fallback = {}) {
  const int64_t size = call.positive("block_size", fallback);
  if (size < 16 || size > kMaxWindow || !std::has_single_bit(static_cast<uint64_t>(size)))
    fail("the attribute 'block_size' must be a power of two from 16, but is {}", size);
  return size;
}

/// The input `index`, whose elements must number those of `shape`.
Var shaped_input(const NodeCall& call, size_t index, const Shape& shape) {
  const Var given = call.input(index);
  call.b.require(equal(given.size(), product(shape)), "'{}' has the shape {}, but must hold {}",
                 call.node.inputs[index], given.shape(), shape);
  return given.reshape(shape);
}

/// Quantisers give a block of zeros the scale 0.
Var block_scales(const NodeCall& call, size_t index, const Shape& shape) {
  expect_usable_scale(call.b, call.input(index), fmt::format("the scale '{}'", call.node.inputs[index]),
                      true);
  return shaped_input(call, index, shape);
}

/// The input `index`, which packs its last axis into bytes as the levels do. By default, the middle level.
Var packed_zero_points(const NodeCall& call, size_t index, int bits, const Shape& shape) {
  if (!call.optional(index)) return call.var(call.b.integer(DType::UInt8, 1 << (bits - 1)));
  expect_same_type(call.input(index).dtype(), DType::UInt8, "the zero points and the levels");
  const int last = static_cast<int>(shape.size()) - 1;
  const Var bytes = shaped_input(call, index, with_length(shape, last, ceil_div(shape[last] * bits, 8)));
  if (bits == 8) return bytes;
  if (const NDArray known = call.b.constant_of(bytes))
    return call.var(
        call.b.constant(unpack_levels(known, bits, DType::UInt8, fixed_length(shape[last], "blocks"))));
  return bytes
      .call("dequantize", {call.b.scalar(DType::Float32, 1), bytes.number(0.0)},
            {{"bits", bits}, {"length", shape[last]}})
      .cast(DType::UInt8);
}

Var matmul_n_bits(const NodeCall& call) {
  const int bits = bits_of_levels(call);
  const int64_t block = block_size_of(call);
  const int64_t depth = call.positive("K");
  const int64_t columns = call.positive("N");
  expect_between(Shape{depth, columns}, 1, kMaxWindow, "'K' and 'N'");
  if (call.integer("weight_prepacked", 0) != 0) fail("cannot read weights that were packed for a GPU");
  expect_same_type(call.input(1).dtype(), DType::UInt8, "the weights and packed levels");

  const Shape blocks = {columns, ceil_div(depth, block)};
  const Var scales = block_scales(call, 2, blocks);
  const bool has_real_zeros = call.optional(3) && is_float(call.input(3).dtype());
  const Var levels = shaped_input(call, 1, {columns, blocks[1] * (block * bits / 8)});
  const Var zeros = has_real_zeros ? levels.number(0.0) : packed_zero_points(call, 3, bits, blocks);
  Var weights =
      levels.call("dequantize", {scales, zeros}, {{"axis", 1}, {"block_size", block}, {"bits", bits}});
  if (has_real_zeros) {
    const Var shifts = (shaped_input(call, 3, blocks).widened() * scales.widened()).unsqueeze(2);
    weights = (weights.reshape(joined(blocks, {block})) - shifts).reshape(weights.shape());
  }
  weights = weights.slice(1, 0, depth).transpose({1, 0});

  const Var x = call.input(0);
  expect_min_rank(x.shape(), 1, "the input");
  const Attrs attrs = {{"dtype", DType::Float32},
                       {"rounds_rows", call.integer("accuracy_level", 0) == kInt8Accuracy}};
  Var result =
      (x.rank() == 1 ? x.unsqueeze(0) : x).cast(DType::Float32).call("core.matmul", {weights}, attrs);
  if (call.optional(5)) result = result + shaped_input(call, 5, {columns}).cast(DType::Float32);
  return result.reshape(with_length(x.shape(), x.rank() - 1, columns)).cast(x.dtype());
}

Var gather_block_quantized(const NodeCall& call) {
  const Var data = call.input(0);
  const auto packed = call.packed_inputs.find(0);
  const bool is_in_bytes = packed == call.packed_inputs.end();
  if (is_in_bytes) expect_same_type(data.dtype(), DType::UInt8, "the table and packed levels");
  expect_min_rank(data.shape(), 1, "the table");
  const int declared_bits = bits_of_levels(call);
  const int bits = is_in_bytes ? declared_bits : packed->second.bits;
  const Shape shape = is_in_bytes ? with_length(data.shape(), data.rank() - 1, data.dim(-1) * (8 / bits))
                                  : to_shape(packed->second.shape);
  const int axis = data.axis(call.integer("quantize_axis", 1));
  const int64_t block = block_size_of(call, 128);
  const Shape blocks = with_length(shape, axis, ceil_div(shape[axis], block));

  Var zeros;
  if (is_in_bytes) {
    zeros = packed_zero_points(call, 3, bits, blocks);
  } else if (call.optional(3)) {
    const auto given = call.packed_inputs.find(3);
    if (given == call.packed_inputs.end() || given->second.dtype != packed->second.dtype)
      fail("the zero points must have the table's element type");
    zeros = call.var(call.b.constant(given->second.unpack(call.b.constant_of(call.input(3)))));
  } else {
    zeros = call.var(call.b.integer(packed->second.dtype, 0));
  }
  Attrs attrs = {{"axis", axis}, {"block_size", block}, {"bits", bits}};
  if (bits < 8) attrs.set("length", shape.back());
  const Var scales = block_scales(call, 2, blocks);
  return data.call("dequantize", {scales, zeros}, attrs)
      .take(call.input(1), call.integer("gather_axis", 0))
      .cast(scales.dtype());
}

}  // namespace

void add_microsoft_block_converters(Converters& table) {
  add_microsoft(table, "MatMulNBits", matmul_n_bits);
  add_microsoft(table, "GatherBlockQuantized", gather_block_quantized);
}

}  // namespace relay::compiler::onnx
