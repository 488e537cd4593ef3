#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/storage.h"

namespace relay {

/// The memory of the tensors that live and die within one straight-line region of code. No region spans a
/// call, so one block serves a whole run. Code addresses it by offset, so it may move as it grows.
class Arena {
 public:
  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  /// The largest size since this was last asked.
  size_t take_peak() { return std::exchange(peak_, 0); }

  /// Starts a region of `bytes`, with unspecified contents.
  void start(size_t bytes) {
    size_ = 0;
    resize(bytes);
  }

  /// Keeps the contents.
  void resize(size_t bytes) {
    if (bytes > capacity_) [[unlikely]] {
      grow(bytes);
    }
    size_ = bytes;
    peak_ = std::max(peak_, bytes);
  }

 private:
  void grow(size_t bytes);

  Ref<Storage> storage_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t peak_ = 0;
};

}  // namespace relay
