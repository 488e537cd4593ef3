#include "vm/host_function.h"

#include "runtime/float_mode.h"
#include "runtime/ownership.h"
#include "vm/check_arguments.h"

namespace relay {

HostFunction::HostFunction(const TypeTable& types, TypeId type, Body body)
    : Closure(kType), types_(types), type_(type), body_(std::move(body)) {
  if (types.at(type).kind != ValueType::Kind::Function)
    fail("a host function needs a function's type, not {}", to_string(types, type));
  signature_ = signature_of(types, type);
}

ObjectRef HostFunction::call(std::span<ObjectRef> arguments) const {
  for (ObjectRef& argument : arguments) argument = for_host(std::move(argument));
  check_arguments(types_, signature_, "the host function", arguments);
  ObjectRef result;
  {
    const StandardFloatMode restored_afterwards;
    result = body_(arguments);
  }
  check_host_result(types_, signature_.result, result);
  return for_program(std::move(result));
}

Ref<Closure> HostFunction::with_captures(std::span<ObjectRef> /*objects*/) const {
  return Ref<HostFunction>::share(const_cast<HostFunction*>(this));
}

}  // namespace relay
