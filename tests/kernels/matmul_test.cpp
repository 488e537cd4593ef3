#include <gtest/gtest.h>

#include <utility>

#include "compiler/schedule/pack_panels.h"
#include "runtime/error.h"
#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

int64_t random_extent(Dice& dice, int64_t most) {
  return dice.one_in(4)   ? dice.between(0, 4)
         : dice.one_in(4) ? 16 * dice.between(1, most / 16)
                          : dice.between(1, most);
}

/// Compiles one random product, and runs it at several sizes if it has any.
void check_random_product(Dice& dice, const Target& target, ContractionTypes types) {
  MatMulExample e{.batch = dice.pick({1, 1, 2, 3}),
                  .rows = random_extent(dice, 50),
                  .depth = random_extent(dice, 70),
                  .columns = random_extent(dice, 100),
                  .left_transposed = dice.one_in(4),
                  .right_transposed = dice.one_in(2),
                  .right_shared = dice.one_in(2),
                  .symbolic_rows = dice.one_in(2),
                  .symbolic_weights = dice.one_in(4),
                  .types = types,
                  .activation = dice.pick({Activation::None, Activation::Relu,
                                           is_float(types.left) ? Activation::Gelu : Activation::None})};
  const ContractionCheck check(e.build(), target, dice,
                               {.constant_weights = !e.symbolic_weights && !dice.one_in(3),
                                .adjust = dice.one_in(2) ? small_blocks(dice) : nullptr});
  for (int run = 0; run < (e.symbolic_rows || e.symbolic_weights ? 10 : 1); ++run) {
    check.expect_agreement(e.build(), plain_loops(e));
    if (e.symbolic_rows) e.rows = run < 8 ? run : random_extent(dice, 50);
    if (e.symbolic_weights) e.depth = random_extent(dice, 70), e.columns = random_extent(dice, 100);
  }
}

TEST(MatMul, MatchesPlainLoopsAtRandomSizes) {
  Dice dice{std::mt19937(1)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 16 && !HasFailure(); ++i) check_random_product(dice, target, {});
  }
}

TEST(MatMul, IsExactOnIntegers) {
  Dice dice{std::mt19937(2)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 6 && !HasFailure(); ++i)
      check_random_product(dice, target, random_integer_types(dice));
  }
}

TEST(MatMul, KeepsThePrecisionOfFloat64) {
  Dice dice{std::mt19937(8)};
  for (const Target& target : runnable_targets()) {
    for (int i = 0; i < 3 && !HasFailure(); ++i) check_random_product(dice, target, kFloat64Types);
  }
  const MatMulExample e{
      .rows = 37, .depth = 203, .columns = 2, .right_transposed = true, .types = kFloat64Types};
  ContractionCheck(e.build(), Target::native(), dice, {}).expect_agreement(e.build(), plain_loops(e));
}

/// The micro-kernel that a product of bytes with many rows should get.
std::string byte_micro_kernel(const Target& target, DType left, DType right) {
  const std::string signs = {is_signed(left) ? 's' : 'u', is_signed(right) ? 's' : 'u'};
  if (target.has("amx-int8")) return "amx-" + signs;
  return target.name.ends_with("+vnni") && left != right ? "vnni-" + signs : "int16-pairs";
}

TEST(MatMul, DoesNotSaturateAtTheEndsOfEightBits) {
  Dice dice;
  // Whole rows and columns have one value, so that the largest products of both signs add up.
  const auto extremes = [](std::vector<NDArray>& inputs) {
    constexpr uint8_t kEnds[] = {0x80, 0xff, 0x7f, 0};
    for (int64_t i = 0; i < inputs[0].size(); ++i) inputs[0].data_as<uint8_t>()[i] = kEnds[i / 65 % 4];
    for (int64_t i = 0; i < inputs[1].size(); ++i) inputs[1].data_as<uint8_t>()[i] = kEnds[i % 4];
  };
  for (const Target& target : runnable_targets()) {
    for (const DType left : {DType::UInt8, DType::Int8}) {
      for (const DType right : {DType::UInt8, DType::Int8}) {
        const MatMulExample e{.rows = 30, .depth = 65, .columns = 20, .types = {left, right, DType::Int32}};
        const ContractionCheck check(e.build(), target, dice, {.prepare = extremes});
        if (target.architecture == "x86-64") {
          EXPECT_EQ(check.schedule<ProductSchedule>().tile.micro_kernel.name,
                    byte_micro_kernel(target, left, right));
        }
        check.expect_agreement(e.build(), plain_loops(e));
      }
    }
  }
}

TEST(MatMul, IsExactOnBytesWithEachExtension) {
  Dice dice{std::mt19937(9)};
  const auto bytes = {DType::UInt8, DType::Int8};
  for (const Target& target : runnable_targets()) {
    for (int i = 0; target.name != target.level() && i < 8 && !HasFailure(); ++i) {
      const DType left = dice.pick(bytes);
      MatMulExample e{.batch = dice.between(1, 2),
                      .rows = dice.between(10, 150),
                      .depth = dice.pick<int64_t>({128, dice.between(40, 400)}),
                      .columns = dice.between(1, 100),
                      .left_transposed = dice.one_in(4),
                      .right_transposed = dice.one_in(2),
                      .symbolic_rows = i % 2 == 0,
                      .symbolic_weights = i % 4 == 0,
                      .types = {left, left == DType::UInt8 ? DType::Int8 : DType::UInt8, DType::Int32}};
      const ContractionCheck check(e.build(), target, dice,
                                   {.constant_weights = !e.symbolic_weights && i != 1,
                                    .adjust = dice.one_in(2) ? small_blocks(dice) : nullptr});
      for (const int64_t rows : {1, 16, 17, 33, 0}) {
        check.expect_agreement(e.build(), plain_loops(e));
        if (!e.symbolic_rows) break;
        e.rows = rows;
        if (e.symbolic_weights) e.depth = random_extent(dice, 200), e.columns = random_extent(dice, 100);
      }
    }
  }
}

TEST(Targets, RankExtensionsBetweenLevels) {
  int rank = 0;
  for (const char* name :
       {"x86-64-v3", "x86-64-v3+vnni", "x86-64-v4", "x86-64-v4+vnni", "x86-64-v4+vnni+amx"}) {
    EXPECT_GT(Target::named(name).rank, std::exchange(rank, Target::named(name).rank)) << name;
  }
  EXPECT_FALSE(Target::named("x86-64-v4+vnni").has("avxvnni"));
  EXPECT_THROW(Target::named("x86-64-v3+amx"), Error);
}

TEST(MatMul, MultipliesBytesOnlyWhereTheyCannotSaturate) {
  Dice dice;
  const Target target = Target::named(Target::native().level());
  for (const int limit : {64, 65}) {
    const auto near_the_limit = [&](std::vector<NDArray>& inputs) {
      for (int64_t i = 0; i < inputs[0].size(); ++i)
        inputs[0].data_as<uint8_t>()[i] = dice.pick({255, 255, 3});
      for (int64_t i = 0; i < inputs[1].size(); ++i)
        inputs[1].data_as<int8_t>()[i] = dice.pick({limit, -limit, 5});
    };
    for (const int64_t depth : {33, 64}) {
      MatMulExample e{.depth = depth,
                      .columns = 70,
                      .symbolic_rows = true,
                      .types = {DType::UInt8, DType::Int8, DType::Int32}};
      const ContractionCheck check(e.build(), target, dice, {.prepare = near_the_limit});
      EXPECT_EQ(check.schedule<ProductSchedule>().tile.micro_kernel.name == "byte-quads",
                limit == 64 && target.has("avx2"));
      for (const int64_t rows : {1, 14}) {
        e.rows = rows;
        check.expect_agreement(e.build(), plain_loops(e));
      }
    }
  }
}

TEST(MatMul, SumsNothingToZero) {
  Dice dice;
  for (const bool symbolic : {false, true}) {
    const MatMulExample e{.rows = 5, .depth = 0, .columns = 3, .symbolic_weights = symbolic};
    ContractionCheck(e.build(), Target::native(), dice, {.constant_weights = false})
        .expect_agreement(e.build(), plain_loops(e));
  }
}

TEST(MatMul, TakesOneColumnAsDotProducts) {
  Dice dice;
  for (const Target& target : test_targets()) {
    const MatMulExample e{.rows = 37, .depth = 203, .columns = 1};
    const ContractionCheck check(e.build(), target, dice, {});
    EXPECT_EQ(check.schedule<RowByRowSchedule>().micro_kernel.name, "float32");
    check.expect_agreement(e.build(), plain_loops(e));
  }
}

TEST(MatMul, PacksAFewColumnsForDotProducts) {
  Dice dice;
  for (const Target& target : test_targets()) {
    MatMulExample e{.depth = 301, .columns = 2, .left_transposed = dice.one_in(2), .symbolic_rows = true};
    const ContractionCheck check(e.build(), target, dice, {});
    EXPECT_EQ(check.schedule<ProductSchedule>().tile.micro_kernel.name, "float32-dots");
    for (const int64_t rows : {1, 5, 50}) {
      e.rows = rows;
      check.expect_agreement(e.build(), plain_loops(e));
    }
  }
}

TEST(MatMul, SharesLargeProductsAmongThreads) {
  Dice dice;
  for (const MatMulExample& e :
       {MatMulExample{.rows = 1, .depth = 700, .columns = 530, .symbolic_rows = true},
        MatMulExample{.rows = 13, .depth = 2700, .columns = 70},
        MatMulExample{.rows = 900, .depth = 24, .columns = 48},
        MatMulExample{.rows = 20, .depth = 200, .columns = 150, .left_transposed = true}}) {
    for (const bool constant : {true, false}) {
      ContractionCheck(e.build(), Target::native(), dice, {.constant_weights = constant})
          .expect_agreement(e.build(), plain_loops(e));
    }
  }
}

TEST(MatMul, LosesNothingOfWeightsThatASmallFormatCanHold) {
  Dice dice;
  // Whole numbers up to 127 times a power of two for each column, with 127 in every column.
  const auto representable = [&](std::vector<NDArray>& inputs) {
    const int64_t columns = inputs[1].shape().back();
    for (int64_t i = 0; i < inputs[1].size(); ++i) {
      inputs[1].data_as<float>()[i] =
          float(i < columns ? 127 : dice.between(-127, 127)) / float(1 << (i % columns % 5));
    }
  };
  for (const Target& target : test_targets()) {
    for (const char* format : {"bf16", "int8"}) {
      MatMulExample e{.depth = 45, .columns = 150, .symbolic_rows = true};
      const ContractionCheck check(e.build(), target, dice, {.schedule = {format}, .prepare = representable});
      EXPECT_EQ(check.schedule<ProductSchedule>().packing->encoding.name, format);
      for (const int64_t rows : {1, 3, 20}) {
        e.rows = rows;
        check.expect_agreement(e.build(), plain_loops(e));
      }
    }
  }
}

/// Random levels with a random scale and zero point for each box, or with the middle level for a zero point.
struct RandomQuantization {
  int bits;
  DType type;
  std::vector<int64_t> box;
  bool is_symmetric = false;
  bool has_short_scales = false;

  /// For a matrix.
  std::pair<StoredWeights, NDArray> operator()(const std::vector<int64_t>& shape) const {
    Dice dice;
    const int64_t rows = shape[shape.size() - 2];
    const int64_t length = shape.back();
    const int64_t boxes_in_row = (length + box[1] - 1) / box[1];
    const int64_t boxes = (rows + box[0] - 1) / box[0] * boxes_in_row;
    const int64_t lowest = is_signed(type) ? -(1 << (bits - 1)) : 0;
    const auto level = [&] { return int(dice.between(lowest, lowest + (1 << bits) - 1)); };
    Quantization how = {bits, std::vector<int64_t>(shape.size() - 2, 1),
                        NDArray::empty(DType::Float32, {boxes}), NDArray::empty(type, {boxes})};
    how.box.insert(how.box.end(), box.begin(), box.end());
    std::vector<int> zeros;
    for (int64_t i = 0; i < boxes; ++i) {
      how.scales.data_as<float>()[i] = float(dice.between(1, 999)) / (has_short_scales ? 4096.0F : 3001.0F);
      zeros.push_back(is_symmetric ? int(lowest) + (1 << (bits - 1)) : level());
      how.zero_points.data_as<uint8_t>()[i] = uint8_t(zeros[i]);
    }
    const NDArray levels = NDArray::empty(type, shape);
    const NDArray values = NDArray::empty(DType::Float32, shape);
    for (int64_t i = 0; i < levels.size(); ++i) {
      const int64_t place = i / length / box[0] * boxes_in_row + i % length / box[1];
      const int chosen = level();
      levels.data_as<uint8_t>()[i] = uint8_t(chosen);
      values.data_as<float>()[i] = float(chosen - zeros[place]) * how.scales.data_as<float>()[place];
    }
    return {{levels, how}, values};
  }
};

struct NarrowCase {
  const char* encoding;
  bool transposed;
  decltype(ContractionCheck::Options::narrow_weights) weights;
};

/// For weights of depth 100 and 70 columns.
std::vector<NarrowCase> narrow_cases() {
  return {{"float16", false, random_float16},
          {"int8", false, RandomQuantization{8, DType::Int8, {100, 1}, true}},
          {"int8", true, RandomQuantization{8, DType::UInt8, {70, 100}, true}},
          {"blocks8", true, RandomQuantization{8, DType::UInt8, {1, 100}}},
          {"blocks8-symmetric", false, RandomQuantization{8, DType::Int8, {32, 1}, true}},
          {"blocks4", false, RandomQuantization{4, DType::Int8, {32, 1}}},
          {"blocks4", true, RandomQuantization{4, DType::UInt8, {1, 16}}},
          {"blocks4-half", true, RandomQuantization{4, DType::UInt8, {1, 100}, false, true}},
          {"blocks2", false, RandomQuantization{2, DType::Int8, {48, 1}}},
          // No encoding has a scale for each depth.
          {"float32", false, RandomQuantization{8, DType::Int8, {1, 70}}}};
}

TEST(MatMul, KeepsNarrowWeightsNarrow) {
  Dice dice;
  const std::vector<Target> targets = test_targets();
  for (size_t turn = 0; const NarrowCase& narrow : narrow_cases()) {
    for (const bool symbolic : {true, false}) {
      MatMulExample e{.rows = 4,
                      .depth = 100,
                      .columns = 70,
                      .right_transposed = narrow.transposed,
                      .symbolic_rows = symbolic};
      const ContractionCheck check(e.build(), targets[turn++ % targets.size()], dice,
                                   {.adjust = small_blocks(dice), .narrow_weights = narrow.weights});
      EXPECT_EQ(check.schedule<ProductSchedule>().packing->encoding.name, narrow.encoding);
      for (const int64_t rows : {1, 3, 40}) {
        if (symbolic) e.rows = rows;
        check.expect_agreement(e.build(), plain_loops(e));
      }
    }
  }
}

TEST(Encodings, UnpackToTheWeightsThatTheyHold) {
  const Target target = Target::native();
  for (const NarrowCase& narrow : narrow_cases()) {
    Example example =
        MatMulExample{.rows = 4, .depth = 100, .columns = 70, .right_transposed = narrow.transposed}.build();
    const auto [stored, values] = narrow.weights(example.shape_of(1));
    const std::vector<StoredWeights> known = {nullptr, stored, nullptr};
    const Schedule schedule = candidate_schedules(example.kernel, known, catalog_for(target)).front();
    const NDArray packed = apply_schedule(example.kernel, schedule, known, target)[1];
    const auto& product = std::get<ProductSchedule>(schedule);
    const PanelLayout layout(ProductShape(example.kernel, product), product, target);
    for (int column = 0; column < 70; ++column) {
      const Panel panel = layout.panel_at(packed.data_as<std::byte>() + column / layout.width * layout.bytes);
      for (int depth = 0; depth < 100; ++depth) {
        ASSERT_EQ(layout.encoding.unpack(panel, depth, column % layout.width),
                  values.data_as<float>()[narrow.transposed ? column * 100 + depth : depth * 70 + column])
            << narrow.encoding;
      }
    }
  }
}

}  // namespace
}  // namespace relay::compiler
