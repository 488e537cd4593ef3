#include <gtest/gtest.h>

#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

using Axis = ConvolutionExample::Axis;

int64_t random_length(Dice& dice, size_t rank) {
  return dice.between(1, rank == 1 ? 90 : rank == 2 ? 20 : 7);
}

ConvolutionExample random_geometry(Dice& dice) {
  ConvolutionExample e{.batch = dice.between(1, 2),
                       .axes = std::vector<Axis>(dice.pick({1, 2, 2, 3})),
                       .symbolic = dice.one_in(3)};
  const bool padded = !dice.one_in(4);
  for (Axis& axis : e.axes) {
    axis = {random_length(dice, e.axes.size()),
            e.axes.size() == 1 ? dice.between(1, 10) : dice.between(1, 3),
            dice.pick({1, 1, 2, 3}),
            dice.pick({1, 1, 2, 3}),
            padded * dice.between(0, 3),
            padded * dice.between(0, 3)};
  }
  if (dice.one_in(4)) e.types = random_integer_types(dice);
  e.activation = dice.pick(
      {Activation::None, Activation::Relu, is_float(e.types.left) ? Activation::Gelu : Activation::None});
  return e;
}

/// Runs at several sizes if there are any.
void check_sizes(ConvolutionExample e, const ContractionCheck& check, Dice& dice) {
  for (int run = 0; run < (e.symbolic ? 5 : 1); ++run) {
    check.expect_agreement(e.build(), plain_loops(e));
    e.batch = run == 0 ? 0 : dice.between(1, 3);
    for (Axis& axis : e.axes) axis.input = dice.one_in(10) ? 0 : random_length(dice, e.axes.size());
  }
}

TEST(Convolution, MatchesPlainLoopsAtRandomSizes) {
  Dice dice{std::mt19937(3)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 16 && !HasFailure(); ++i) {
      ConvolutionExample e = random_geometry(dice);
      e.groups = dice.pick({1, 1, 1, 2, 3});
      e.input_channels = e.groups * dice.between(1, 12);
      e.output_channels = e.groups * dice.pick<int64_t>({16, dice.between(1, 40)});
      const ContractionCheck check(e.build(), target, dice,
                                   {.constant_weights = !dice.one_in(3),
                                    .schedule = {.optimization_level = 1},
                                    .adjust = dice.one_in(2) ? small_blocks(dice) : nullptr});
      check_sizes(e, check, dice);
    }
  }
}

TEST(Convolution, ReadsPointwiseInputsInPlace) {
  Dice dice;
  for (const int64_t stride : {1, 2}) {
    const ConvolutionExample e{2, {{9, 1, stride}, {11, 1, stride}}, 24, 40, 1, true};
    check_sizes(e, ContractionCheck(e.build(), Target::native(), dice, {}), dice);
  }
}

TEST(Convolution, SkipsThePaddingOfDilatedWindows) {
  Dice dice{std::mt19937(10)};
  for (int i = 0; i < 12 && !HasFailure(); ++i) {
    ConvolutionExample e = random_geometry(dice);
    for (Axis& axis : e.axes) {
      axis.dilation = e.axes.size() == 1 ? dice.between(30, 70) : dice.between(2, 9);
      axis.padding_before = dice.between(0, axis.dilation * axis.window);
      axis.padding_after = dice.between(0, axis.dilation) + axis.dilation * (axis.window - 1) / 2;
    }
    e.input_channels = dice.pick({16, 20});
    e.output_channels = dice.between(1, 40);
    const ContractionCheck check(
        e.build(), test_targets()[i % 3], dice,
        {.constant_weights = i % 4 != 0, .adjust = i % 2 == 0 ? small_blocks(dice) : nullptr});
    check_sizes(e, check, dice);
  }
}

TEST(Convolution, TakesAFewFiltersAsDotProducts) {
  Dice dice{std::mt19937(11)};
  for (const Target& target : runnable_targets()) {
    for (int filters = 1; target.name == target.level() && 2 * filters <= target.lanes && filters <= 4;
         ++filters) {
      ConvolutionExample e = random_geometry(dice);
      e.types = {};
      e.input_channels = dice.pick({480, 483});
      e.output_channels = filters;
      const ContractionCheck check(e.build(), target, dice,
                                   {.adjust = dice.one_in(2) ? small_blocks(dice) : nullptr});
      EXPECT_EQ(check.schedule<ProductSchedule>().tile.micro_kernel.name, "float32-dots");
      check_sizes(e, check, dice);
    }
  }
}

TEST(Convolution, SharesAFirstLayerAmongThreads) {
  Dice dice;
  const ConvolutionExample e{2, {{45, 7, 2, 1, 3, 3}, {50, 7, 2, 1, 3, 3}}, 3, 32};
  check_sizes(e, ContractionCheck(e.build(), Target::native(), dice, {}), dice);
}

TEST(Convolution, IsExactWithWeightsOfAReducedRange) {
  Dice dice{std::mt19937(7)};
  const auto halve_weights = [](std::vector<NDArray>& inputs) {
    for (int64_t i = 0; i < inputs[1].size(); ++i) inputs[1].data_as<int8_t>()[i] /= 2;
  };
  for (const int64_t channels : {3, 5, 8, 8}) {
    ConvolutionExample e = random_geometry(dice);
    e.input_channels = channels;
    e.output_channels = 20;
    e.types = {DType::UInt8, DType::Int8, DType::Int32};
    e.activation = Activation::Relu;
    check_sizes(e, ContractionCheck(e.build(), Target::native(), dice, {.prepare = halve_weights}), dice);
  }
}

TEST(Depthwise, MatchesPlainLoopsAtRandomSizes) {
  Dice dice{std::mt19937(4)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 12 && !HasFailure(); ++i) {
      ConvolutionExample e = random_geometry(dice);
      e.groups = e.input_channels = dice.pick<int64_t>({32, dice.between(2, 40)});
      e.output_channels = e.groups * dice.pick({1, 1, 1, 2, 3});
      const ContractionCheck check(e.build(), target, dice, {.constant_weights = !dice.one_in(3)});
      EXPECT_GE(check.schedule<DepthwiseSchedule>().pixels, 1);
      check_sizes(e, check, dice);
    }
  }
}

TEST(Depthwise, TakesSeveralSmallGroupsInAVector) {
  Dice dice{std::mt19937(8)};
  for (const Target& target : runnable_targets()) {
    for (int i = 0; target.name == target.level() && i < 6 && !HasFailure(); ++i) {
      ConvolutionExample e = random_geometry(dice);
      e.types = i == 0 ? kFloat64Types : ContractionTypes();
      e.groups = dice.between(2, 11);
      const int64_t outputs = dice.between(1, target.lanes / 2);
      e.output_channels = e.groups * outputs;
      e.input_channels = e.groups * dice.between(2, std::min<int64_t>(4 * outputs, 9));
      const ContractionCheck check(e.build(), target, dice, {.constant_weights = !dice.one_in(3)});
      EXPECT_GE(check.schedule<DepthwiseSchedule>().pixels, 1);
      check_sizes(e, check, dice);
    }
  }
}

TEST(Depthwise, FindsTheEndsOfLinesOfAnyLength) {
  Dice dice;
  for (const int64_t window : {3, 7, 9}) {
    ConvolutionExample e{1, {{1, window, 1, 1, window / 2, window / 2}}, 19, 19, 19, true};
    const ContractionCheck check(e.build(), Target::native(), dice, {});
    for (int64_t& length = e.axes[0].input; length < 45; ++length)
      check.expect_agreement(e.build(), plain_loops(e));
  }
}

TEST(Convolution, KeepsThePrecisionOfFloat64) {
  Dice dice{std::mt19937(9)};
  for (const int64_t groups : {1, 1, 2, 18}) {
    ConvolutionExample e = random_geometry(dice);
    e.types = kFloat64Types;
    e.groups = groups;
    e.input_channels = e.output_channels = 18;
    check_sizes(e, ContractionCheck(e.build(), Target::native(), dice, {}), dice);
  }
}

TEST(Winograd, MatchesPlainLoopsAtRandomSizes) {
  Dice dice{std::mt19937(5)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 8 && !HasFailure(); ++i) {
      const bool transforms_weights = i % 2 == 0;
      ConvolutionExample e{
          .batch = dice.between(1, 2),
          .input_channels = transforms_weights ? 16 * dice.between(1, 3) : dice.between(1, 40),
          .output_channels = dice.between(5, 50),  // Fewer get a micro-kernel that the method cannot use.
          .symbolic = dice.one_in(3),
          .activation = dice.pick({Activation::None, Activation::Relu})};
      for (int axis = 0; axis < 2; ++axis)
        e.axes.push_back({dice.between(3, 20), 3, 1, 1, dice.between(0, 2), dice.between(0, 2)});
      const auto use_winograd = [&](Schedule& schedule) {
        const auto direct = std::get<ProductSchedule>(schedule);
        schedule = WinogradSchedule{.tile = direct.vector_tile.value_or(direct.tile),
                                    .packing = *direct.packing,
                                    .square = i % 4 < 2 ? 4 : 2,
                                    .square_block = dice.between(1, 30),
                                    .channel_slice = transforms_weights ? 16 : 0};
      };
      ContractionCheck::Options options = {.schedule = {.optimization_level = 1}, .adjust = use_winograd};
      if (transforms_weights && i >= 4) options.narrow_weights = random_float16;
      check_sizes(e, ContractionCheck(e.build(), target, dice, options), dice);
    }
  }
}

TEST(Winograd, IsChosenForDeepLayersWithoutGrowingLargeWeights) {
  const Axis axis{14, 3, 1, 1, 1, 1};
  const Example example = ConvolutionExample{1, {axis, axis}, 256, 256}.build();
  Dice dice;
  const NDArray weights = random_tensor(DType::Float32, example.shape_of(1), dice.engine);
  const std::vector<StoredWeights> known = {nullptr, weights, nullptr};
  const Catalog catalog = catalog_for(Target::named("x86-64-v3"));
  const auto default_at = [&](int level) {
    return candidate_schedules(example.kernel, known, catalog, {.optimization_level = level})[0];
  };
  EXPECT_TRUE(std::holds_alternative<ProductSchedule>(default_at(1)));
  EXPECT_TRUE(std::holds_alternative<WinogradSchedule>(default_at(2)));
  Kernel kernel = example.kernel;
  const int64_t gains = 256;
  EXPECT_EQ(apply_schedule(kernel, default_at(2), known, catalog.target)[1].size(), weights.size() + gains);
}

TEST(Winograd, KeepsItsErrorSmallOverManyChannels) {
  Dice dice;
  const Axis axis{8, 3, 1, 1, 1, 1};
  const ConvolutionExample e{1, {axis, axis}, 512, 64};
  const ContractionCheck check(e.build(), Target::native(), dice, {});
  EXPECT_EQ(check.schedule<WinogradSchedule>().square, 4);
  check_sizes(e, check, dice);
}

}  // namespace
}  // namespace relay::compiler
