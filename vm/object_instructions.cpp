// The instructions on tuples, constructor values, lists, closures and references.

#include "runtime/adt.h"
#include "runtime/reference.h"
#include "vm/host_function.h"
#include "vm/machine.h"
#include "vm/vm_closure.h"

namespace relay {
namespace {

/// Takes over the count of a value that must be a T.
template <typename T>
Ref<T> own(Register value, Tag tag) {
  if (value.tag != tag) [[unlikely]] {
    value.clear();
    fail_operand(describe(T::kType));
  }
  return Ref<T>::adopt(static_cast<T*>(value.object()));
}

}  // namespace

Code Machine::construct(Register* registers, Code pc) {
  Ref<ADT> value = ADT::allocate(pc[2], pc[3]);
  Code operand = pc + 4;
  for (ObjectRef& slot : value->fields()) slot = to_object(value_at(registers, *operand++));
  at(registers, pc[1]).assign(Register::holding(value.detach(), Tag::Adt));
  return operand;
}

Code Machine::field(Register* registers, Code pc) {
  const ADT& value = object_in<ADT>(at(registers, pc[2]), Tag::Adt);
  if (pc[3] >= value.size() || value.is_indexed()) fail_operand("a value with more fields");
  at(registers, pc[1]).assign(to_register(value.field(pc[3])));
  return pc + 4;
}

Code Machine::unpack(Register* registers, Code pc) {
  const Ref<ADT> value = own<ADT>(value_at(registers, pc[1]), Tag::Adt);
  if (pc[2] != value->size()) fail_operand("a value with another number of fields");
  Code operand = pc + 3;
  if (value->is_indexed()) [[unlikely]] {
    for (ObjectRef& part : head_and_tail(*value))
      at(registers, *operand++).assign(to_register(std::move(part)));
    return operand;
  }
  // The last owner hands the fields over, so that a tensor with one owner still has one.
  const bool last_owner = value->unique();
  for (ObjectRef& slot : value->fields()) {
    at(registers, *operand++).assign(to_register(last_owner ? std::move(slot) : ObjectRef(slot)));
  }
  return operand;
}

Code Machine::list_read(Register* registers, Code pc) {
  const Ref<ADT> list = own<ADT>(at(registers, pc[3]).copy(), Tag::Adt);
  at(registers, pc[1]).assign(to_register(lists.element(list, pc[2], at(registers, pc[4]).bits)));
  return pc + 5;
}

Code Machine::list_write(Register* registers, Code pc) {
  const Ref<ADT> list = own<ADT>(at(registers, pc[3]).copy(), Tag::Adt);
  const int64_t index = at(registers, pc[4]).bits;
  ObjectRef element = to_object(value_at(registers, pc[5]));
  at(registers, pc[1]).assign(to_register(with_element(list, pc[2], index, std::move(element))));
  return pc + 6;
}

Code Machine::make_closure(Register* registers, Code pc) {
  Ref<VMClosure> closure = VMClosure::allocate(executable, pc[2]);
  Code operand = pc + 4;
  for (Register& capture : closure->captures()) capture.assign(value_at(registers, *operand++));
  at(registers, pc[1]).assign(Register::holding(closure.detach(), Tag::Closure));
  return operand;
}

Code Machine::make_stream(Register* registers, Code pc) {
  if (at(registers, pc[2]).tag == Tag::HostFunction) fail("a host function cannot become a stream");
  const VMClosure& step = object_in<VMClosure>(at(registers, pc[2]), Tag::Closure);
  Ref<VMClosure> stream = VMClosure::allocate(step.executable(), step.function_index(), true);
  for (size_t i = 0; i < step.captures().size(); ++i) stream->captures()[i].assign(step.captures()[i].copy());
  stream->controls()->assign(value_at(registers, pc[3]));
  at(registers, pc[1]).assign(Register::holding(stream.detach(), Tag::Closure));
  return pc + 4;
}

Code Machine::stream_controls(Register* registers, Code pc) {
  if (at(registers, pc[2]).tag == Tag::HostFunction) fail_not_a_stream();
  const Register* controls = object_in<VMClosure>(at(registers, pc[2]), Tag::Closure).controls();
  if (controls == nullptr) fail_not_a_stream();
  at(registers, pc[1]).assign(controls->copy());
  return pc + 3;
}

Register Machine::call_host(Register* registers, Code pc) {
  const auto function = own<HostFunction>(value_at(registers, pc[1]), Tag::HostFunction);
  std::vector<ObjectRef> arguments;
  for (uint32_t i = 0; i < pc[2]; ++i) arguments.push_back(to_object(value_at(registers, pc[3 + i])));
  ObjectRef result = function->call(arguments);
  if (host.stop != Stop::No) fail_stopped();
  return to_register(std::move(result));
}

const LinkedFunction* Machine::stage_closure_call(Register*& registers, Code pc) {
  current = pc;
  if (const Operand operand{pc[1]}; operand.kind() != Operand::Kind::Constant &&
                                    registers[operand.index()].tag == Tag::HostFunction) [[unlikely]] {
    return nullptr;
  }
  const Ref<VMClosure> closure = own<VMClosure>(value_at(registers, pc[1]), Tag::Closure);
  if (!closure->executable().same_as(executable)) fail("a closure from another executable cannot be called");
  const LinkedFunction& callee = linked.functions[closure->function_index()];
  if (pc[2] + closure->captures().size() != callee.inputs)
    fail_operand("a function with another number of parameters");
  if (callee.registers > stack.registers_end - stack.top)
    registers = stack.grow_registers(registers, callee.registers);

  Register* input = stack.top;
  for (uint32_t i = 0; i < pc[2]; ++i) input++->assign(value_at(registers, pc[3 + i]));
  for (const Register& capture : closure->captures()) input++->assign(capture.copy());
  return &callee;
}

Code Machine::ref_new(Register* registers, Code pc) {
  Ref<Reference> cell = CallOwnership::make_reference(to_object(value_at(registers, pc[2])));
  at(registers, pc[1]).assign(Register::holding(cell.detach(), Tag::Reference));
  return pc + 3;
}

Code Machine::ref_read(Register* registers, Code pc) {
  at(registers, pc[1]).assign(to_register(object_in<Reference>(at(registers, pc[2]), Tag::Reference).read()));
  return pc + 3;
}

Code Machine::ref_write(Register* registers, Code pc) {
  ObjectRef content = to_object(value_at(registers, pc[2]));
  ownership.write(object_in<Reference>(at(registers, pc[1]), Tag::Reference), std::move(content));
  return pc + 3;
}

}  // namespace relay
