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
/// once.
void give(void* block, size_t bytes) noexcept;

void clear() noexcept;

}  // namespace relay::block_pool
