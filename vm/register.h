#pragma once

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/object.h"

namespace relay {

/// What a register holds. The values below kDTypeCount are scalars of that DType.
enum class Tag : uint8_t { Empty = 0, Tensor = 0x80, Adt, Closure, Reference };

constexpr Tag tag_of(DType dtype) { return static_cast<Tag>(dtype); }

/// A scalar, or one count of an object. A rank-0 tensor is always a scalar here. Integers are extended to
/// 64 bits by their signedness, and floats are held as their own bits, so the low bytes of any scalar are
/// the element that a kernel expects. An empty register reads as false.
struct Register {
  union {
    int64_t bits = 0;
    Object* object;
  };
  Tag tag = Tag::Empty;

  bool holds_object() const { return tag >= Tag::Tensor; }
  DType dtype() const { return static_cast<DType>(tag); }
};

/// Takes over the reference, unboxing a rank-0 tensor.
Register to_register(ObjectRef value);

/// Takes over the register's count, boxing a scalar.
ObjectRef to_object(Register value);

}  // namespace relay
