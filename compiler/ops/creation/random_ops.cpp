// TVM's random operators, which are pure: each takes a key, and returns the next key with its numbers.
// A key is ten uint64 words: a Threefry key (4), a path of splits (2), a counter (2), and the path's next bit
// (2).

#include <array>
#include <numbers>

#include "compiler/ops/common.h"
#include "compiler/ops/creation/random_word.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

constexpr int kKeyWords = 10;
constexpr int kPath = 4;
constexpr int kCounter = 7;
constexpr int kNextBit = 8;

using FourWords = std::array<Expr, 4>;

Expr to_word(const Expr& x) { return cast(DType::UInt64, x); }

/// Threefry-4x64 with 20 rounds (Salmon et al., 2011). As in TVM, no key is added after the last round.
FourWords emit_threefry(LoopBuilder& loops, const Tensor& key, FourWords block) {
  constexpr int kRotations[8][2] = {{14, 16}, {52, 57}, {23, 40}, {5, 37},
                                    {25, 33}, {46, 12}, {58, 22}, {32, 32}};
  const Expr schedule[] = {key(0), key(1), key(2), key(3),
                           key(0) ^ key(1) ^ key(2) ^ key(3) ^ word(0x1BD11BDAA9FC1A22)};
  for (Expr& value : block) value = loops.variable(value);
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 4 && round % 4 == 0; ++i) {
      loops.assign(block[i], block[i] + schedule[(round / 4 + i) % 5] + word(i == 3 ? round / 4 : 0));
    }
    for (size_t pair = 0; pair < 2; ++pair) {
      const Expr& sum = block[2 * pair];
      const Expr& rotated = block[2 * pair + 1];
      const int places = kRotations[round % 8][pair];
      loops.assign(sum, sum + rotated);
      loops.assign(rotated, sum ^ ((rotated << places) | (rotated >> (64 - places))));
    }
    std::swap(block[1], block[3]);
  }
  return block;
}

const Tensor& key_of(TensorCall& call) {
  const Tensor& key = call.inputs[0];
  if (key.dtype != DType::UInt64 || key.rank() != 1) fail("needs a key of type Tensor[(10), uint64]");
  call.require(equal(key.shape[0], kKeyWords), "needs a key of 10 words, not {}", key.shape);
  return key;
}

void generate(TensorCall& call, LoopBuilder& loops) {
  const Tensor& key = key_of(call);
  const Shape shape = call.attrs.dims("out_shape");
  expect_possible_rank(shape.size());
  for (const Dim& length : shape) call.require(length >= 0, "cannot make a tensor of shape {}", shape);
  const Dim count = product(shape);
  const MutableTensor next = loops.output(DType::UInt64, {kKeyWords});
  const MutableTensor bits = loops.output(DType::UInt64, shape);
  const Dim whole_blocks = floor_div(count, 4);
  loops.loop(
      ceil_div(count, 4),
      [&](const Expr& i) {
        // A whole block adds its number to every word; the partial one at the end moves the counter alone.
        const Expr step = to_word(select(i < whole_blocks, i, 0));
        const Expr counter = key(kCounter) + to_word(select(i < whole_blocks, i, i * 4));
        const FourWords block =
            emit_threefry(loops, key, {key(4) + step, key(5) + step, key(6) + step, counter});
        for (int j = 0; j < 4; ++j)
          loops.when(i * 4 + j < count, [&] { loops.store_flat(bits, i * 4 + j, block[j]); });
      },
      LoopKind::Parallel);
  for (int i = 0; i < kKeyWords; ++i) loops.store(next, {i}, key(i));
  loops.store(next, {kCounter - 1}, word(0));
  loops.store(next, {kCounter}, key(kCounter) + to_word(ceil_div(count, 4) * 4));
}

void split_key(TensorCall& call, LoopBuilder& loops) {
  const Tensor& key = key_of(call);
  const MutableTensor left = loops.output(DType::UInt64, {kKeyWords});
  const MutableTensor right = loops.output(DType::UInt64, {kKeyWords});
  const Expr top_bit = word(uint64_t{1} << 63);
  // When the path is full, it is hashed into a new key.
  const Expr full = key(kNextBit) == 0;
  const FourWords hashed = emit_threefry(loops, key, {key(4), key(5), key(6), key(7)});
  const Expr bit = select(full, top_bit, key(kNextBit));
  std::vector<Expr> words;
  for (int i = 0; i < kNextBit; ++i) words.push_back(select(full, i < kPath ? hashed[i] : word(0), key(i)));
  words.push_back(bit >> 1);
  words.push_back(select(bit == 1, top_bit, word(0)));
  for (int i = 0; i < kKeyWords; ++i) {
    loops.store(left, {i}, words[i]);
    loops.store(right, {i}, i == kPath ? words[i] | bit : words[i]);
  }
}

/// From 0 up to 1.
Expr unit_interval(Scalars x, const Attrs& attrs) {
  if (attrs.dtype("dtype") == DType::Float64)
    return cast(DType::Float64, to_int64(to_word(x[0]) >> 12)) * 0x1p-52;
  return cast(DType::Float32, cast(DType::Int32, cast(DType::UInt32, x[0]) >> 9)) * 0x1p-23;
}

struct Draw {
  Draw(Builder& b, Value key, const Shape& shape, DType dtype) {
    if (dtype != DType::Float32 && dtype != DType::Float64) fail("needs an out_dtype of float32 or float64");
    const Values results = b.fields(b.call("random.threefry_generate", {key}, {{"out_shape", shape}}));
    next_key = results[0];
    units = b.call("prim.unit_interval", {results[1]}, {{"dtype", dtype}});
  }

  Value next_key, units;
};

Value uniform(Builder& b, const Values& args, const Attrs& attrs) {
  const DType dtype = attrs.dtype("out_dtype", DType::Float32);
  const Draw draw(b, args[0], attrs.dims("out_shape"), dtype);
  const Value low = as_scalar(b, args[1], dtype);
  const Value width = b.call("subtract", {as_scalar(b, args[2], dtype), low});
  return b.tuple({draw.next_key, b.call("add", {b.call("multiply", {draw.units, width}), low})});
}

/// By the Box-Muller transform.
Value normal(Builder& b, const Values& args, const Attrs& attrs) {
  const DType dtype = attrs.dtype("out_dtype", DType::Float32);
  const Shape shape = attrs.dims("out_shape");
  const Draw draw(b, args[0], joined({2}, shape), dtype);
  const auto half = [&](int i) { return core::reshape(b, core::slice_axis(b, draw.units, 0, i, 1), shape); };
  const Value logarithm = b.call("log", {b.call("subtract", {b.scalar(dtype, 1), half(0)})});
  const Value radius = b.call("sqrt", {with_number(b, "multiply", logarithm, -2)});
  const Value standard = b.call(
      "multiply", {radius, b.call("sin", {with_number(b, "multiply", half(1), 2 * std::numbers::pi)})});
  return b.tuple({draw.next_key, b.call("add", {b.call("multiply", {standard, as_scalar(b, args[2], dtype)}),
                                                as_scalar(b, args[1], dtype)})});
}

Value multinomial(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[1]);
  expect_min_rank(shape, 1, "probabilities");
  b.require(shape.back() > 0, "needs one or more probabilities");
  const int last = b.rank(args[1]) - 1;
  const Value weights = with_number(b, "maximum", core::cast(b, args[1], DType::Float32), 0);
  const Value totals = b.call("cumsum", {weights}, {{"axis", last}});
  const Value bounds = b.call("divide", {totals, core::slice_axis(b, totals, last, shape.back() - 1, 1)});
  const Draw draw(b, args[0], with_length(shape, last, attrs.dim("num_samples")), DType::Float32);
  return b.tuple({draw.next_key, b.call("searchsorted", {bounds, draw.units}, {{"right", true}})});
}

constexpr const char* kKeyWarning =
    "A key is a Tensor[(10), uint64], not the scalar that `random_key()` gives, and one key always gives the "
    "same result.";

}  // namespace

void define_random_ops(OpTable& ops) {
  ops.add("prim.unit_interval", 1)
      .describes("bits", "Turns random integers into floats from 0 up to 1.")
      .attr("dtype")
      .elementwise(Operands::Integer, unit_interval);
  ops.add("random.threefry_generate", 1)
      .describes("key", "Gives (next key, random uint64 words in `out_shape`).")
      .warns(kKeyWarning)
      .attr("out_shape")
      .loops(generate);
  ops.add("random.threefry_split", 1)
      .describes("key", "Gives a pair of keys whose numbers are independent of each other.")
      .warns(kKeyWarning)
      .loops(split_key);
  ops.add("random.uniform", 3)
      .describes("key, low, high",
                 "Gives (next key, numbers in `out_shape` that are uniform from `low` up to `high`), in "
                 "float32 or float64.")
      .warns(kKeyWarning)
      .attr("out_shape")
      .attr("out_dtype", "")
      .decomposes(uniform);
  ops.add("random.normal", 3)
      .describes("key, mean, deviation",
                 "Gives (next key, normal numbers in `out_shape` with that mean and standard deviation), in "
                 "float32 or float64.")
      .warns(kKeyWarning)
      .attr("out_shape")
      .attr("out_dtype", "")
      .decomposes(normal);
  ops.add("random.multinomial", 2)
      .describes("key, weights",
                 "Gives (next key, `num_samples` int32 indices into the last axis of `weights`), drawn with "
                 "replacement and in proportion to the weights.")
      .warns(std::string("The weights are not logits: a negative one counts as 0. ") + kKeyWarning)
      .attr("num_samples", 1)
      .decomposes(multinomial);
}

}  // namespace relay::compiler
