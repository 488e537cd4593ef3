#pragma once

#include <span>

#include "runtime/error.h"
#include "runtime/object.h"

namespace relay {

/// A function value. The VM and the reference interpreter each derive their own, and a host
/// may pass a HostFunction.
class Closure : public Object {
 public:
  static constexpr bool covers(TypeIndex type) {
    return type == TypeIndex::VMClosure || type == TypeIndex::InterpreterClosure ||
           type == TypeIndex::RecClosure || type == TypeIndex::HostFunction;
  }

  virtual size_t capture_count() const = 0;
  /// Null if that capture is no object, as the VM's scalars are not.
  virtual Object* captured(size_t index) const = 0;
  /// The same function over other objects. It takes `objects`, which are null where captured() is.
  virtual Ref<Closure> with_captures(std::span<ObjectRef> objects) const = 0;

 protected:
  using Object::Object;
};

[[noreturn]] inline void fail_not_a_stream() { fail("this function is not a stream"); }

}  // namespace relay
