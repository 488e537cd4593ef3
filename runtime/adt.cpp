#include "runtime/adt.h"

#include <algorithm>
#include <memory>

#include "runtime/error.h"

namespace relay {

ADT::ADT(uint32_t tag, uint32_t size) : Object(kType), tag_(tag), size_(size) {
  std::uninitialized_default_construct_n(fields().data(), size);
}

ADT::~ADT() { std::destroy_n(fields().data(), size_); }

Ref<ADT> ADT::allocate(uint32_t tag, size_t size) {
  ensure(size <= UINT32_MAX, "too many fields");
  return Ref<ADT>::adopt(new (Trailing{size * sizeof(ObjectRef)}) ADT(tag, static_cast<uint32_t>(size)));
}

Ref<ADT> ADT::allocate_indexed(uint32_t tag, size_t size, size_t extra_bytes) {
  const Trailing trailing{(size * sizeof(ObjectRef)) + extra_bytes};
  Ref<ADT> value = Ref<ADT>::adopt(new (trailing) ADT(tag, static_cast<uint32_t>(size)));
  value->is_indexed_ = true;
  return value;
}

Ref<ADT> ADT::make(uint32_t tag, std::span<const ObjectRef> fields) {
  Ref<ADT> value = allocate(tag, fields.size());
  std::ranges::copy(fields, value->fields().begin());
  return value;
}

}  // namespace relay
