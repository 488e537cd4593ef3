#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/object.h"
#include "runtime/reservation.h"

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

  /// Address space, of which only what is *used* takes memory and is charged. Null if the system limits that.
  static Ref<Storage> reserve(size_t bytes);

  /// Memory that is someone else's, such as a mapped file or a host's buffer; it is never updated in place.
  /// `deleter(context)`, if given, runs when the last reference goes, on whichever thread drops it.
  static Ref<Storage> foreign(const void* data, size_t bytes, Deleter deleter = nullptr,
                              void* context = nullptr);

  /// The first `bytes` of `storage`, as foreign memory.
  static Ref<Storage> read_only(const Ref<Storage>& storage, size_t bytes);

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  bool is_foreign() const { return foreign_; }

  // A block may be *growing*: every tensor on it then ends within its first `used` bytes. The rest can be
  // written whoever shares those tensors, since none of them sees it.

  bool is_growing() const { return used_.load(std::memory_order_relaxed) != kNotGrowing; }
  /// Only for the block's one owner.
  void set_used(size_t used);
  void stop_growing() { used_.store(kNotGrowing, std::memory_order_relaxed); }
  /// The block, if no tensor sees the bytes from `from` up to `to`; else null. They are then the caller's to
  /// write. The caller has a tensor on the block that ends at `from`, and makes the result the owner of the
  /// longer one.
  Ref<Storage> claim(size_t from, size_t to);

 private:
  static constexpr size_t kNotGrowing = SIZE_MAX;

  Storage() : Object(kType) {}
  ~Storage() override;

  bool foreign_ = false;
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  std::atomic<size_t> used_ = kNotGrowing;
  std::unique_ptr<Reservation> reservation_;
  Deleter deleter_ = nullptr;
  void* context_ = nullptr;
};

}  // namespace relay
