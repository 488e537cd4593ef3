#include "runtime/memory.h"

#include <pthread.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "runtime/block_pool.h"
#include "runtime/cycles.h"
#include "runtime/disuse.h"
#include "runtime/error.h"
#include "runtime/heap.h"

namespace relay {

/// Outlives its MemoryBudget for as long as blocks are charged to it.
struct MemoryAccount {
  /// Part of the balance while the budget exists, so that the balance reaches zero exactly once.
  static constexpr int64_t kOpen = int64_t{1} << 62;

  std::atomic<int64_t> balance = kOpen;
  std::atomic<int64_t> peak = 0;
  std::atomic<size_t> limit = 0;
  /// How long the depot has stood still, as this budget's calls have seen it.
  uint64_t depot_moves = 0;
  Disuse depot_disuse;

  int64_t in_use() const { return balance.load(std::memory_order_relaxed) - kOpen; }

  void charge(int64_t bytes) {
    const int64_t now = balance.fetch_add(bytes, std::memory_order_relaxed) + bytes - kOpen;
    if (now > peak.load(std::memory_order_relaxed)) peak.store(now, std::memory_order_relaxed);
  }

  /// Returns the new balance. At zero, the account is gone.
  int64_t refund(int64_t bytes) {
    const int64_t left = balance.fetch_sub(bytes, std::memory_order_acq_rel) - bytes;
    if (left == 0) delete this;
    return left;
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
  while (head != nullptr) {
    BlockHeader* block = std::exchange(head, head->next);
    free_to_heap(block, block->bytes);
  }
}

/// Keeps the threads' full lists, for a long chain of objects that is built again, or for one thread that
/// allocates what another frees. Lists are stacked through the bodies of their first blocks.
class Depot {
 public:
  static constexpr int kFewLists = 16;

  /// A list without room for another block, or null.
  BlockHeader* take(size_t size_class) {
    if (tops_[size_class].load(std::memory_order_relaxed) == nullptr) return nullptr;
    const std::lock_guard lock(mutex);
    BlockHeader* list = tops_[size_class];
    if (list == nullptr) return nullptr;
    tops_[size_class] = below(list);
    --lists_;
    ++moves_;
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
    ++moves_;
  }

  void clear() {
    for (size_t size_class = 0; size_class < kSmallClasses; ++size_class) {
      while (BlockHeader* list = take(size_class)) free_all(list);
    }
  }

  bool is_large() const { return lists_.load(std::memory_order_relaxed) > kFewLists; }
  /// How many lists have come or gone.
  uint64_t moves() const { return moves_.load(std::memory_order_relaxed); }

  std::mutex mutex;

 private:
  static constexpr int kMostLists = 256;

  static BlockHeader*& below(BlockHeader* list) { return *reinterpret_cast<BlockHeader**>(list + 1); }

  std::atomic<BlockHeader*> tops_[kSmallClasses] = {};
  std::atomic<int> lists_ = 0;
  std::atomic<uint64_t> moves_ = 0;
};

constinit Depot depot;

// A child of fork() must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { depot.mutex.lock(); }, [] { depot.mutex.unlock(); }, [] { depot.mutex.unlock(); });

struct ThreadState {
  FreeList lists[kSmallClasses];
  MemoryAccount* account;
  int64_t uncharged;  // What this thread allocated less what it freed, since it last told the account.
  int unlimited_scopes;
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
  CycleCollector::instance().after_growth(bytes + kChargeBatch);
  state.settle();
  if (state.account == nullptr || state.unlimited_scopes != 0) return;
  const size_t limit = state.account->limit.load(std::memory_order_relaxed);
  const auto in_use = [] { return static_cast<size_t>(state.account->in_use()); };
  if (limit == 0 || in_use() + bytes <= limit) return;
  CycleCollector::instance().collect();
  state.settle();
  if (in_use() + bytes > limit) {
    fail("the memory limit of {} bytes is exceeded: {} are in use and {} more are needed", limit, in_use(),
         bytes);
  }
}

/// Frees a block that has outlived its budget, which leaves `balance` bytes of such blocks.
[[gnu::noinline]] void free_orphan(BlockHeader* header, int64_t balance) {
  constexpr size_t kTrimmedMeanwhile = size_t{32} << 20;
  const size_t bytes = header->bytes;
  if (bytes > kLargestSmallBlock) {
    block_pool::give(header, size_class_of(bytes).bytes, nullptr);
  } else {
    free_to_heap(header, bytes);
  }
  balance == 0 ? trim_heap() : trim_heap(kTrimmedMeanwhile);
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
    const int64_t balance = header->account->refund(static_cast<int64_t>(bytes));
    if (balance < MemoryAccount::kOpen / 2) return free_orphan(header, balance);
  }
  if (large) [[unlikely]] {
    block_pool::give(header, size_class_of(bytes).bytes, header->account);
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
  depot.clear();
  trim_heap();
}

MemoryCharge::~MemoryCharge() {
  if (account_ != nullptr) account_->refund(static_cast<int64_t>(bytes_));
}

void MemoryCharge::raise_to(size_t bytes) {
  if (bytes <= bytes_) return;
  const size_t added = account_ == state.account ? bytes - bytes_ : bytes;
  check_limit(added);
  if (state.account != nullptr) state.account->charge(static_cast<int64_t>(added));
  if (account_ != nullptr && account_ != state.account) account_->refund(static_cast<int64_t>(bytes_));
  account_ = state.account;
  bytes_ = bytes;
}

MemoryBudget::Scope::Scope(MemoryBudget& budget) noexcept : outer_(state.account) {
  state.settle();
  state.account = budget.account_;
}

MemoryBudget::Scope::~Scope() {
  state.settle();
  state.account = outer_;
}

MemoryBudget::Unlimited::Unlimited() noexcept { ++state.unlimited_scopes; }
MemoryBudget::Unlimited::~Unlimited() { --state.unlimited_scopes; }

MemoryBudget::MemoryBudget(size_t limit) : account_(new MemoryAccount) { set_limit(limit); }

MemoryBudget::~MemoryBudget() {
  CycleCollector::instance().collect();
  release_cached();
  account_->refund(MemoryAccount::kOpen);
}

void MemoryBudget::release_cached() noexcept {
  block_pool::clear(account_);
  if (depot.is_large()) depot.clear();
  trim_heap();
}

void MemoryBudget::after_call() noexcept {
  CycleCollector::instance().after_call();
  block_pool::age(account_);
  if (!depot.is_large()) return;
  // Even a small call moves a list or two, if it happens to cross the end of one.
  if (const uint64_t moves = depot.moves();
      moves - std::exchange(account_->depot_moves, moves) > Depot::kFewLists) {
    account_->depot_disuse.reset();
  } else if (account_->depot_disuse.after_call()) {
    depot.clear();
    trim_heap();
  }
}

void MemoryBudget::set_limit(size_t limit) { account_->limit = limit; }
size_t MemoryBudget::limit() const { return account_->limit; }
size_t MemoryBudget::in_use() const { return account_->in_use() < 0 ? 0 : account_->in_use(); }
size_t MemoryBudget::peak() const { return account_->peak; }
void MemoryBudget::reset_peak() { account_->peak = account_->in_use(); }

}  // namespace relay
