#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/object.h"

namespace relay {

/// The alignment of every Storage that we allocate, and of every new tensor of at least this size.
inline constexpr size_t kTensorAlignment = 64;

/// The first multiple of kTensorAlignment at or after `address`.
inline std::byte* align_for_tensor(std::byte* address) {
  return address + (-reinterpret_cast<uintptr_t>(address) % kTensorAlignment);
}

/// A block of bytes that tensors view.
class Storage final : public Object {
 public:
  static constexpr TypeIndex kType = TypeIndex::Storage;
  using Deleter = void (*)(void* context);

  /// Uninitialised memory from the pool.
  static Ref<Storage> allocate(size_t bytes);

  /// Memory that is someone else's, such as a mapped file or a host's buffer; it is never updated in place.
  /// `deleter(context)`, if given, runs when the last reference goes, on whichever thread drops it.
  static Ref<Storage> foreign(const void* data, size_t bytes, Deleter deleter = nullptr,
                              void* context = nullptr);

  /// The first `bytes` of `storage`, as foreign memory.
  static Ref<Storage> read_only(const Ref<Storage>& storage, size_t bytes);

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  bool is_foreign() const { return foreign_; }

 private:
  Storage() : Object(kType) {}
  ~Storage() override;

  bool foreign_ = false;
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  Deleter deleter_ = nullptr;
  void* context_ = nullptr;
};

}  // namespace relay
