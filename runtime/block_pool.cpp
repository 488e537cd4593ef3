#include "runtime/block_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include "runtime/disuse.h"
#include "runtime/heap.h"

namespace relay::block_pool {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
/// How much may be kept beyond the peak, and how much without a user.
constexpr size_t kAlwaysKept = size_t{16} << 20;
/// So little is not worth a look at the end of each call.
constexpr size_t kNeverAged = size_t{4} << 20;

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
    free_to_heap(block, bytes);
  } else {
    munmap(block, bytes);
  }
}

struct Block {
  void* address;
  size_t bytes;
  const void* user;
  Disuse::Clock::time_point given;
  int calls;  // How many of its user's have ended since.
};

/// Trivially destructible, since objects may be freed while the process exits.
struct Pool {
  std::mutex mutex;
  std::array<Block, 256> kept{};  // Oldest first.
  size_t count = 0;
  std::atomic<size_t> kept_bytes = 0;
  size_t live_bytes = 0;
  size_t peak_bytes = 0;

  Block remove(size_t index) {
    const Block block = kept[index];
    std::copy(kept.begin() + index + 1, kept.begin() + count, kept.begin() + index);
    --count;
    kept_bytes -= block.bytes;
    return block;
  }

  void free_at(size_t index) {
    const Block block = remove(index);
    system_free(block.address, block.bytes);
  }

  void free_oldest() { free_at(0); }

  /// Returns whether it freed any.
  template <typename Predicate>
  bool free_if(Predicate unwanted) {
    const size_t before = count;
    for (size_t i = count; i-- > 0;) {
      if (unwanted(kept[i])) free_at(i);
    }
    return count != before;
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

void give(void* block, size_t bytes, const void* user) noexcept {
  if (kExactAndNeverReused) return std::free(block);
  const std::lock_guard lock(pool.mutex);
  pool.live_bytes -= bytes;
  if (user == nullptr && bytes > kAlwaysKept) return system_free(block, bytes);
  if (pool.count == pool.kept.size()) pool.free_oldest();
  pool.kept[pool.count++] = {block, bytes, user, Disuse::Clock::now(), 0};
  pool.kept_bytes += bytes;
  while (pool.kept_bytes > pool.peak_bytes + kAlwaysKept) pool.free_oldest();
  if (user != nullptr) return;
  size_t without_user = 0;
  pool.free_if(
      [&](const Block& kept) { return kept.user == nullptr && (without_user += kept.bytes) > kAlwaysKept; });
}

void age(const void* user) noexcept {
  if (pool.kept_bytes.load(std::memory_order_relaxed) <= kNeverAged) return;
  const auto long_ago = Disuse::Clock::now() - Disuse::kTime;
  std::unique_lock lock(pool.mutex);
  const bool freed = pool.free_if([&](Block& kept) {
    if (kept.user != user) return kept.given < long_ago;
    // The call that has just ended may have been long, and given the block early on.
    return ++kept.calls > Disuse::kCalls || (kept.calls > 1 && kept.given < long_ago);
  });
  lock.unlock();
  if (freed) trim_heap();
}

void clear(const void* user) noexcept {
  const std::lock_guard lock(pool.mutex);
  pool.free_if([&](const Block& kept) { return kept.user == user || kept.user == nullptr; });
}

void clear() noexcept {
  const std::lock_guard lock(pool.mutex);
  while (pool.count > 0) pool.free_oldest();
  pool.peak_bytes = pool.live_bytes;
}

}  // namespace relay::block_pool
