#pragma once

// The cost models. Each function gives the schedules worth trying for one method, the likeliest first.

#include <vector>

#include "compiler/kernels/product_shape.h"

namespace relay::compiler {

/// The part of a core's second-level cache that a block may count on. CPUs with 16 lanes have 1 MB or more of
/// it; others have 512 KB or so.
inline int64_t cache_budget(const Target& target) { return int64_t{target.lanes >= 16 ? 640 : 320} * 1024; }

/// Rows at constant distances share an address register. Others take one each.
inline constexpr int kMaxRegularRows = 12;
inline constexpr int kMaxIrregularRows = 8;

struct RegisterTile {
  int rows;
  int vectors;
  /// For one step of depth over the whole matrix, edge waste included.
  double cycles;
};

/// The tiles that fit the registers, for a matrix of `rows` by `columns`, the cheapest first.
std::vector<RegisterTile> register_tiles(const Dim& rows, const Dim& columns, int max_rows, DType tile_type,
                                         const Target& target);

/// `base` says how the weights are stored.
std::vector<Schedule> plan_product(const Kernel& kernel, const Schedule& base, const Target& target);
std::vector<Schedule> plan_depthwise(const Kernel& kernel, const Schedule& base, const Target& target);
std::vector<Schedule> plan_attention(const AttentionKernel& attention, const Target& target);

}  // namespace relay::compiler
