#include "runtime/memory.h"

#include <algorithm>
#include <random>
#include <thread>

#include "runtime/adt.h"
#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::HasSubstr;

constexpr size_t kMebibyte = size_t{1} << 20;

size_t resident_bytes() {
  const std::string status = read_file("/proc/self/status");
  return std::stoull(status.substr(status.find("VmRSS:") + 6)) * 1024;
}

TEST(Allocator, NeverHandsOutOverlappingBlocks) {
  std::mt19937 random(1);
  std::vector<std::span<uint8_t>> blocks(64);
  for (int turn = 0; turn < 3000; ++turn) {
    const auto slot = static_cast<uint8_t>(random() % blocks.size());
    std::span<uint8_t>& block = blocks[slot];
    if (block.data() != nullptr) {
      ASSERT_EQ(std::string_view(reinterpret_cast<char*>(block.data()), block.size()),
                std::string(block.size(), char(slot)));
      deallocate(block.data());
    }
    // Sizes cluster around powers of two, where the size classes change.
    const size_t bytes = (size_t{32} << (random() % 17)) - (random() % 33);
    block = {static_cast<uint8_t*>(allocate(bytes)), bytes};
    std::memset(block.data(), slot, bytes);
  }
  for (const std::span<uint8_t> block : blocks) deallocate(block.data());
}

TEST(Allocator, KeepsLittleMoreThanTheLargestRequestAsSizesGrow) {
  release_cached_memory();
  const size_t before = resident_bytes();
  for (int64_t rows = 1; rows <= 4000; rows += 37) NDArray::zeros(DType::Float32, {rows, 1024});
  EXPECT_LT(resident_bytes(), before + (4 * 16 * kMebibyte));
}

TEST(MemoryBudget, RefusesALargeBlockAndStaysUsable) {
  MemoryBudget budget(3 * kMebibyte);
  const MemoryBudget::Scope scope(budget);
  Ref<Storage> first = Storage::allocate(2 * kMebibyte);
  EXPECT_THAT(error_from([] { Storage::allocate(2 * kMebibyte); }),
              HasSubstr("memory limit of 3145728 bytes"));
  first = nullptr;
  EXPECT_EQ(Storage::allocate(2 * kMebibyte)->bytes(), 2 * kMebibyte);
  EXPECT_NEAR(budget.peak(), 2 * kMebibyte, 4096);
}

TEST(MemoryBudget, CountsSmallObjectsToo) {
  MemoryBudget budget(kMebibyte);
  {
    const MemoryBudget::Scope scope(budget);
    const auto grow = [] {
      ObjectRef list;
      for (int i = 0; i < 1'000'000; ++i) list = ADT::make(1, {list});
    };
    EXPECT_THAT(error_from(grow), HasSubstr("memory limit"));
  }
  EXPECT_NEAR(budget.peak(), kMebibyte, 64 << 10);
  EXPECT_EQ(budget.in_use(), 0U);
}

TEST(MemoryBudget, IsRefundedByAnyThreadAndMayGoFirst) {
  auto budget = std::make_unique<MemoryBudget>();
  NDArray freed_early;
  NDArray freed_late;
  {
    const MemoryBudget::Scope scope(*budget);
    freed_early = NDArray::zeros(DType::Int8, {1'000'000});
    freed_late = tensor_of<int8_t>(DType::Int8, {}, {7});
  }
  EXPECT_GT(budget->in_use(), 1'000'000U);
  std::thread([&] { freed_early = nullptr; }).join();
  EXPECT_LT(budget->in_use(), 1000U);
  budget.reset();
  EXPECT_EQ(*freed_late.data_as<int8_t>(), 7);
}

}  // namespace
}  // namespace relay::test
