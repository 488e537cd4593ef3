#pragma once

#include <cstdint>
#include <span>

#include "runtime/closure.h"
#include "vm/executable.h"
#include "vm/register.h"

namespace relay {

/// A function of an executable, with the values that it captured, which follow it in the same block.
class VMClosure final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::VMClosure;

  /// A closure whose captures are empty, to be filled in before it is shared.
  static Ref<VMClosure> allocate(Ref<Executable> executable, uint32_t function, bool is_stream = false);

  const Ref<Executable>& executable() const { return executable_; }
  uint32_t function_index() const { return function_; }
  const FunctionInfo& function() const { return executable_->function(function_); }
  /// Its types are in executable()->types().
  const Signature& signature() const { return function().signature; }

  std::span<Register> captures() { return {slots(), size_}; }
  std::span<const Register> captures() const { return {slots(), size_}; }
  /// Of a stream, and otherwise null. They follow the captures, and count as one more.
  Register* controls() const { return is_stream_ ? slots() + size_ : nullptr; }

  size_t capture_count() const override { return size_ + (is_stream_ ? 1 : 0); }
  Object* captured(size_t index) const override;
  Ref<Closure> with_captures(std::span<ObjectRef> objects) const override;

 private:
  VMClosure(Ref<Executable> executable, uint32_t function, uint32_t size, bool is_stream);
  ~VMClosure() override;

  Register* slots() const { return reinterpret_cast<Register*>(const_cast<VMClosure*>(this) + 1); }

  Ref<Executable> executable_;
  uint32_t function_;
  uint32_t size_ : 31;
  uint32_t is_stream_ : 1;
};

}  // namespace relay
