#include "compiler/llvm/micro_kernels/amx.h"

#include <algorithm>

namespace relay::compiler::codegen {
namespace {

constexpr int kAmxRegisters = 8;
constexpr int kAmxLineBytes = 64;
/// A line of a panel, or a row of the sums, fills a line of two registers.
constexpr int kAmxWideLineBytes = 2 * kAmxLineBytes;

// Each `half` is 0 or 1.
Value sums_register(int row_half, int column_half) {
  return Value::integer(DType::Int8, 2 * row_half + column_half);
}
Value rows_register(int half) { return Value::integer(DType::Int8, 4 + half); }
Value columns_register(int half) { return Value::integer(DType::Int8, 6 + half); }

/// Gives every register its full size.
void configure_amx() {
  constexpr int kBytes = 64;
  constexpr int kWidthsAt = 16;
  constexpr int kHeightsAt = 48;
  const Pointer settings = Pointer::on_stack(DType::UInt8, kBytes);
  settings.store(Value::zero(DType::UInt8, kBytes));
  settings.store(Value::integer(DType::UInt8, 1));  // The only palette.
  (settings + kWidthsAt).as(DType::Int16).store(Value::integer(DType::Int16, kAmxLineBytes, kAmxRegisters));
  (settings + kHeightsAt).store(Value::integer(DType::UInt8, kAmxLines, kAmxRegisters));
  intrinsic_for_effect("llvm.x86.ldtilecfg", {settings});
}

void load_wide_lines(Value to, Pointer from) {
  intrinsic_for_effect("llvm.x86.tileloadd64", {to, from, Value(kAmxWideLineBytes)});
}

/// Skips a half of the rows that has none that is wanted.
void for_row_half(const MatrixUnitRun& run, int half, const Body& body) {
  when(run.rows > half * kAmxLines, body);
}

void multiply_group(const MatrixUnitRun& run, Value group, std::string_view instruction,
                    std::span<const PlanePair> pairs) {
  constexpr int kPlaneBytes = kAmxLines * kAmxWideLineBytes;
  const int planes = std::ranges::max(pairs, {}, &PlanePair::rows).rows + 1;
  const Pointer rows = run.left(group);
  const Pointer columns = run.panel + group * (planes * kPlaneBytes);
  PlanePair held = {-1, -1};
  for (size_t i = 0; i < pairs.size(); ++i) {
    const PlanePair pair = pairs[i];
    const bool keeps_rows = pair.rows == held.rows;
    const auto multiply = [&](int row, int column) {
      if (!keeps_rows && column == 0) {
        // The rows pass by once for each panel, and must not push it out of the first-level cache.
        const Pointer from = rows + (run.left_plane_bytes * pair.rows + row * kAmxLines * kAmxLineBytes);
        intrinsic_for_effect("llvm.x86.tileloaddt164", {rows_register(row), from, Value(kAmxLineBytes)});
      }
      if (pair.columns != held.columns && row == 0)
        load_wide_lines(columns_register(column),
                        columns + (pair.columns * kPlaneBytes + column * kAmxLineBytes));
      intrinsic_for_effect(instruction,
                           {sums_register(row, column), rows_register(row), columns_register(column)});
    };
    for (const int row : {0, 1}) {
      for_row_half(run, row, [&] {
        for (const int column : {0, 1}) multiply(row, column);
      });
    }
    held = pair;
    if (const size_t spacing = pairs.size() / planes; i % spacing == 0)
      run.meanwhile(group, int(i / spacing));
  }
}

}  // namespace

bool has_amx(const Target& target) { return target.has("amx-tile") && target.lanes == kAmxLines; }

MatrixUnit amx_unit(int steps, void (*emit)(const MatrixUnitRun& run)) {
  return {.rows = 2 * kAmxLines,
          .vectors = 2,
          .steps = steps,
          .acquire = configure_amx,
          .release = [] { intrinsic_for_effect("llvm.x86.tilerelease", {}); },
          .emit = emit};
}

void emit_amx_run(const MatrixUnitRun& run, std::string_view instruction, std::span<const PlanePair> pairs) {
  const auto for_each_quarter = [&](void (*body)(Value sums, Pointer at)) {
    for (const int row : {0, 1}) {
      for_row_half(run, row, [&] {
        for (const int column : {0, 1})
          body(sums_register(row, column),
               run.sums.as(DType::UInt8) + (row * kAmxLines * kAmxWideLineBytes + column * kAmxLineBytes));
      });
    }
  };
  when(
      run.resumes, [&] { for_each_quarter(load_wide_lines); },
      [&] {
        for_each_quarter([](Value sums, Pointer) { intrinsic_for_effect("llvm.x86.tilezero", {sums}); });
      });
  loop(run.groups, [&](Value group) { multiply_group(run, group, instruction, pairs); });
  for_each_quarter([](Value sums, Pointer at) {
    intrinsic_for_effect("llvm.x86.tilestored64", {sums, at, Value(kAmxWideLineBytes)});
  });
}

}  // namespace relay::compiler::codegen
