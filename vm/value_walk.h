#pragma once

#include "runtime/ndarray.h"

namespace relay {

class ValueVisitor {
 public:
  virtual ~ValueVisitor() = default;

  virtual void tensor(const NDArray& tensor) = 0;
  virtual void function() = 0;
  /// A reference that is met again inside its own content.
  virtual void cycle() = 0;

  /// These surround, and separate, the fields of an ADT or the content of a Reference.
  virtual void open(const ObjectRef& container) = 0;
  virtual void separate() {}
  virtual void close(const ObjectRef& /*container*/) {}
};

/// Visits a value depth first, in order, without recursion.
void walk_value(const ObjectRef& value, ValueVisitor& visitor);

}  // namespace relay
