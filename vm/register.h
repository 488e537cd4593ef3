#pragma once

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/object.h"

namespace relay {

/// What a register holds. The values below kDTypeCount are scalars of that DType. It fills a word so that a
/// load never spans a narrower store, which would stall.
enum class Tag : uint64_t { Empty = 0, Tensor = 0x10, Adt, Closure, Reference, HostFunction };

constexpr Tag tag_of(DType dtype) { return static_cast<Tag>(dtype); }

/// A scalar, or one count of an object. A rank-0 tensor is always a scalar here. Integers are extended to
/// 64 bits by their signedness, and floats are held as their own bits, so the low bytes of any scalar are
/// the element that a kernel expects. An empty register reads as false.
struct Register {
  int64_t bits = 0;
  Tag tag = Tag::Empty;

  static Register holding(Object* object, Tag tag) { return {reinterpret_cast<int64_t>(object), tag}; }

  bool holds_object() const { return tag >= Tag::Tensor; }
  Object* object() const { return reinterpret_cast<Object*>(bits); }
  /// A valid type whatever the register holds, so that arithmetic on an object cannot forge another.
  DType dtype() const { return static_cast<DType>(static_cast<uint64_t>(tag) & 0xf); }

  /// The same value, with a count of its own.
  [[gnu::always_inline]] Register copy() const {
    if (holds_object()) object()->retain();
    return {bits, tag};
  }

  /// The value and its count, leaving this empty.
  [[gnu::always_inline]] Register take() { return {bits, std::exchange(tag, Tag::Empty)}; }

  /// Takes over the count of `value`, and releases what was here.
  [[gnu::always_inline]] void assign(Register value) {
    if (holds_object()) [[unlikely]] {
      replace_object(value.bits, value.tag);
      return;
    }
    bits = value.bits;
    tag = value.tag;
  }

  [[gnu::always_inline]] void clear() {
    if (holds_object()) take().object()->release();
  }

 private:
  [[gnu::cold]] void replace_object(int64_t new_bits, Tag new_tag) noexcept;
};

/// The low bits of `bits`, as a register holds a scalar of that type.
constexpr int64_t canonical_bits(DType dtype, int64_t bits) {
  if (dtype == DType::Bool) return (bits & 0xff) != 0 ? 1 : 0;
  const int spare = 64 - (8 * size_of(dtype));
  const uint64_t high = static_cast<uint64_t>(bits) << spare;
  return is_signed(dtype) ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
}

/// The element at `address` as a scalar.
Register load_scalar(DType dtype, const void* address);

/// Takes over the reference, unboxing a rank-0 tensor.
Register to_register(ObjectRef value);

/// Takes over the register's count, boxing a scalar.
ObjectRef to_object(Register value);

}  // namespace relay
