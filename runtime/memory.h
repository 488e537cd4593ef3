#pragma once

// The pooled allocator behind every object and tensor.

#include <cstddef>

namespace relay {

/// At least `bytes` of memory, aligned to 16 bytes and charged to the thread's current MemoryBudget, if any.
/// Throws Error when the budget or the machine has no more.
[[nodiscard]] void* allocate(size_t bytes);

/// Frees a block from allocate(). Any thread may, even after the block's budget is gone.
void deallocate(void* block) noexcept;

/// Hands the blocks that are kept for reuse back to the system, but for each thread's few.
void release_cached_memory() noexcept;

struct MemoryAccount;

/// Counts memory that does not come from allocate(), for as long as it lives.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  ~MemoryCharge();
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;

  /// Moves it to the thread's current budget, if it grows. Throws Error if that has no more.
  void raise_to(size_t bytes);

 private:
  MemoryAccount* account_ = nullptr;
  size_t bytes_ = 0;
};

/// Counts and limits the memory allocated on behalf of one caller, such as a VirtualMachine. Small blocks are
/// counted in batches, so during a Scope the figures may lag by 64 KiB. The blocks that it frees are kept for
/// reuse only while it exists and its calls need them.
class MemoryBudget {
 public:
  /// Charges what this thread allocates to a budget, which must outlive the scope. Scopes nest.
  class Scope {
   public:
    explicit Scope(MemoryBudget& budget) noexcept;
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    MemoryAccount* outer_;
  };

  /// While this lives, what the thread allocates is counted but never refused by a limit.
  class Unlimited {
   public:
    Unlimited() noexcept;
    ~Unlimited();
    Unlimited(const Unlimited&) = delete;
    Unlimited& operator=(const Unlimited&) = delete;
  };

  /// A limit of 0 means none.
  explicit MemoryBudget(size_t limit = 0);
  ~MemoryBudget();
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;

  void set_limit(size_t limit);
  size_t limit() const;
  size_t in_use() const;
  size_t peak() const;
  void reset_peak();

  /// Marks the end of a call. Kept blocks that many calls have done without go back to the system.
  void after_call() noexcept;
  /// Gives back at once the blocks that were kept for this budget.
  void release_cached() noexcept;

 private:
  MemoryAccount* account_;
};

}  // namespace relay
