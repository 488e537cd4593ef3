#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/dtype.h"

namespace relay::compiler {

namespace codegen {
class TileRun;
class Value;
struct MatrixUnitRun;
}  // namespace codegen

/// A part of a CPU that multiplies whole tiles in registers of its own. It reads both operands from memory in
/// *lines*, each as long as a vector, and leaves the sums there. A line holds a *group* of steps of one row.
struct MatrixUnit {
  /// Its one tile. It may read and write this many rows even where fewer are wanted.
  int rows;
  int vectors;
  /// The steps in a group. The depth is padded to a multiple.
  int steps;

  /// Emit what a thread does before its first tile, and after its last.
  void (*acquire)();
  void (*release)();
  void (*emit)(const codegen::MatrixUnitRun& run);

  /// A unit may take each float32 as a sum of narrower parts, with a *plane* of lines for each part.
  struct Parts {
    int planes;
    /// Each emits a line of every plane. They take the two halves of a row's group, or one vector of columns
    /// at two steps that are half a group apart.
    std::vector<codegen::Value> (*of_row)(codegen::Value first, codegen::Value second);
    std::vector<codegen::Value> (*of_columns)(codegen::Value first, codegen::Value second);
    /// Turns the unit's sums into the true ones. A tile in which any is not finite must be summed again on
    /// vectors, which alone treat infinities and overflow as float32 does.
    double sum_factor;
  };
  std::optional<Parts> parts;

  int planes() const { return parts ? parts->planes : 1; }
};

/// One way to multiply a block of one row, rounded to int8, by a vector of columns of unsigned levels.
struct BlockKernel {
  std::string_view name;
  /// It is exact for levels of at most this many bits, in blocks of at most 32.
  int level_bits;
  /// Each holds four bytes in a lane, and the row's are the same in all. Adds their products to `sums`.
  codegen::Value (*multiply)(std::span<const codegen::Value> levels, std::span<const codegen::Value> row,
                             codegen::Value sums);
};

/// One way to multiply a tile: a few rows of the left operand by a few vectors' worth of columns of the
/// right, with the sums in registers. It works in *steps*, each of which takes the same depth of every row
/// and column. The micro-kernels are in compiler/llvm/micro_kernels.
struct MicroKernel {
  /// Tuning records hold it.
  std::string_view name;
  /// The types that it multiplies. It also serves any operands that these hold exactly.
  DType left;
  DType right;
  DType accumulator;
  /// Whether it also takes float32 operands, and rounds them to bfloat16. That needs --compute bf16.
  bool rounds = false;
  /// If not 0, it is exact only for constant weights of at most this magnitude.
  int weight_limit = 0;
  /// If not 0, it serves only plain constant weights with this many columns, and keeps a register for each.
  int only_columns = 0;

  /// The depth of a step. A row has these elements side by side, and so has a column in a panel.
  int step_depth = 1;
  /// A tile wastes work unless its rows are a multiple of this.
  int row_group = 1;
  /// The vector registers that it needs beside the sums and the right operand.
  int spare_registers = 1;

  /// For one step of one vector of sums. The scheduler picks the fewest cycles for each unit of depth.
  double cycles;
  /// For each run of steps, beside those.
  double run_cycles = 0;
  /// Whether several steps in one turn of the loop run faster.
  bool unrolls = false;
  /// At how many places at once it fetches the next weights. Memory delivers several sequences faster than
  /// one, but each costs an instruction.
  int prefetch_streams = 1;

  /// Adds the products of a run of steps to a tile.
  void (*emit)(const codegen::TileRun& run) = nullptr;
  /// In place of `emit`, if the sums are not in vector registers.
  std::optional<MatrixUnit> unit;

  /// A vector has the target's lanes, whatever its type.
  int registers_per_sum() const { return size_of(accumulator) / size_of(DType::Float32); }
  int row_step_bytes() const { return step_depth * size_of(left); }
  int column_step_bytes() const { return step_depth * size_of(right); }
};

}  // namespace relay::compiler
