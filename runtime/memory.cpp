#include "runtime/memory.h"

#include <pthread.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "runtime/block_pool.h"
#include "runtime/error.h"

namespace relay {

/// Outlives its MemoryBudget for as long as blocks are charged to it.
struct MemoryAccount {
  /// Part of the balance while the budget exists, so that the balance reaches zero exactly once.
  static constexpr int64_t kOpen = int64_t{1} << 62;

  std::atomic<int64_t> balance = kOpen;
  std::atomic<int64_t> peak = 0;
  std::atomic<size_t> limit = 0;

  int64_t in_use() const { return balance.load(std::memory_order_relaxed) - kOpen; }

  void charge(int64_t bytes) {
    const int64_t now = balance.fetch_add(bytes, std::memory_order_relaxed) + bytes - kOpen;
    if (now > peak.load(std::memory_order_relaxed)) peak.store(now, std::memory_order_relaxed);
  }

  void refund(int64_t bytes) {
    if (balance.fetch_sub(bytes, std::memory_order_acq_rel) == bytes) delete this;
  }
};

namespace {

constexpr size_t kCachedBytesPerClass = block_pool::kExactAndNeverReused ? 0 : size_t{256} << 10;
constexpr size_t kLargestSmallBlock = size_t{64} << 10;
constexpr size_t kLargestBlock = size_t{1} << 47;
constexpr int64_t kChargeBatch = int64_t{64} << 10;

/// Precedes every block.
struct alignas(16) BlockHeader {
  union {
    MemoryAccount* account;  // While in use.
    BlockHeader* next;       // While cached.
  };
  uint64_t bytes : 56;
  uint64_t size_class : 8;
};

struct SizeClass {
  size_t index;
  size_t bytes;
};

/// Steps of 32 bytes up to 256, then four steps for each doubling.
constexpr SizeClass size_class_of(size_t bytes) {
  if (block_pool::kExactAndNeverReused) return {0, bytes};
  const size_t last = bytes - 1;
  if (bytes <= 256) return {last / 32, (last | 31) + 1};
  const size_t shift = std::bit_width(last) - 3;
  return {((shift - 5) * 4) + (last >> shift), ((last >> shift) + 1) << shift};
}

struct FreeList {
  BlockHeader* head;
  size_t room;  // In bytes. Zero before the thread's first allocation and after its exit.
};

constexpr size_t kSmallClasses = size_class_of(kLargestSmallBlock).index + 1;

void free_all(BlockHeader* head) {
  while (head != nullptr) std::free(std::exchange(head, head->next));
}

/// Keeps the threads' full lists, for a long chain of objects that is built again, or for one thread that
/// allocates what another frees. Lists are stacked through the bodies of their first blocks.
class Depot {
 public:
  /// A list without room for another block, or null.
  BlockHeader* take(size_t size_class) {
    if (tops_[size_class].load(std::memory_order_relaxed) == nullptr) return nullptr;
    const std::lock_guard lock(mutex);
    BlockHeader* list = tops_[size_class];
    if (list == nullptr) return nullptr;
    tops_[size_class] = below(list);
    --lists_;
    return list;
  }

  void give(BlockHeader* list) {
    std::unique_lock lock(mutex);
    if (lists_ == kMostLists) {
      lock.unlock();
      return free_all(list);
    }
    below(list) = tops_[list->size_class].exchange(list);
    ++lists_;
  }

  std::mutex mutex;

 private:
  static constexpr int kMostLists = 256;

  static BlockHeader*& below(BlockHeader* list) { return *reinterpret_cast<BlockHeader**>(list + 1); }

  std::atomic<BlockHeader*> tops_[kSmallClasses] = {};
  int lists_ = 0;
};

constinit Depot depot;

// A child of fork() must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { depot.mutex.lock(); }, [] { depot.mutex.unlock(); }, [] { depot.mutex.unlock(); });

struct ThreadState {
  FreeList lists[kSmallClasses];
  MemoryAccount* account;
  int64_t uncharged;  // What this thread allocated less what it freed, since it last told the account.
  bool started;

  void settle() {
    if (account != nullptr) account->charge(uncharged);
    uncharged = 0;
  }
};

constinit thread_local ThreadState state{};

/// Lets the thread cache small blocks, and frees them when it exits. It is apart from ThreadState so that the
/// fast paths need no check for initialisation.
struct ThreadCacheLifetime {
  ThreadCacheLifetime() {
    state.started = true;
    for (FreeList& list : state.lists) list.room = kCachedBytesPerClass;
  }
  ~ThreadCacheLifetime() {
    for (FreeList& list : state.lists) {
      free_all(list.head);
      list = {};
    }
  }
};

[[noreturn]] void fail_out_of_memory(size_t bytes) { fail("out of memory: cannot allocate {} bytes", bytes); }

[[gnu::noinline]] void check_limit(size_t bytes) {
  state.settle();
  if (state.account == nullptr) return;
  const size_t limit = state.account->limit.load(std::memory_order_relaxed);
  const auto in_use = static_cast<size_t>(state.account->in_use());
  if (limit != 0 && in_use + bytes > limit) {
    fail("the memory limit of {} bytes is exceeded: {} are in use and {} more are needed", limit, in_use,
         bytes);
  }
}

BlockHeader* allocate_large(size_t bytes) {
  if (bytes > kLargestBlock) fail_out_of_memory(bytes);
  check_limit(bytes);
  const SizeClass size = size_class_of(bytes + sizeof(BlockHeader));
  auto* header = static_cast<BlockHeader*>(block_pool::take(size.bytes));
  if (header == nullptr) fail_out_of_memory(bytes);
  // Pages past the request stay untouched, so only the request is charged.
  *header = {{state.account}, bytes + sizeof(BlockHeader), size.index};
  if (state.account != nullptr) state.account->charge(static_cast<int64_t>(header->bytes));
  return header;
}

[[gnu::noinline]] BlockHeader* allocate_small(SizeClass size) {
  if (!state.started) {
    thread_local const ThreadCacheLifetime lifetime;
  }
  FreeList& list = state.lists[size.index];
  if (BlockHeader* full = list.room != 0 ? depot.take(size.index) : nullptr) {
    list = {full->next, (kCachedBytesPerClass % size.bytes) + size.bytes};
    return full;
  }
  auto* header = static_cast<BlockHeader*>(std::malloc(size.bytes));
  if (header == nullptr) fail_out_of_memory(size.bytes);
  *header = {{nullptr}, size.bytes, size.index};
  return header;
}

}  // namespace

void* allocate(size_t bytes) {
  if (bytes > kLargestSmallBlock - sizeof(BlockHeader)) [[unlikely]] {
    return allocate_large(bytes) + 1;
  }
  const SizeClass size = size_class_of(bytes + sizeof(BlockHeader));
  ThreadState& thread = state;
  if (thread.uncharged >= kChargeBatch) [[unlikely]] {
    check_limit(size.bytes);
  }
  FreeList& list = thread.lists[size.index];
  BlockHeader* header = list.head;
  if (header != nullptr) [[likely]] {
    list.head = header->next;
    __builtin_prefetch(list.head);
    list.room += size.bytes;
  } else {
    header = allocate_small(size);
  }
  header->account = thread.account;
  thread.uncharged += static_cast<int64_t>(size.bytes);
  return header + 1;
}

void deallocate(void* block) noexcept {
  BlockHeader* header = static_cast<BlockHeader*>(block) - 1;
  const size_t bytes = header->bytes;
  const bool large = bytes > kLargestSmallBlock;
  ThreadState& thread = state;
  if (header->account == thread.account && !large) [[likely]] {
    thread.uncharged -= static_cast<int64_t>(bytes);
  } else if (header->account != nullptr) {
    header->account->refund(static_cast<int64_t>(bytes));
  }
  if (large) [[unlikely]] {
    block_pool::give(header, size_class_of(bytes).bytes);
    return;
  }
  FreeList& list = thread.lists[header->size_class];
  if (list.room < bytes) [[unlikely]] {
    if (list.head == nullptr) return std::free(header);  // This thread keeps no cache.
    depot.give(list.head);
    list = {nullptr, kCachedBytesPerClass};
  }
  list.room -= bytes;
  header->next = std::exchange(list.head, header);
}

void release_cached_memory() noexcept {
  block_pool::clear();
  for (size_t size_class = 0; size_class < kSmallClasses; ++size_class) {
    while (BlockHeader* list = depot.take(size_class)) free_all(list);
  }
}

MemoryBudget::Scope::Scope(MemoryBudget& budget) noexcept : outer_(state.account) {
  state.settle();
  state.account = budget.account_;
}

MemoryBudget::Scope::~Scope() {
  state.settle();
  state.account = outer_;
}

MemoryBudget::MemoryBudget(size_t limit) : account_(new MemoryAccount) { set_limit(limit); }
MemoryBudget::~MemoryBudget() { account_->refund(MemoryAccount::kOpen); }

void MemoryBudget::set_limit(size_t limit) { account_->limit = limit; }
size_t MemoryBudget::limit() const { return account_->limit; }
size_t MemoryBudget::in_use() const { return account_->in_use() < 0 ? 0 : account_->in_use(); }
size_t MemoryBudget::peak() const { return account_->peak; }
void MemoryBudget::reset_peak() { account_->peak = account_->in_use(); }

}  // namespace relay
