#include "compiler/llvm/contraction/tile.h"

#include <algorithm>
#include <array>

#include "compiler/kernels/product_shape.h"

namespace relay::compiler::codegen {
namespace {

/// Each lane is the sum of two neighbouring products of int16, which is exact in int32.
Value multiply_pairs(const Target& target, Value a, Value b) {
  const int lanes = a.lanes() / 2;
  const char* instruction = lanes == 16 && target.has("avx512bw")           ? "llvm.x86.avx512.pmaddw.d.512"
                            : lanes == 8 && target.has("avx2")              ? "llvm.x86.avx2.pmadd.wd"
                            : lanes == 4 && target.architecture == "x86-64" ? "llvm.x86.sse2.pmadd.wd"
                                                                            : nullptr;
  if (instruction) return intrinsic(instruction, DType::Int32, lanes, std::array{a, b});
  const Value products = cast(DType::Int32, a) * cast(DType::Int32, b);
  std::vector<int> even;
  std::vector<int> odd;
  for (int lane = 0; lane < lanes; ++lane) {
    even.push_back(2 * lane);
    odd.push_back(2 * lane + 1);
  }
  return permute(products, products, even) + permute(products, products, odd);
}

int step_depth(const TileOperands& operands) { return 4 / size_of(operands.left[0].dtype()); }

/// A factor that leaves no remainder saves a second loop.
int unroll_factor(Value steps, int sums) {
  // Large tiles have little to gain, and few registers to spare.
  const int most = sums > 16 ? 2 : 4;
  const std::optional<int64_t> count = steps.constant();
  if (!count) return most;
  for (int factor = most; factor > 1; --factor) {
    if (*count % factor == 0) return factor;
  }
  return *count < 16 || most == 2 ? 1 : most;
}

}  // namespace

std::vector<Pointer> spaced(Pointer first, Value stride, int count) {
  std::vector<Pointer> pointers;
  for (int i = 0; i < count; ++i) pointers.push_back(first + stride * i);
  return pointers;
}

Tile::Tile(const Target& target, DType accumulator, int rows, int vectors)
    : target_(target), accumulator_(accumulator), rows_(rows), vectors_(vectors) {
  for (int i = 0; i < rows * vectors; ++i) sums_.emplace_back(Value::zero(accumulator, target.lanes));
}

void Tile::load(Pointer from, Value stride) const {
  for (int row = 0; row < rows_; ++row) {
    for (int vector = 0; vector < vectors_; ++vector) {
      set(row, vector, (from + (stride * row + vector * target_.lanes)).load(target_.lanes));
    }
  }
}

void Tile::store(Pointer to, Value stride) const {
  for (int row = 0; row < rows_; ++row) {
    for (int vector = 0; vector < vectors_; ++vector) {
      (to + (stride * row + vector * target_.lanes)).store(get(row, vector));
    }
  }
}

void Tile::scale_columns(std::span<const Pointer> factors) const {
  for (int vector = 0; vector < vectors_; ++vector) {
    const Value factor = factors[vector].load(target_.lanes);
    for (int row = 0; row < rows_; ++row) set(row, vector, get(row, vector) * factor);
  }
}

Value Tile::add_product(Value left, Value right, Value sum) const {
  if (accumulator_ == DType::Float32) return multiply_add(left, right, sum);
  if (left.dtype() == DType::Int16) return sum + multiply_pairs(target_, left, right);
  const int pairs = 2 * target_.lanes;
  const Value halves =
      intrinsic(byte_product_instruction(target_), DType::Int16, pairs, std::array{left, right});
  return sum + multiply_pairs(target_, halves, Value::integer(DType::Int16, 1, pairs));
}

void Tile::add_step(const TileOperands& operands, Value step) const {
  const int lanes = target_.lanes;
  const DType type = operands.left[0].dtype();
  const Value left_offset = step * operands.left_step;
  const Value right_offset = step * operands.right_step;
  // Each is loaded at its first use, so the order below decides which side stays in registers.
  std::vector<Value> left(rows_);
  std::vector<Value> right(vectors_);
  const auto add = [&](int row, int vector) {
    if (!right[vector].defined()) {
      const Pointer from = operands.right[vector] + right_offset;
      const Value mask = operands.masks.empty() ? Value() : operands.masks[vector];
      right[vector] = cast(type, from.load(lanes * step_depth(operands), mask));
    }
    if (!left[row].defined()) {
      left[row] = bitcast(type, splat((operands.left[row] + left_offset).as(accumulator_).load(), lanes));
    }
    set(row, vector, add_product(left[row], right[vector], get(row, vector)));
  };
  for (int i = 0; i < rows_ * vectors_; ++i) {
    if (rows_ >= vectors_) {
      add(i / vectors_, i % vectors_);
    } else {
      add(i % rows_, i / rows_);
    }
  }
}

void Tile::accumulate(const TileOperands& operands, Value steps, bool unroll) const {
  // Given several steps of integers, LLVM reorders their additions and runs out of registers.
  const int factor = unroll && accumulator_ == DType::Float32 ? unroll_factor(steps, rows_ * vectors_) : 1;
  const Value whole = factor == 1 ? steps : steps / factor * factor;
  // Two tiles or more share the fetching of a panel, so each needs a request for every other line it reads.
  const int64_t bytes =
      int64_t{factor} * vectors_ * target_.lanes * size_of(operands.right[0].dtype()) * step_depth(operands);
  const int64_t requests =
      operands.prefetch.defined() ? round_up(divide_up(bytes, 2 * kCacheLine), operands.streams) : 0;

  loop(0, whole, factor, [&](Value first) {
    for (int i = 0; i < factor; ++i) {
      for (int64_t request = i * requests / factor; request < (i + 1) * requests / factor; ++request) {
        (operands.prefetch.as(DType::UInt8) +
         (first * operands.prefetch_step + request / operands.streams * kCacheLine +
          operands.stream_gap * (request % operands.streams)))
            .prefetch(2);
      }

      add_step(operands, first + i);
    }
  });
  if (factor == 1 || (steps.constant() && whole.constant() == steps.constant())) return;
  loop(whole, steps, 1, [&](Value step) { add_step(operands, step); });
}

EvenSplit::EvenSplit(Value length, Value most)
    : most_(most),
      count_(ceil_div(length, most)),
      small_(length / max(count_, 1)),
      large_count_(length - small_ * count_) {}

Value EvenSplit::size(Value part) const {
  if (large_count_.constant() == 0) return small_;
  return small_ + cast(DType::Int64, part < large_count_);
}

std::vector<int> EvenSplit::sizes(int least) const {
  std::vector<int> sizes;
  if (small_.constant() && large_count_.constant()) {
    const auto small = static_cast<int>(std::max<int64_t>(*small_.constant(), 1));
    if (large_count_.constant() != 0) sizes.push_back(small + 1);
    sizes.push_back(small);
    return sizes;
  }
  const auto most = static_cast<int>(*most_.constant());
  for (int size = most; size >= std::min(least, (most + 1) / 2); --size) sizes.push_back(size);
  return sizes;
}

EvenSplit split_among_threads(Value tiles, int64_t most, int64_t least) {
  if ((tiles < 2 * least).constant() == 1) return {tiles, most};
  const Value threads = thread_count();
  const Value blocks = ceil_div(ceil_div(tiles, most), threads) * threads;
  return {tiles, select((blocks > 0) & (tiles >= blocks * least), ceil_div(tiles, max(blocks, 1)), most)};
}

void for_size(Value size, std::span<const int> sizes, const std::function<void(int size)>& body) {
  if (sizes.size() == 1) return body(sizes[0]);
  when(size == sizes[0], [&] { body(sizes[0]); }, [&] { for_size(size, sizes.subspan(1), body); });
}

}  // namespace relay::compiler::codegen
