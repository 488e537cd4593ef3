#include "tests/programs/count_allocations.h"

#include <cstdlib>
#include <new>

namespace {

thread_local int64_t allocation_count = 0;

}  // namespace

// A sanitizer has its own operator new, and tells of each allocation through this hook.
#if defined(RELAY_SANITIZE) || defined(__SANITIZE_THREAD__)

extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocation_count; }

#else

[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocation_count;
  void* const block = std::malloc(bytes == 0 ? 1 : bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

#endif

namespace relay::compiler {

int64_t count_allocations(const std::function<void()>& work) {
  const int64_t before = allocation_count;
  work();
  return allocation_count - before;
}

}  // namespace relay::compiler
