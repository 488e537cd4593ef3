#include "vm/vm_closure.h"

#include <memory>

namespace relay {

Ref<VMClosure> VMClosure::allocate(Ref<Executable> executable, uint32_t function, bool is_stream) {
  const uint32_t size = executable->function(function).captures;
  const Trailing slots{(size + (is_stream ? 1 : 0)) * sizeof(Register)};
  return Ref<VMClosure>::adopt(new (slots) VMClosure(std::move(executable), function, size, is_stream));
}

VMClosure::VMClosure(Ref<Executable> executable, uint32_t function, uint32_t size, bool is_stream)
    : Closure(kType),
      executable_(std::move(executable)),
      function_(function),
      size_(size),
      is_stream_(is_stream) {
  std::uninitialized_default_construct_n(slots(), VMClosure::capture_count());
}

Object* VMClosure::captured(size_t index) const {
  const Register& capture = slots()[index];
  return capture.holds_object() ? capture.object() : nullptr;
}

Ref<Closure> VMClosure::with_captures(std::span<ObjectRef> objects) const {
  Ref<VMClosure> other = allocate(executable_, function_, is_stream_);
  for (size_t i = 0; i < capture_count(); ++i) {
    const Register& capture = slots()[i];
    other->slots()[i] =
        capture.holds_object() ? Register::holding(objects[i].detach(), capture.tag) : capture;
  }
  return other;
}

VMClosure::~VMClosure() {
  for (Register& capture : std::span(slots(), VMClosure::capture_count())) capture.clear();
}

}  // namespace relay
