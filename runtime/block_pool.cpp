#include "runtime/block_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <mutex>

namespace relay::block_pool {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kAlwaysKept = size_t{16} << 20;

void* system_allocate(size_t bytes) {
  if (bytes < kHugePage) return std::malloc(bytes);
  // Only aligned ranges get huge pages, so map extra and trim both ends.
  void* mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  char* block = static_cast<char*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(block + bytes, kHugePage - lead);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void system_free(void* block, size_t bytes) {
  if (bytes < kHugePage) {
    std::free(block);
  } else {
    munmap(block, bytes);
  }
}

struct Block {
  void* address;
  size_t bytes;
};

/// Trivially destructible, since objects may be freed while the process exits.
struct Pool {
  std::mutex mutex;
  std::array<Block, 256> kept{};  // Oldest first.
  size_t count = 0;
  size_t kept_bytes = 0;
  size_t live_bytes = 0;
  size_t peak_bytes = 0;

  Block remove(size_t index) {
    const Block block = kept[index];
    std::copy(kept.begin() + index + 1, kept.begin() + count, kept.begin() + index);
    --count;
    kept_bytes -= block.bytes;
    return block;
  }

  void free_oldest() {
    const Block block = remove(0);
    system_free(block.address, block.bytes);
  }

  void* find_or_allocate(size_t bytes) {
    for (size_t i = count; i-- > 0;) {
      if (kept[i].bytes == bytes) return remove(i).address;
    }
    void* block = system_allocate(bytes);
    while (block == nullptr && count > 0) {
      free_oldest();
      block = system_allocate(bytes);
    }
    return block;
  }
};

constinit Pool pool;

// A child of fork() must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { pool.mutex.lock(); }, [] { pool.mutex.unlock(); }, [] { pool.mutex.unlock(); });

}  // namespace

void* take(size_t bytes) noexcept {
  if (kExactAndNeverReused) return std::malloc(bytes);
  const std::lock_guard lock(pool.mutex);
  void* block = pool.find_or_allocate(bytes);
  if (block == nullptr) return nullptr;
  pool.live_bytes += bytes;
  pool.peak_bytes = std::max(pool.peak_bytes, pool.live_bytes);
  return block;
}

void give(void* block, size_t bytes) noexcept {
  if (kExactAndNeverReused) return std::free(block);
  const std::lock_guard lock(pool.mutex);
  pool.live_bytes -= bytes;
  if (pool.count == pool.kept.size()) pool.free_oldest();
  pool.kept[pool.count++] = {block, bytes};
  pool.kept_bytes += bytes;
  while (pool.kept_bytes > pool.peak_bytes + kAlwaysKept) pool.free_oldest();
}

void clear() noexcept {
  const std::lock_guard lock(pool.mutex);
  while (pool.count > 0) pool.free_oldest();
  pool.peak_bytes = pool.live_bytes;
}

}  // namespace relay::block_pool
