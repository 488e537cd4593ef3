#pragma once

// What the micro-kernels for Intel's AMX share. Its eight registers each hold 16 lines of 64 bytes: a group
// of 16 rows, a group of 16 columns, or the sums of those rows and columns. A tile is two by two of the last.

#include <span>
#include <string_view>

#include "compiler/llvm/contraction/unit_lines.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {

inline constexpr int kAmxLines = 16;

bool has_amx(const Target& target);

MatrixUnit amx_unit(int steps, void (*emit)(const MatrixUnitRun& run));

/// Which plane of the rows is multiplied by which plane of the columns.
struct PlanePair {
  int rows;
  int columns;
};

/// Emits a run, in which each group adds the products of these pairs in order. An operand stays in its
/// registers for as long as its plane does not change.
void emit_amx_run(const MatrixUnitRun& run, std::string_view instruction, std::span<const PlanePair> pairs);

}  // namespace relay::compiler::codegen
