#pragma once

#include <functional>
#include <span>

#include "runtime/closure.h"
#include "vm/type_table.h"

namespace relay {

/// A function of the host, which a program calls as it does a closure. It runs on the thread that called the
/// program.
class HostFunction final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::HostFunction;

  /// Its arguments are its own, as a run's results are. What it throws ends the run.
  using Body = std::function<ObjectRef(std::span<const ObjectRef> arguments)>;

  /// `type` is a function type in `types`, which `body` must keep alive.
  HostFunction(const TypeTable& types, TypeId type, Body body);

  const TypeTable& types() const { return types_; }
  TypeId type() const { return type_; }

  /// Checks the arguments and the result against the type. The program may keep the result.
  ObjectRef call(std::span<ObjectRef> arguments) const;

  size_t capture_count() const override { return 0; }
  Object* captured(size_t /*index*/) const override { return nullptr; }
  Ref<Closure> with_captures(std::span<ObjectRef> objects) const override;

 private:
  const TypeTable& types_;
  TypeId type_;
  Signature signature_;
  Body body_;
};

}  // namespace relay
