#pragma once

// The cost models. Each function gives the schedules worth trying for one method, the likeliest first.

#include <algorithm>
#include <vector>

#include "compiler/schedule/product_shape.h"

namespace relay::compiler {

/// Rows at constant distances share an address register. Others take one each.
inline constexpr int kMaxRegularRows = 12;
inline constexpr int kMaxIrregularRows = 8;

/// With fewer queries, taking the keys and the values apart for a matrix unit costs more than it saves.
inline constexpr int kMinQueriesForUnit = 96;

/// A strided row that meets this many columns is worth copying first.
inline constexpr int64_t kMinColumnsForCopy = 128;

/// Whether so many rows, this many bytes apart, would leave a passing panel no room in some set of the
/// first-level cache.
bool rows_conflict(const Dim& stride_bytes, int rows, const Target& target);

/// How much of a chain's link each thread has at a time. Smaller bands would lose more at their edges than a
/// small cache gains.
inline int64_t chain_band_bytes(const Target& target) {
  return std::max<int64_t>(target.core.second_level.bytes * 3 / 8, 320 << 10);
}

/// One way to carry a kernel out.
struct Method {
  /// A rough time for one batch at the typical sizes, by which methods are ranked.
  double cycles = 0;
  std::vector<Schedule> schedules;
};

struct RegisterTile : TileShape {
  /// For one step of depth over the whole matrix, edge waste included.
  double cycles;
};

/// The tiles that fit the registers, for a matrix of `rows` by `columns`, the cheapest first.
std::vector<RegisterTile> register_tiles(const Dim& rows, const Dim& columns, int max_rows,
                                         const MicroKernel& micro, const Target& target);

/// The cycles of a product's tiles on vectors, for one batch at the typical sizes.
double direct_cycles(const Kernel& kernel, const ProductSchedule& base, const Target& target);

/// What reading a matrix product's packed weights from memory adds to those.
double weight_cycles(const Kernel& kernel, const ProductSchedule& schedule);

/// Whether a vector of floats can be multiplied by the matrix in place: one of the matrix's axes must be
/// contiguous, and the vector too where that axis is the depth.
bool suits_matvec(const Dim& vector_stride, const StridedMatrix& matrix);

/// `base` is what choose_operands gave.
Method plan_product(const Kernel& kernel, const ProductSchedule& base, const Target& target);
std::vector<Schedule> plan_depthwise(const ConvolutionKernel& convolution, bool packed, const Target& target);
/// `unit` may be null.
std::vector<Schedule> plan_attention(const AttentionKernel& attention, const MicroKernel& micro,
                                     const MicroKernel* unit, const Target& target);

}  // namespace relay::compiler
