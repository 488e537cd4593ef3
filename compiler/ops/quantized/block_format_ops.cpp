// GGUF's quantised formats. Each stores a run of values, with their scales, in a block of fixed size.

#include <algorithm>
#include <array>

#include "compiler/ops/common.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

Expr as_float32(const Expr& x) { return cast(DType::Float32, x); }

/// Reads the parts of one block, at offsets in bytes. Integers are int32.
struct PackedBlock {
  Expr byte(const Expr& offset) const { return cast(DType::Int32, bytes(start + offset)); }
  Expr signed_byte(const Expr& offset) const { return cast(DType::Int32, cast(DType::Int8, byte(offset))); }
  Expr two_bytes(int offset) const { return byte(offset) | byte(offset + 1) << 8; }
  Expr half(int offset) const {
    return as_float32(bitcast(DType::Float16, cast(DType::UInt16, two_bytes(offset))));
  }
  Expr single(int offset) const {
    return bitcast(DType::Float32, two_bytes(offset) | two_bytes(offset + 2) << 16);
  }

  /// Entry `index` of an array of `bits`-bit fields. Consecutive entries fill the lowest field of `lanes`
  /// bytes, then their next field, and so on, before they move to the next `lanes` bytes.
  Expr field(int offset, int bits, int lanes, const Expr& index) const {
    const int per_byte = 8 / bits;
    const Expr holder = byte(floor_div(index, lanes * per_byte) * lanes + floor_mod(index, lanes) + offset);
    const Expr shift = cast(DType::Int32, floor_mod(floor_div(index, lanes), per_byte) * bits);
    return holder >> shift & ((1 << bits) - 1);
  }

  Tensor bytes;
  Expr start;
};

template <size_t N>
Expr looked_up(const std::array<int, N>& table, const Expr& index) {
  Expr entry = Expr::integer(DType::Int32, table[0]);
  for (size_t i = 1; i < N; ++i) entry = select(index == i, Expr::integer(DType::Int32, table[i]), entry);
  return as_float32(entry);
}

/// The unevenly spaced levels of the IQ4 formats.
Expr nonlinear_level(const Expr& code) {
  return looked_up(std::array{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                   code);
}

/// Twice the value of a 4-bit float.
Expr doubled_float4(const Expr& code) {
  const Expr magnitude = looked_up(std::array{0, 1, 2, 3, 4, 6, 8, 12}, code & 7);
  return select(code > 8, -magnitude, magnitude);
}

/// For exponents from -126 to 127.
Expr power_of_two(const Expr& exponent) { return bitcast(DType::Float32, (exponent + 127) << 23); }

/// Five-bit codes: 32 high bits, then the low nibbles.
Expr five_bits(const PackedBlock& block, int offset, const Expr& i) {
  return block.field(offset + 4, 4, 16, i) | block.field(offset, 1, 1, i) << 4;
}

Expr decode_q2_k(const PackedBlock& block, const Expr& i) {
  const Expr factors = block.byte(floor_div(i, 16));
  return block.half(80) * as_float32(factors & 15) * as_float32(block.field(16, 2, 32, i)) -
         block.half(82) * as_float32(factors >> 4);
}

Expr decode_q3_k(const PackedBlock& block, const Expr& i) {
  const Expr run = floor_div(i, 16);
  const Expr scale = (block.field(96, 4, 8, run) | block.field(104, 2, 4, run) << 4) - 32;
  const Expr code = block.field(32, 2, 32, i) | block.field(0, 1, 32, i) << 2;
  return block.half(108) * as_float32(scale) * as_float32(code - 4);
}

/// Q4_K and Q5_K have a 6-bit scale and minimum for each 32 values. Those of the last four runs are split:
/// their high bits lie above the first four's.
Expr scaled_by_six_bits(const PackedBlock& block, const Expr& i, const Expr& code) {
  const Expr lane = floor_mod(floor_div(i, 32), 4);
  const auto factor = [&](int which) {
    const Expr early = block.byte(lane + (4 + 4 * which));
    const Expr late = (block.byte(lane + 12) >> (4 * which) & 15) | early >> 6 << 4;
    return block.half(2 * which) * as_float32(select(i < 128, early & 63, late));
  };
  return factor(0) * as_float32(code) - factor(1);
}

Expr decode_q6_k(const PackedBlock& block, const Expr& i) {
  const Expr code = block.field(0, 4, 64, i) | block.field(128, 2, 32, i) << 4;
  return block.half(208) * as_float32(block.signed_byte(floor_div(i, 16) + 192)) * as_float32(code - 32);
}

Expr decode_iq4_xs(const PackedBlock& block, const Expr& i) {
  const Expr run = floor_div(i, 32);
  const Expr scale = (block.field(4, 4, 1, run) | block.field(2, 2, 1, run) << 4) - 32;
  return block.half(0) * as_float32(scale) * nonlinear_level(block.field(8, 4, 16, i));
}

/// A byte is a fraction of 256 whose digits in base 3 are values. The bytes form runs of 32, 16 and 4.
Expr decode_tq1_0(const PackedBlock& block, const Expr& i) {
  const Expr offset =
      select(i < 160, floor_mod(i, 32), select(i < 240, floor_mod(i, 16) + 32, floor_mod(i, 4) + 48));
  const Expr digit =
      select(i < 160, floor_div(i, 32), select(i < 240, floor_div(i - 160, 16), floor_div(i - 240, 4)));
  const Expr fraction =
      block.byte(offset) * cast(DType::Int32, looked_up(std::array{1, 3, 9, 27, 81}, digit)) & 255;
  return block.half(52) * as_float32((fraction * 3 >> 8) - 1);
}

/// The scale is 2 to the power of a byte less 127, halved here. The least two are subnormal.
Expr decode_mxfp4(const PackedBlock& block, const Expr& i) {
  const Expr exponent = block.byte(0);
  const Expr subnormal = bitcast(DType::Float32, (exponent + 1) << 21);
  return select(exponent < 2, subnormal, power_of_two(exponent - 128)) *
         doubled_float4(block.field(1, 4, 16, i));
}

/// Each 16 values have an unsigned 8-bit float as their scale, halved here. Its NaN stands for 0.
Expr decode_nvfp4(const PackedBlock& block, const Expr& i) {
  const Expr bits = block.byte(floor_div(i, 16));
  const Expr exponent = bits >> 3 & 15;
  const Expr significand = select(exponent == 0, bits & 7, (bits & 7) + 8);
  const Expr scale = as_float32(significand) * power_of_two(max(exponent, 1) - 11);
  return select(bits == 127, as_float32(0), scale) * doubled_float4(block.field(4, 4, 8, i));
}

struct BlockFormat {
  std::string_view name;
  int values;
  int bytes;
  /// The block's value number `i`, as float32.
  Expr (*decode)(const PackedBlock& b, const Expr& i);
};

constexpr BlockFormat kBlockFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](auto& b, auto& i) { return b.half(0) * as_float32(b.field(2, 1, 1, i) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](auto& b, auto& i) { return b.half(0) * as_float32(b.field(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](auto& b, auto& i) { return b.half(0) * as_float32(b.field(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](auto& b, auto& i) { return b.half(0) * as_float32(b.field(4, 4, 16, i)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](auto& b, auto& i) { return b.half(0) * as_float32(five_bits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](auto& b, auto& i) { return b.half(0) * as_float32(five_bits(b, 4, i)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](auto& b, auto& i) { return b.half(0) * as_float32(b.signed_byte(i + 2)); }},
    {"gguf:q8_1", 32, 36, [](auto& b, auto& i) { return b.half(0) * as_float32(b.signed_byte(i + 4)); }},
    {"gguf:q2_k", 256, 84, decode_q2_k},
    {"gguf:q3_k", 256, 110, decode_q3_k},
    {"gguf:q4_k", 256, 144, [](auto& b, auto& i) { return scaled_by_six_bits(b, i, b.field(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176,
     [](auto& b, auto& i) {
       return scaled_by_six_bits(b, i, b.field(48, 4, 32, i) | b.field(16, 1, 32, i) << 4);
     }},
    {"gguf:q6_k", 256, 210, decode_q6_k},
    {"gguf:q8_k", 256, 292, [](auto& b, auto& i) { return b.single(0) * as_float32(b.signed_byte(i + 4)); }},
    {"gguf:iq4_nl", 32, 18,
     [](auto& b, auto& i) { return b.half(0) * nonlinear_level(b.field(2, 4, 16, i)); }},
    {"gguf:iq4_xs", 256, 136, decode_iq4_xs},
    {"gguf:tq1_0", 256, 54, decode_tq1_0},
    {"gguf:tq2_0", 256, 66,
     [](auto& b, auto& i) { return b.half(64) * as_float32(b.field(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17, decode_mxfp4},
    {"gguf:nvfp4", 64, 36, decode_nvfp4}};

/// The values of a tensor of `shape`, as (blocks, values of a block).
Tensor dequantize_blocks(TensorCall& call) {
  const Tensor bytes = call.inputs[0];
  const std::string& name = call.attrs.text("format");
  const auto* format = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  if (format == std::end(kBlockFormats)) {
    fail("the format '{}' is not one of {}", name,
         comma_separated(kBlockFormats, [](const BlockFormat& known) { return std::string(known.name); }));
  }
  if (bytes.dtype != DType::UInt8) fail("takes uint8, not {}", to_string(bytes.dtype));
  expect_rank(bytes.shape, 1, "data");
  const Shape shape = call.attrs.dims("shape");
  expect_min_rank(shape, 1, "a result");
  const Dim blocks = floor_div(bytes.shape[0], format->bytes);
  call.require(equal(floor_mod(shape.back(), format->values), 0),
               "rows of {} values are not whole blocks of {}", shape.back(), format->values);
  call.require(
      equal(blocks * format->bytes, bytes.shape[0]) && equal(blocks * format->values, product(shape)),
      "{} bytes do not hold the shape {}, at {} bytes for {} values", bytes.shape[0], shape, format->bytes,
      format->values);
  return {DType::Float32, {blocks, format->values}, [=](const Indices& at) {
            return format->decode({bytes, at[0] * format->bytes}, at[1]);
          }};
}

}  // namespace

void define_block_format_ops(OpTable& ops) {
  ops.add("onnx.dequantize_blocks", 1)
      .describes("bytes",
                 "Decodes a tensor of `shape` that is stored in a GGUF `format`, such as \"gguf:q4_0\", into "
                 "float32 of (blocks, values of a block).")
      .attr("format")
      .attr("shape")
      .computes(dequantize_blocks);
}

}  // namespace relay::compiler
