// Bytes of either sign with Intel's AMX, exactly. Its eight registers each hold 16 lines of 64 bytes: 16
// steps of 16 rows, 16 steps of 16 columns, or the sums of those rows and columns. A tile is two by two of
// the last.

#include <string>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kAmxRegisters = 8;
constexpr int kAmxLines = 16;
constexpr int kAmxLineBytes = 64;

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

/// For one or both halves of the rows.
void multiply_halves(const MatrixUnitRun& run, int row_halves, std::string_view instruction) {
  const Value sums_stride = 2 * kAmxLineBytes;
  const auto for_each_quarter = [&](const auto& body) {
    for (int row = 0; row < row_halves; ++row) {
      for (const int column : {0, 1})
        body(sums_register(row, column),
             run.sums.as(DType::UInt8) + (sums_stride * (row * kAmxLines) + column * kAmxLineBytes));
    }
  };
  const auto load = [](Value to, Pointer from, Value stride) {
    intrinsic_for_effect("llvm.x86.tileloadd64", {to, from, stride});
  };
  when(
      run.resumes, [&] { for_each_quarter([&](Value sums, Pointer at) { load(sums, at, sums_stride); }); },
      [&] {
        for_each_quarter([](Value sums, Pointer) { intrinsic_for_effect("llvm.x86.tilezero", {sums}); });
      });
  run.for_each_group(kAmxLines, [&](Pointer rows, Pointer columns) {
    for (int row = 0; row < row_halves; ++row) {
      // The rows pass by once for each panel, and must not push it out of the first-level cache.
      intrinsic_for_effect("llvm.x86.tileloaddt164",
                           {rows_register(row), rows + run.row_stride * (row * kAmxLines), run.row_stride});
      for (const int column : {0, 1}) {
        if (row == 0) load(columns_register(column), columns + column * kAmxLineBytes, run.step_bytes);
        intrinsic_for_effect(instruction,
                             {sums_register(row, column), rows_register(row), columns_register(column)});
      }
    }
  });
  for_each_quarter([&](Value sums, Pointer at) {
    intrinsic_for_effect("llvm.x86.tilestored64", {sums, at, sums_stride});
  });
}

template <DType kLeft, DType kRight>
MicroKernel of_amx_bytes(std::string_view name) {
  const auto emit = [](const MatrixUnitRun& run) {
    const std::string instruction =
        std::string("llvm.x86.tdpb") + (is_signed(kLeft) ? 's' : 'u') + (is_signed(kRight) ? 's' : 'u') + 'd';
    when(
        run.rows > kAmxLines, [&] { multiply_halves(run, 2, instruction); },
        [&] { multiply_halves(run, 1, instruction); });
  };
  return {.name = name,
          .left = kLeft,
          .right = kRight,
          .accumulator = DType::Int32,
          .step_depth = 4,
          .row_group = kAmxLines,
          // The multiplier takes 1/16, but waits for its operands.
          .cycles = 0.1,
          .prefetch_streams = 4,
          .unit = MatrixUnit{.rows = 2 * kAmxLines,
                             .vectors = 2,
                             .steps = kAmxLines,
                             .acquire = configure_amx,
                             .release = [] { intrinsic_for_effect("llvm.x86.tilerelease", {}); },
                             .emit = emit}};
}

}  // namespace

void add_amx_bytes(Catalog& catalog) {
  if (!catalog.target.has("amx-int8") || catalog.target.lanes != kAmxLines) return;
  catalog.micro_kernels.insert(
      catalog.micro_kernels.end(),
      {of_amx_bytes<DType::UInt8, DType::Int8>("amx-us"), of_amx_bytes<DType::Int8, DType::Int8>("amx-ss"),
       of_amx_bytes<DType::UInt8, DType::UInt8>("amx-uu"),
       of_amx_bytes<DType::Int8, DType::UInt8>("amx-su")});
}

}  // namespace relay::compiler::codegen
