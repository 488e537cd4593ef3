#include "vm/vm_closure.h"

#include <memory>

namespace relay {

Ref<VMClosure> VMClosure::allocate(Ref<Executable> executable, uint32_t function) {
  const uint32_t size = executable->function(function).captures;
  const Trailing captures{size * sizeof(Register)};
  return Ref<VMClosure>::adopt(new (captures) VMClosure(std::move(executable), function, size));
}

VMClosure::VMClosure(Ref<Executable> executable, uint32_t function, uint32_t size)
    : Closure(kType), executable_(std::move(executable)), function_(function), size_(size) {
  std::uninitialized_default_construct_n(captures().data(), size);
}

Object* VMClosure::captured(size_t index) const {
  const Register& capture = captures()[index];
  return capture.holds_object() ? capture.object() : nullptr;
}

Ref<Closure> VMClosure::with_captures(std::span<ObjectRef> objects) const {
  Ref<VMClosure> other = allocate(executable_, function_);
  for (size_t i = 0; i < size_; ++i) {
    const Register& capture = captures()[i];
    other->captures()[i] =
        capture.holds_object() ? Register::holding(objects[i].detach(), capture.tag) : capture;
  }
  return other;
}

VMClosure::~VMClosure() {
  for (Register& capture : captures()) capture.clear();
}

}  // namespace relay
