#pragma once

// The cost models. Each function gives the schedules worth trying for one method, the likeliest first.

#include <vector>

#include "compiler/schedule/product_shape.h"

namespace relay::compiler {

/// Rows at constant distances share an address register. Others take one each.
inline constexpr int kMaxRegularRows = 12;
inline constexpr int kMaxIrregularRows = 8;

struct RegisterTile : TileShape {
  /// For one step of depth over the whole matrix, edge waste included.
  double cycles;
};

/// The tiles that fit the registers, for a matrix of `rows` by `columns`, the cheapest first.
std::vector<RegisterTile> register_tiles(const Dim& rows, const Dim& columns, int max_rows,
                                         const MicroKernel& micro, const Target& target);

/// Whether a vector of floats can be multiplied by the matrix in place: one of the matrix's axes must be
/// contiguous, and the vector too where that axis is the depth.
bool suits_matvec(const Dim& vector_stride, const StridedMatrix& matrix);

/// `base` is what choose_operands gave.
std::vector<Schedule> plan_product(const Kernel& kernel, const ProductSchedule& base, const Target& target);
std::vector<Schedule> plan_depthwise(const ConvolutionKernel& convolution, bool packed, const Target& target);
std::vector<Schedule> plan_attention(const AttentionKernel& attention, const MicroKernel& micro,
                                     const Target& target);

}  // namespace relay::compiler
