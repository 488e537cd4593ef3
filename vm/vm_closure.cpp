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

VMClosure::~VMClosure() {
  for (Register& capture : captures()) capture.clear();
}

}  // namespace relay
