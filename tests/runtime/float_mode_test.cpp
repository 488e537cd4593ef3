#include "runtime/float_mode.h"

#include <bit>
#include <thread>

#include "runtime/thread_pool.h"
#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

/// Flushes subnormals and rounds upwards, as a host might.
class UnusualFloatMode {
 public:
  UnusualFloatMode() {
    std::fegetenv(&usual_);
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    asm volatile("msr fpcr, %0" : : "r"(control | (1U << 24)));
#endif
  }
  ~UnusualFloatMode() { std::fesetenv(&usual_); }

 private:
  std::fenv_t usual_;
};

/// The bits of twice the least subnormal, and of 1 plus a quarter of its last place.
std::pair<uint32_t, uint32_t> telling_sums() {
  const volatile float least = 0x1p-149F;
  const volatile float quarter = 0x1p-25F;
  return {std::bit_cast<uint32_t>(least + least), std::bit_cast<uint32_t>(1 + quarter)};
}

constexpr std::pair<uint32_t, uint32_t> kStandardSums = {2, 0x3f800000};
constexpr std::pair<uint32_t, uint32_t> kUnusualSums = {0, 0x3f800001};

TEST(FloatMode, IsStandardInsideItsScopeAndTheHostsAfterwards) {
  const UnusualFloatMode hosts;
  {
    const StandardFloatMode standard;
    EXPECT_EQ(telling_sums(), kStandardSums);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  }
  EXPECT_EQ(telling_sums(), kUnusualSums);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

TEST(FloatMode, IsStandardOnWorkersWhoeverStartedThem) {
  const UnusualFloatMode hosts;
  static std::atomic<uint32_t> workers_sum;
  workers_sum = UINT32_MAX;
  const KernelTask task = [](const void* /*closure*/, int64_t /*task*/, int32_t worker) -> int32_t {
    if (worker != 0) workers_sum = telling_sums().first;
    while (workers_sum == UINT32_MAX) std::this_thread::yield();
    return kKernelOk;
  };
  ThreadPool(2).parallel_for(task, nullptr, 2);
  EXPECT_EQ(workers_sum, kStandardSums.first);
}

}  // namespace
}  // namespace relay::test
