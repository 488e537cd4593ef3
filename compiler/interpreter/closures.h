#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "compiler/interpreter/routine.h"
#include "runtime/closure.h"

namespace relay::compiler {

/// A routine, and the values that it saw around it.
class InterpreterClosure final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::InterpreterClosure;

  InterpreterClosure(std::shared_ptr<const Routine> routine, std::vector<ObjectRef> environment)
      : Closure(kType), routine(std::move(routine)), environment(std::move(environment)) {}

  size_t capture_count() const override { return environment.size(); }
  Object* captured(size_t index) const override { return environment[index].get(); }
  Ref<Closure> with_captures(std::span<ObjectRef> objects) const override {
    return make_object<InterpreterClosure>(routine, std::vector(objects.begin(), objects.end()));
  }

  /// Shares the ownership of its interpreter's Routines.
  const std::shared_ptr<const Routine> routine;
  const std::vector<ObjectRef> environment;
};

/// A closure that calls itself. It is handed to its own body at each call, since to hold itself in its
/// environment would be a cycle without a reference, which nothing frees.
class RecClosure final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::RecClosure;

  explicit RecClosure(Ref<InterpreterClosure> body) : Closure(kType), body(std::move(body)) {}

  size_t capture_count() const override { return 1; }
  Object* captured(size_t /*index*/) const override { return body.get(); }
  Ref<Closure> with_captures(std::span<ObjectRef> objects) const override {
    return make_object<RecClosure>(downcast<InterpreterClosure>(objects[0]));
  }

  const Ref<InterpreterClosure> body;
};

}  // namespace relay::compiler
