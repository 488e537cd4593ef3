#pragma once

// The process-wide store of large blocks, for memory.cpp alone. Reusing them saves faulting their pages in
// again.

#include <cstddef>

namespace relay::block_pool {

/// Slack after a block would hide an overflow from AddressSanitizer, and reuse would hide a use after free.
#ifdef RELAY_SANITIZE
inline constexpr bool kExactAndNeverReused = true;
#else
inline constexpr bool kExactAndNeverReused = false;
#endif

/// A block of exactly `bytes`, or null if the system has none.
void* take(size_t bytes) noexcept;

/// Keeps the block for reuse. The oldest go back to the system once more is kept than was ever in use at
/// once. `user` stands for the living budget that used it. Few blocks are kept without one.
void give(void* block, size_t bytes, const void* user) noexcept;

/// Frees the blocks that `user`'s calls have long done without, and others' that nobody has needed.
void age(const void* user) noexcept;

/// Frees the blocks that `user` gave, and those without a user.
void clear(const void* user) noexcept;

void clear() noexcept;

}  // namespace relay::block_pool
