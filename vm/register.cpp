#include "vm/register.h"

#include <bit>
#include <cstring>

#include "runtime/error.h"
#include "runtime/ndarray.h"

namespace relay {
namespace {

static_assert(std::endian::native == std::endian::little, "scalars and .rvm files are little-endian");

template <typename T>
int64_t load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace

void Register::replace_object(int64_t new_bits, Tag new_tag) noexcept {
  const Object* old = object();
  bits = new_bits;
  tag = new_tag;
  old->release();
}

Register load_scalar(DType dtype, const void* address) {
  switch (size_of(dtype)) {
    case 1: return {canonical_bits(dtype, load<int8_t>(address)), tag_of(dtype)};
    case 2: return {canonical_bits(dtype, load<int16_t>(address)), tag_of(dtype)};
    case 4: return {canonical_bits(dtype, load<int32_t>(address)), tag_of(dtype)};
    default: return {load<int64_t>(address), tag_of(dtype)};
  }
}

Register to_register(ObjectRef value) {
  if (const auto* tensor = value.as<NDArray::Container>()) {
    if (tensor->rank() == 0) return load_scalar(tensor->dtype(), tensor->data());
    return Register::holding(value.detach(), Tag::Tensor);
  }
  ensure(static_cast<bool>(value), "a value is null");
  switch (value->type_index()) {
    case TypeIndex::ADT: return Register::holding(value.detach(), Tag::Adt);
    case TypeIndex::VMClosure: return Register::holding(value.detach(), Tag::Closure);
    case TypeIndex::HostFunction: return Register::holding(value.detach(), Tag::HostFunction);
    case TypeIndex::Reference: return Register::holding(value.detach(), Tag::Reference);
    default: bad_downcast(value.get());
  }
}

ObjectRef to_object(Register value) {
  if (value.holds_object()) return ObjectRef::adopt(value.object());
  return NDArray::copy_of(value.dtype(), {}, &value.bits);
}

}  // namespace relay
