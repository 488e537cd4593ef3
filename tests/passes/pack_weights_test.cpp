#include "compiler/driver/kernel_listing.h"
#include "compiler/driver/listing.h"
#include "compiler/llvm/catalog.h"
#include "compiler/schedule/choose_operands.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

std::string lowered_for_avx2(const std::string& text, const NamedTensors& weights = {}) {
  return tidied(listing(with_weights(text, weights), "lowered", {.targets = parse_targets("x86-64-v3")}));
}

TEST(PackWeights, LaysConstantWeightsOutInPanels) {
  EXPECT_EQ(lowered_for_avx2(R"(
    def @main(%x: Tensor[(12, 3), float32], %w: Tensor[(32, 3), float32]) { nn.dense(%x, %w) }
  )",
                             {{"w", counting({32, 3})}}),
            R"(
def @main(%x: Tensor[(12, 3), float32]) -> Tensor[(12, 32), float32] {
  let %w: Tensor[(1, 2, 48), float32] = meta[relay.Constant][0];
  let %0: Tensor[(12, 32), float32] = call_tir(@nn.dense, (%x, %w));
  %0
}

generated kernel @nn.dense:
in b0: float32[12, 3]
in b1: float32[1, 2, 48]
out b2: float32[12, 32]
matmul float32 i0 < 12, i1 < 32, i2 < 3
batch
left b0(3 * i0 + i2)
right b1(16 * i2 + 48 * floor_div(i1, 16) + floor_mod(i1, 16))
store sum at 32 * i0 + i1
schedule product float32 6x2 blocks 768 213 0 panels-outermost weights float32
)");
}

TEST(PackWeights, LeavesWeightsThatArriveAtRunTime) {
  EXPECT_EQ(lowered_for_avx2(R"(
    def @main(%x: Tensor[(12, 3), float32], %w: Tensor[(20, 3), float32]) { nn.dense(%x, %w) }
  )"),
            R"(
def @main(%x: Tensor[(12, 3), float32], %w: Tensor[(20, 3), float32]) -> Tensor[(12, 20), float32] {
  let %0: Tensor[(12, 20), float32] = call_tir(@nn.dense, (%x, %w));
  %0
}

generated kernel @nn.dense:
in b0: float32[12, 3]
in b1: float32[20, 3]
out b2: float32[12, 20]
matmul float32 i0 < 12, i1 < 20, i2 < 3
batch
left b0(3 * i0 + i2)
right b1(3 * i1 + i2)
store sum at 20 * i0 + i1
schedule product float32 4x3 blocks 768 284 0 rows-outermost weights unpacked
)");
}

TEST(PackWeights, PutsTheChannelsOfADepthwiseConvolutionLast) {
  EXPECT_EQ(lowered_for_avx2(R"(
    def @main(%x: Tensor[(1, 5, 5, 8), float32], %w: Tensor[(8, 2, 2, 1), float32]) {
      nn.conv2d(%x, %w, groups=8, data_layout="NHWC", kernel_layout="OHWI")
    }
  )",
                             {{"w", counting({8, 2, 2, 1})}}),
            R"(
def @main(%x: Tensor[(1, 5, 5, 8), float32]) -> Tensor[(1, 4, 4, 8), float32] {
  let %w: Tensor[(4, 8), float32] = meta[relay.Constant][0];
  let %0: Tensor[(1, 4, 4, 8), float32] = call_tir(@nn.conv2d, (%x, %w));
  %0
}

generated kernel @nn.conv2d:
in b0: float32[1, 5, 5, 8]
in b1: float32[4, 8]
out b2: float32[1, 4, 4, 8]
convolution float32 i0 < 16, i1 < 8
batch 1, channels 8, groups 8
axis (5, 4, 0), window 2, stride 1, dilation 1
axis (5, 4, 0), window 2, stride 1, dilation 1
store sum at 8 * i0 + i1
weights b1(8 * tap + group)
schedule depthwise 4 weights packed
)");
}

// The listing computes offsets from an encoding's geometry alone, so each encoding's decoder must agree.
TEST(PackWeights, AreListedWhereEveryEncodingReadsThem) {
  constexpr int64_t kDepth = 16;
  const Catalog catalog = catalog_for(Target::named("x86-64-v3"));
  for (const Encoding& encoding : catalog.encodings) {
    const TileShape tile = {float_micro_kernel(catalog, DType::Float32), 1, 2};
    const PanelLayout layout({encoding}, tile, kDepth, 16, catalog.target);
    // In any type, these bytes make a finite number that is not zero.
    std::vector<std::byte> bytes(layout.bytes, std::byte{0x3c});
    const Panel panel = layout.panel_at(bytes.data());
    for (int64_t depth = 0; depth < kDepth; ++depth) {
      for (int column = 0; column < layout.width; ++column) {
        const double before = encoding.unpack(panel, depth, column);
        std::byte& listed =
            bytes.at(packed_offset(layout, depth, column).constant().value() * size_of(encoding.stored));
        listed = ~listed;
        EXPECT_NE(encoding.unpack(panel, depth, column), before)
            << encoding.name << " at " << depth << ", " << column;
        listed = ~listed;
      }
    }
  }
}

}  // namespace
}  // namespace relay::compiler::test
