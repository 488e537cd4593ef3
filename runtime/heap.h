#pragma once

// The C library's heap keeps what is freed in its midst until it is asked to trim itself, which is slow.

#include <cstddef>

namespace relay {

/// Frees a block of malloc()'s, and counts it towards the next trim.
void free_to_heap(void* block, size_t bytes) noexcept;

/// Hands the heap's free pages to the system, if `worthwhile` bytes have been freed since the last time.
void trim_heap(size_t worthwhile = size_t{4} << 20) noexcept;

}  // namespace relay
