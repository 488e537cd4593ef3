// Bytes with Arm's i8mm: `smmla` and its siblings multiply eight bytes of two rows by eight bytes of two
// columns, and `bfmmla` does the same with four bfloat16. A register of sums is then a square: (row 0, column
// 0), (0, 1), (1, 0), (1, 1).

#include <algorithm>
#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kSquareBytes = 8;
/// Between two rows of four columns, and two squares. Each of the two directions is the same shuffle.
constexpr std::array kFirstHalves = {0, 1, 4, 5};
constexpr std::array kSecondHalves = {2, 3, 6, 7};

void multiply_squares(const TileRun& run, std::string_view instruction) {
  const Tile& tile = run.tile();
  const int depth = kSquareBytes / (is_float(tile.get(0, 0).dtype()) ? size_of(DType::BFloat16) : 1);
  // An odd last row is paired with itself.
  const auto partner = [&](int row) { return std::min(row + 1, tile.rows() - 1); };
  std::vector<Variable> squares;
  for (int row = 0; row < tile.rows(); row += 2) {
    for (int vector = 0; vector < tile.vectors(); ++vector) {
      for (const auto& halves : {kFirstHalves, kSecondHalves})
        squares.emplace_back(permute(tile.get(row, vector), tile.get(partner(row), vector), halves));
    }
  }

  run.for_each_step([&](const TileStep& step) {
    std::vector<Value> columns;
    for (int vector = 0; vector < tile.vectors(); ++vector) {
      const Value four = step.right(vector);
      for (const int first : {0, 2}) columns.push_back(slice(four, first * depth, 2 * depth));
    }
    auto square = squares.begin();
    for (int row = 0; row < tile.rows(); row += 2) {
      const Value rows =
          concatenate(std::array{step.left(row).load(depth), step.left(partner(row)).load(depth)});
      for (const Value pair : columns) {
        square->set(intrinsic_of_operand(instruction, std::array{square->get(), rows, pair}));
        ++square;
      }
    }
  });

  auto square = squares.begin();
  for (int row = 0; row < tile.rows(); row += 2) {
    for (int vector = 0; vector < tile.vectors(); ++vector, square += 2) {
      tile.set(partner(row), vector, permute(square[0].get(), square[1].get(), kSecondHalves));
      tile.set(row, vector, permute(square[0].get(), square[1].get(), kFirstHalves));
    }
  }
}

MicroKernel of_squares(std::string_view name, DType left, DType right, void (*emit)(const TileRun&)) {
  return {.name = name,
          .left = left,
          .right = right,
          .accumulator = is_float(left) ? DType::Float32 : DType::Int32,
          .rounds = is_float(left),
          .step_depth = kSquareBytes / size_of(left),
          .row_group = 2,
          .spare_registers = 4,
          .cycles = 0.5,
          .emit = emit};
}

}  // namespace

void add_arm_matrix_multiply(Catalog& catalog) {
  if (catalog.target.lanes != 4) return;
  if (catalog.target.has("bf16")) {
    catalog.micro_kernels.push_back(
        of_squares("bfmmla", DType::BFloat16, DType::BFloat16,
                   [](const TileRun& run) { multiply_squares(run, "llvm.aarch64.neon.bfmmla"); }));
  }
  if (!catalog.target.has("i8mm")) return;
  catalog.micro_kernels.insert(
      catalog.micro_kernels.end(),
      {of_squares("smmla", DType::Int8, DType::Int8,
                  [](const TileRun& run) { multiply_squares(run, "llvm.aarch64.neon.smmla"); }),
       of_squares("usmmla", DType::UInt8, DType::Int8,
                  [](const TileRun& run) { multiply_squares(run, "llvm.aarch64.neon.usmmla"); }),
       of_squares("ummla", DType::UInt8, DType::UInt8,
                  [](const TileRun& run) { multiply_squares(run, "llvm.aarch64.neon.ummla"); })});
}

}  // namespace relay::compiler::codegen
