// The loop nest of matrix units runs here on any CPU, around a twin of AMX that is made of plain vector code,
// and around AMX itself where the CPU has it.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/llvm/contraction/unit_lines.h"
#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

using codegen::MatrixUnitRun;
using codegen::Pointer;
using codegen::Value;

/// Multiplies a lane of a row's line by the same place in each column, for every pair of planes.
template <DType kLeft, DType kRight, DType kSum, int kPlanes>
void emit_plain_unit(const MatrixUnitRun& run) {
  using namespace codegen;
  const int lanes = current_target().lanes;
  const int width = 2 * lanes;
  const int per_lane = size_of(kSum) / size_of(kLeft);
  const auto add_plane_pair = [&](Value group, Value row, Value left_plane, Value right_plane) {
    const Pointer left =
        (run.left(group) + left_plane * run.left_plane_bytes).as(kLeft) + row * (lanes * per_lane);
    const Pointer right = run.panel.as(kRight) + (group * kPlanes + right_plane) * (lanes * width * per_lane);
    const Variable part(Value::zero(kSum, width));
    loop(lanes * per_lane, [&](Value depth) {
      const Pointer columns = right + (depth / per_lane * (width * per_lane) + depth % per_lane);
      part.set(part.get() +
               cast(kSum, (left + depth).load()) * cast(kSum, columns.load_strided(per_lane, width)));
    });
    (run.sums + row * width).store((run.sums + row * width).load(width) + part.get());
  };
  loop(run.groups, [&](Value group) {
    for (int plane = 0; plane < kPlanes; ++plane) run.meanwhile(group, plane);
  });
  when(~run.resumes, [&] { zero_elements(run.sums, run.rows * width); });
  loop(run.rows, [&](Value row) {
    loop(run.groups * (kPlanes * kPlanes), [&](Value i) {
      add_plane_pair(i % run.groups, row, kPlanes - 1 - i / run.groups / kPlanes,
                     kPlanes - 1 - i / run.groups % kPlanes);
    });
  });
}

struct UnitUnderTest {
  Target target;
  MicroKernel micro;
  ContractionTypes types() const { return {micro.left, micro.right, micro.accumulator}; }
};

std::vector<UnitUnderTest> units_named(std::string_view name) {
  const Target amx = Target::named("x86-64-v4+vnni+amx");
  const Catalog catalog = catalog_for(amx);
  const MicroKernel& real = *std::ranges::find(catalog.micro_kernels, name, &MicroKernel::name);
  const Target host = Target::named(Target::native().level());
  MicroKernel twin = real;
  twin.unit->steps = real.unit->steps * host.lanes / amx.lanes;
  twin.unit->acquire = twin.unit->release = [] {};
  twin.unit->emit = is_float(real.accumulator)
                        ? emit_plain_unit<DType::BFloat16, DType::BFloat16, DType::Float32, 3>
                        : emit_plain_unit<DType::UInt8, DType::Int8, DType::Int32, 1>;
  std::vector<UnitUnderTest> units = {{host, twin}};
  if (amx.runs_on_host()) units.push_back({amx, real});
  return units;
}

std::vector<UnitUnderTest> all_units() {
  std::vector<UnitUnderTest> units = units_named("amx-float32");
  std::ranges::copy(units_named("amx-us"), std::back_inserter(units));
  return units;
}

TEST(MatrixUnit, MultipliesMatricesOfRandomSizes) {
  Dice dice{std::mt19937(1)};
  for (const UnitUnderTest& unit : all_units()) {
    for (int i = 0; i < 8 && !HasFailure(); ++i) {
      MatMulExample e{.batch = dice.between(1, 2),
                      .rows = dice.between(25, 130),
                      .depth = dice.pick<int64_t>({128, dice.between(1, 200)}),
                      .columns = dice.between(5, 130),
                      .right_transposed = dice.one_in(2),
                      .right_shared = dice.one_in(2),
                      .symbolic_rows = i % 2 == 0,
                      .types = unit.types(),
                      .activation = dice.pick({Activation::None, Activation::Relu})};
      ContractionCheck::Options options = {.constant_weights = i % 3 != 0, .micro_kernel = unit.micro};
      if (i >= 2) options.adjust = small_blocks(dice);
      if (i == 7 && is_float(e.types.left)) options.narrow_weights = random_float16;
      const ContractionCheck check(e.build(), unit.target, dice, options);
      for (const int64_t rows : {1, 7, 24, 25, 33, 48, 0, 0}) {
        check.expect_agreement(e.build(), plain_loops(e));
        if (!e.symbolic_rows) break;
        e.rows = rows;
      }
    }
  }
}

TEST(MatrixUnit, ConvolvesWithAnyWindow) {
  Dice dice{std::mt19937(2)};
  for (const UnitUnderTest& unit : all_units()) {
    for (int i = 0; i < 12 && !HasFailure(); ++i) {
      const int64_t groups = dice.pick({1, 1, 2});
      ConvolutionExample e{.batch = dice.between(2, 3),
                           .input_channels = groups * dice.pick({3, 17, 32, 70}),
                           .output_channels = groups * dice.pick({17, 32, 40}),
                           .groups = groups,
                           .symbolic = i % 2 == 0,
                           .types = unit.types()};
      const int64_t longest = std::array{60, 11, 6}[i % 3];
      for (int axis = 0; axis <= i % 3; ++axis) {
        e.axes.push_back({dice.between(longest * 5 / 6, longest), dice.between(1, 3), dice.pick({1, 1, 2, 3}),
                          dice.pick({1, 1, 2}), dice.between(0, 2), dice.between(0, 2)});
      }
      if (!e.symbolic) e.batch = 25;
      const ContractionCheck check(
          e.build(), unit.target, dice,
          {.micro_kernel = unit.micro, .adjust = i < 3 ? nullptr : small_blocks(dice)});
      check.expect_agreement(e.build(), plain_loops(e));
      for (int64_t batch = 0; e.symbolic && batch < 2; ++batch) {
        e.batch = batch;
        for (ConvolutionExample::Axis& axis : e.axes) axis.input = dice.between(5, longest);
        check.expect_agreement(e.build(), plain_loops(e));
      }
    }
  }
}

TEST(MatrixUnit, JoinsTheTapsOfAFirstLayer) {
  Dice dice;
  const ConvolutionExample::Axis axis{23, 7, 2, 1, 3, 3};
  for (const UnitUnderTest& unit : all_units()) {
    const ConvolutionExample e{2, {axis, axis}, 3, 40, 1, false, unit.types()};
    // An infinity makes vectors sum its tiles again, from the same joined taps.
    const auto plant = [](std::vector<NDArray>& inputs) {
      if (is_float(inputs[0].dtype())) inputs[0].data_as<float>()[700] = INFINITY;
    };
    const ContractionCheck check(e.build(), unit.target, dice,
                                 {.micro_kernel = unit.micro, .prepare = plant});
    EXPECT_EQ(check.schedule<ProductSchedule>().joins_taps, true);
    check.expect_agreement(e.build(), plain_loops(e));
  }
}

TEST(MatrixUnit, AttendsAtRandomSizes) {
  Dice dice{std::mt19937(4)};
  for (const UnitUnderTest& unit : units_named("amx-float32")) {
    for (int i = 0; i < 4 && !HasFailure(); ++i) {
      AttentionExample e{.heads = dice.between(1, 2),
                         .rows = dice.between(96, 140),
                         .positions = dice.between(1, 250),
                         .depth = dice.pick({32, 45, 64}),
                         .columns = dice.pick({32, 40, 70}),
                         .key_transposed = i == 1,
                         .mask_has_rows = i >= 2,
                         .symbolic_lengths = i % 2 == 0};
      const ContractionCheck check(e.build(), unit.target, dice,
                                   {.constant_weights = false,
                                    .micro_kernel = unit.micro,
                                    .adjust = i == 0 ? nullptr : small_blocks(dice)});
      for (const int64_t positions : {0, 1, 64, 0}) {
        check.expect_agreement(e.build(), plain_loops(e));
        if (!e.symbolic_lengths) break;
        e.positions = positions;
      }
    }
  }
}

TEST(MatrixUnit, AttendsToMaskedAndInfiniteValuesAsVectorsDo) {
  const AttentionExample e{1, 100, 70, 32, 32, false, true, true};
  Dice dice;
  for (const UnitUnderTest& unit : units_named("amx-float32")) {
    for (const float odd_value : {1.0F, INFINITY}) {
      // Row 0 sees nothing, and row i the last i positions.
      const auto prepare = [&](std::vector<NDArray>& inputs) {
        inputs[2].data_as<float>()[inputs[2].size() - 1] = odd_value;
        for (int64_t i = 0; i < inputs[3].size(); ++i) {
          if (i % e.positions < e.positions - i / e.positions - (std::isinf(odd_value) ? 1 : 0))
            inputs[3].data_as<float>()[i] = -INFINITY;
        }
      };
      ContractionCheck(e.build(), unit.target, dice,
                       {.constant_weights = false, .micro_kernel = unit.micro, .prepare = prepare})
          .expect_agreement(e.build(), plain_loops(e));
    }
  }
}

/// Scales the left operand and the weights, and drops the bias, which would hide small sums.
std::function<void(std::vector<NDArray>&)> scaled_by(float left, float right, float every_97th = 1) {
  return [=](std::vector<NDArray>& inputs) {
    for (const int slot : {0, 1, 2}) {
      for (int64_t i = 0; i < inputs[slot].size(); ++i)
        inputs[slot].data_as<float>()[i] *= slot == 0   ? (i % 97 == 0 ? every_97th : left)
                                            : slot == 1 ? right
                                                        : 0;
    }
  };
}

TEST(MatrixUnit, TreatsEveryRangeOfFloat32AsVectorsDo) {
  const std::function<void(std::vector<NDArray>&)> ranges[] = {
      scaled_by(1, 1),           scaled_by(1e-40F, 1e20F, 0),    scaled_by(1e20F, 1e-40F, 0),
      scaled_by(1e-20F, 1e-20F), scaled_by(1e33F, 1e-3F),        scaled_by(1e15F, 1e15F),
      scaled_by(1, 1, INFINITY), scaled_by(1, 1, std::nanf("")), scaled_by(0, 1e34F, 1e-3F)};
  Dice dice{std::mt19937(3)};
  const MatMulExample product{.rows = 70, .depth = 45, .columns = 40};
  const ConvolutionExample::Axis axis{9, 2, 1, 1, 1, 0};
  const ConvolutionExample convolution{2, {axis, axis}, 12, 40};
  for (const UnitUnderTest& unit : units_named("amx-float32")) {
    for (size_t i = 0; i < std::size(ranges); ++i) {
      SCOPED_TRACE(i);
      ContractionCheck::Options options = {
          .micro_kernel = unit.micro, .is_strict = true, .prepare = ranges[i]};
      if (i % 2 == 0)
        ContractionCheck(convolution.build(), unit.target, dice, options)
            .expect_agreement(convolution.build(), plain_loops(convolution));
      options.constant_weights = i % 3 != 0;
      options.adjust = small_blocks(dice);
      ContractionCheck(product.build(), unit.target, dice, options)
          .expect_agreement(product.build(), plain_loops(product));
    }
  }
}

}  // namespace
}  // namespace relay::compiler
