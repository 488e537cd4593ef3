#include "runtime/heap.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>

namespace relay {
namespace {

std::atomic<size_t> freed_since_trim = 0;

}  // namespace

void free_to_heap(void* block, size_t bytes) noexcept {
  std::free(block);
  freed_since_trim.fetch_add(bytes, std::memory_order_relaxed);
}

void trim_heap(size_t worthwhile) noexcept {
  if (freed_since_trim.load(std::memory_order_relaxed) < worthwhile) return;
  freed_since_trim.store(0, std::memory_order_relaxed);
  malloc_trim(0);
}

}  // namespace relay
