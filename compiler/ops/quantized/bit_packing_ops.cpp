// Packing along the last axis. Each `group` digits in base `radix`, the least significant first, make one
// number. The numbers follow each other in a stream of bits, which fills each word from its low end.

#include <bit>

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

Expr as_bits(const Expr& x) { return cast(DType::UInt64, x); }

/// Shifts left by a positive count, and right by a negative one.
Expr shifted(const Expr& bits, const Expr& count) {
  return select(count >= 0, bits << as_bits(count), bits >> as_bits(-count));
}

struct BitLayout {
  BitLayout(const Attrs& attrs, DType word)
      : radix(attrs.integer("radix")),
        group(positive(attrs, "group")),
        word_bits(int64_t{8} * size_of(word)) {
    if (word != DType::UInt8 && word != DType::UInt32)
      fail("words must be uint8 or uint32, not {}", to_string(word));
    if (radix < 2 || radix > 256) fail("the radix must be from 2 to 256, not {}", radix);
    int64_t limit = 1;
    while (std::ssize(powers) < group) {
      if (limit > INT64_MAX / radix) fail("{} digits in base {} do not fit an int64", group, radix);
      powers.push_back(limit);
      limit *= radix;
    }
    group_bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  }

  Dim words_for(const Dim& digits) const { return ceil_div(ceil_div(digits, group) * group_bits, word_bits); }

  int64_t radix;
  int64_t group;
  int64_t word_bits;
  int64_t group_bits;
  /// The worth of each digit of a group.
  std::vector<int64_t> powers;
};

/// Cuts a stream of bits anew. It is read in units of `from` bits, and gives unit `index` of `to` bits, with
/// whatever follows that above it.
Expr recut(const std::function<Expr(const Expr&)>& read, int64_t from, int64_t to, const Expr& index) {
  const Expr first = floor_div(index * to, from);
  Expr bits = as_bits(0);
  for (int64_t i = 0; i <= (to + from - 2) / from; ++i)
    bits = bits | shifted(read(first + i), (first + i) * from - index * to);
  return bits;
}

/// An element of the last axis, or 0 past its end.
Expr bits_or_zero(const Tensor& x, const Indices& at, const Expr& index) {
  return guard(index < x.shape.back(), as_bits(x.at(with_index(at, x.rank() - 1, index))), as_bits(0));
}

Tensor pack_digits(TensorCall& call) {
  const Tensor x = call.inputs[0];
  expect_min_rank(x.shape, 1, "data");
  if (x.dtype != DType::UInt8) fail("packs uint8, not {}", to_string(x.dtype));
  const DType word = call.attrs.dtype("dtype");
  const BitLayout layout(call.attrs, word);
  return {word, with_length(x.shape, x.rank() - 1, layout.words_for(x.shape.back())), [=](const Indices& at) {
            const auto number = [&](const Expr& index) {
              Expr sum = as_bits(0);
              for (int64_t digit = 0; digit < layout.group; ++digit)
                sum = sum + bits_or_zero(x, at, index * layout.group + digit) * layout.powers[digit];
              return sum;
            };
            return cast(word, recut(number, layout.group_bits, layout.word_bits, at.back()));
          }};
}

Tensor unpack_digits(TensorCall& call) {
  const Tensor x = call.inputs[0];
  expect_min_rank(x.shape, 1, "data");
  const BitLayout layout(call.attrs, x.dtype);
  const Dim count = call.attrs.dim("count");
  // The bound keeps the number of bits from wrapping around.
  call.require(count >= 0 && count <= x.shape.back() * layout.word_bits &&
                   equal(layout.words_for(count), x.shape.back()),
               "{} words do not hold exactly {} values", x.shape.back(), count);
  return {DType::UInt8, with_length(x.shape, x.rank() - 1, count), [=](const Indices& at) {
            const auto word = [&](const Expr& index) { return bits_or_zero(x, at, index); };
            const Expr bits =
                recut(word, layout.word_bits, layout.group_bits, floor_div(at.back(), layout.group));
            const Expr number = bits & (INT64_MAX >> (63 - layout.group_bits));
            Expr power = as_bits(1);
            for (int64_t digit = 1; digit < layout.group; ++digit)
              power =
                  select(floor_mod(at.back(), layout.group) == digit, as_bits(layout.powers[digit]), power);
            return cast(DType::UInt8, number / power % layout.radix);
          }};
}

}  // namespace

void define_bit_packing_ops(OpTable& ops) {
  ops.add("onnx.pack", 1)
      .describes("digits",
                 "Packs uint8 digits in base `radix` along the last axis, `group` to a number, into uint8 or "
                 "uint32 words from the low bits up.")
      .attr("radix")
      .attr("group")
      .attr("dtype")
      .computes(pack_digits);
  ops.add("onnx.unpack", 1)
      .describes("words", "Undoes `onnx.pack`, and gives `count` uint8 digits along the last axis.")
      .attr("radix")
      .attr("group")
      .attr("count")
      .computes(unpack_digits);
}

}  // namespace relay::compiler
