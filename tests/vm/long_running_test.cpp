// What a server does for months, on compiled files.

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/vm/test_program.h"

namespace relay::testing {
namespace {

constexpr const char* kTensorPrograms = "tests/compatibility/format_1/tensors.rvm";
constexpr const char* kControlPrograms = "tests/compatibility/format_1/control.rvm";

struct Usage {
  int64_t resident_bytes = 0;
  int64_t mappings = 0;
  int64_t descriptors = 0;

  static Usage now() {
    int64_t mapped_pages = 0;
    int64_t resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    std::ifstream maps("/proc/self/maps");
    return {resident_pages * getpagesize(), std::count(std::istreambuf_iterator<char>(maps), {}, '\n'),
            std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
  }
};

/// Some of the work comes first, to fill the allocators' caches.
void expect_flat_usage(int64_t warm_up, int64_t count, [[maybe_unused]] int64_t slack_bytes,
                       const std::function<void(int64_t count)>& work) {
  work(warm_up);
  const Usage before = Usage::now();
  work(count);
  const Usage after = Usage::now();
  EXPECT_EQ(after.descriptors, before.descriptors);
  // The sanitizers' own memory grows.
#if !defined(RELAY_SANITIZE) && !defined(__SANITIZE_THREAD__)
  EXPECT_LT(after.resident_bytes - before.resident_bytes, slack_bytes);
  EXPECT_LT(after.mappings - before.mappings, 32);
#endif
}

NDArray filled(std::initializer_list<int64_t> shape, float value) {
  NDArray tensor = NDArray::empty(DType::Float32, shape);
  std::fill_n(tensor.data_as<float>(), tensor.size(), value);
  return tensor;
}

/// Makes one call, whose function and sizes follow from `turn`, and says whether its result is right.
bool serve(VirtualMachine& vm, int64_t turn) {
  if (turn % 1000 == 0) {
    const int32_t beyond = 4;
    const NDArray bins = NDArray::copy_of(DType::Int32, std::array<int64_t, 1>{1}, &beyond);
    return error_of([&] { call(vm, "count", {bins}); }).find("out of range") != std::string::npos;
  }
  if (turn % 4 == 0) {
    // Each new row is the sum of those before it.
    const auto added = static_cast<int32_t>(1 + (turn % 19));
    const NDArray rows(call(vm, "rows", {filled({1, 2}, 1), int32(added)}));
    return rows.size() == 2 * (added + 1) &&
           rows.data_as<float>()[rows.size() - 1] == float(1 << (added - 1));
  }
  // Each element is the sum of a row's products with the columns' sums. A few calls need large blocks.
  const int64_t n = 1 + (turn % 997 == 1 ? turn % 20011 : turn % 37);
  const int64_t k = 1 + (turn % 11);
  const NDArray sums(call(vm, "scratch", {filled({n, k}, 2)}));
  return sums.size() == n && sums.data_as<float>()[n - 1] == static_cast<float>(4 * n * k);
}

TEST(Servers, StayFlatOverAMillionCallsFromEightThreads) {
  const Ref<Executable> executable = Executable::load(kTensorPrograms);
  std::vector<std::unique_ptr<VirtualMachine>> machines(8);
  for (auto& vm : machines) vm = std::make_unique<VirtualMachine>(executable, VMOptions{.threads = 1});
  std::atomic<int64_t> right = 0;
  // The threads' heaps settle slowly. The smallest block, lost in each call, would come to 32 MB.
  expect_flat_usage(1'000'000, 1'000'000, 4 << 20, [&](int64_t count) {
    std::atomic<int64_t> next = 0;
    std::vector<std::jthread> threads;
    for (const auto& vm : machines) {
      threads.emplace_back([&] {
        for (int64_t turn = 0; (turn = next++) < count;) right += serve(*vm, turn) ? 1 : 0;
      });
    }
  });
  EXPECT_EQ(right, 2'000'000);
}

TEST(Servers, StayFlatOverAThousandLoadsAndUnloads) {
  expect_flat_usage(100, 1000, 1 << 20, [](int64_t count) {
    for (int64_t turn = 0; turn < count; ++turn) {
      VirtualMachine tensors(Executable::load(kTensorPrograms),
                             {.threads = 2, .run = {.timeout_seconds = 600}});
      VirtualMachine control(Executable::load(kControlPrograms), {.threads = 1});
      ASSERT_TRUE(serve(tensors, turn));
      ASSERT_EQ(NDArray(call(tensors, "network", {filled({2, 4}, 1)})).size(), 6);
      ASSERT_EQ(as_int32(downcast<ADT>(call(control, "closures", {int32(3)}))->field(0)), 97);
    }
  });
}

}  // namespace
}  // namespace relay::testing
