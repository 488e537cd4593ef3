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

  /// Shares the ownership of its interpreter's Routines.
  const std::shared_ptr<const Routine> routine;
  const std::vector<ObjectRef> environment;
};

/// A closure that calls itself. It is handed to its own body at each call, since to hold itself in its
/// environment would be a cycle that is never freed.
class RecClosure final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::RecClosure;

  explicit RecClosure(Ref<InterpreterClosure> body) : Closure(kType), body(std::move(body)) {}

  const Ref<InterpreterClosure> body;
};

}  // namespace relay::compiler
