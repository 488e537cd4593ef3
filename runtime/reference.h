#pragma once

#include <utility>

#include "runtime/object.h"

namespace relay {

/// Relay's mutable cell. It is not synchronised: one thread uses it at a time.
class Reference final : public Object {
 public:
  static constexpr TypeIndex kType = TypeIndex::Reference;

  explicit Reference(ObjectRef value) : Object(kType), value_(std::move(value)) {}

  const ObjectRef& read() const { return value_; }
  void write(ObjectRef value) { value_ = std::move(value); }

 private:
  ObjectRef value_;
};

}  // namespace relay
