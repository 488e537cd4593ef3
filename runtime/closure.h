#pragma once

#include "runtime/object.h"

namespace relay {

/// A function value. The VM and the reference interpreter each derive their own.
class Closure : public Object {
 public:
  static constexpr bool covers(TypeIndex type) {
    return type == TypeIndex::VMClosure || type == TypeIndex::InterpreterClosure ||
           type == TypeIndex::RecClosure;
  }

 protected:
  using Object::Object;
};

}  // namespace relay
