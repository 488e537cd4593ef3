// The lanes run along whichever of the matrix's axes is contiguous.
//
//   along the depth:                                along the columns, as a tile of one row:
//     for each few columns:                           for each element of the vector:
//       for each vector of depth:                       sums += element * the matrix's row
//         for each column: its sums += x * column
//       add up each column's lanes

#include "compiler/llvm/contraction/matvec.h"

#include <algorithm>

namespace relay::compiler::codegen {
namespace {

/// Enough independent sums to hide the latency of a multiply-add, and few enough to address from registers.
constexpr int kSums = 8;

/// Adds neighbouring parts of a pair of vectors, each of which is `parts` equal parts, halving each part.
Value halve_parts(Value a, Value b, int parts) {
  const int lanes = a.lanes();
  const int half = lanes / parts / 2;
  std::vector<int> low;
  std::vector<int> high;
  for (int lane = 0; lane < lanes; ++lane) {
    low.push_back(lane / half * 2 * half + lane % half);
    high.push_back(low.back() + half);
  }
  return permute(a, b, low) + permute(a, b, high);
}

/// Lane i of the result is the sum of the lanes of vector i. The count is a power of two, at most the lanes.
Value sum_each(std::vector<Value> vectors) {
  const int lanes = vectors[0].lanes();
  const auto count = static_cast<int>(vectors.size());
  for (int parts = 1; parts < lanes; parts *= 2) {
    std::vector<Value> halved;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      halved.push_back(halve_parts(vectors[i], vectors[std::min(i + 1, vectors.size() - 1)], parts));
    }
    vectors = std::move(halved);
  }
  return count == lanes ? vectors[0] : slice(vectors[0], 0, count);
}

/// Dot products with `count` columns, past the last of which that one is read again.
Value dot_columns(int lanes, Pointer vector, const Matrix& matrix, Value depth, Value columns, int count) {
  // A few columns make up the number of sums by taking several vectors of depth at a time.
  const int ways = std::max(kSums / 2 / count, 1);
  std::vector<Pointer> starts;
  for (int i = 0; i < count; ++i) starts.push_back(matrix.at(0, i == 0 ? Value(0) : min(columns - 1, i)));
  std::vector<Variable> sums;
  for (int i = 0; i < count * ways; ++i) sums.emplace_back(Value::zero(vector.dtype(), lanes));
  const auto add = [&](Value first, Value mask, int way) {
    const Value x = (vector + first).load(lanes, mask);
    for (int i = 0; i < count; ++i) {
      const Variable& sum = sums[way * count + i];
      sum.set(multiply_add(x, (starts[i] + first).load(lanes, mask), sum.get()));
    }
  };
  Value done = 0;
  if (ways > 1) {
    done = depth / (ways * lanes) * (ways * lanes);
    loop(0, done, ways * lanes, [&](Value first) {
      for (int way = 0; way < ways; ++way) add(first + way * lanes, {}, way);
    });
  }
  vector_loop(done, depth, lanes, [&](Value first, Value mask) { add(first, mask, 0); });

  std::vector<Value> totals;
  for (int i = 0; i < count; ++i) {
    totals.push_back(sums[i].get());
    for (int way = 1; way < ways; ++way) totals[i] = totals[i] + sums[way * count + i].get();
  }
  return count == 1 ? sum_lanes(totals[0]) : sum_each(totals);
}

}  // namespace

int matvec_width(DType type, const StridedMatrix& matrix, const Dim& columns, const Target& target) {
  const int64_t most = matrix.row_stride == Dim(1)
                           ? 2 * target.lanes
                           : kSums * target.lanes * size_of(DType::Float32) / size_of(type);
  return static_cast<int>(
      std::clamp<int64_t>(round_up(columns.constant().value_or(most), target.lanes), target.lanes, most));
}

void emit_matvec(const MicroKernel& micro, Pointer vector, Value vector_stride, const Matrix& matrix,
                 Value depth, Value columns, int most_columns, Pointer sums) {
  const int lanes = current_target().lanes;
  if (matrix.row_stride.constant() == 1 && vector_stride.constant() == 1) {
    int count = std::min(kSums / micro.registers_per_sum(), lanes);
    while (count / 2 >= columns.constant().value_or(most_columns) && count > 1) count /= 2;
    loop(0, columns, count, [&](Value first) {
      (sums + first).store(dot_columns(lanes, vector, matrix.from(0, first), depth, columns - first, count));
    });
    return;
  }

  const auto vectors = static_cast<int>(divide_up(most_columns, lanes));
  const auto scale_rows = [&](bool masked) {
    std::vector<Value> masks;
    for (int i = 0; masked && i < vectors; ++i) masks.push_back(first_lanes(columns - i * lanes, lanes));
    const Columns rows = columns_in_place(spaced(matrix.first, lanes, vectors), matrix.row_stride, masks);
    const Tile tile(micro.accumulator, 1, vectors);
    tile.accumulate(micro, {{vector}, vector_stride, rows}, depth, false);
    tile.store(sums, 0);
  };
  when(columns == vectors * lanes, [&] { scale_rows(false); }, [&] { scale_rows(true); });
}

}  // namespace relay::compiler::codegen
