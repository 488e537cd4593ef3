#pragma once

// Programs that are assembled by hand, so that the VM is tested without the compiler.

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/adt.h"
#include "vm/assembler.h"
#include "vm/virtual_machine.h"

namespace relay::testing {

using enum Opcode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline uint32_t r(int index) { return Operand::of(Operand::Kind::Register, index).word; }
inline uint32_t moved(int index) { return Operand::of(Operand::Kind::Moved, index).word; }
inline uint32_t imm(int64_t value) { return Operand::of(Operand::Kind::Immediate, value).word; }
inline uint32_t arena(int unit) { return Operand::of(Operand::Kind::Arena, unit).word; }
inline uint32_t arena_at(int index) { return Operand::of(Operand::Kind::ArenaAt, index).word; }
template <typename T>
uint32_t word(T value) {
  return static_cast<uint32_t>(value);
}

/// The types that every TestProgram has.
enum : TypeId { kInt, kVector, kNamedVector, kMatrix, kList, kPair, kFunction, kCell, kKey };
/// The tags of `List`.
enum : uint32_t { kCons = 1, kNil };
/// The kernels that add_kernels gives it.
enum : uint32_t { kAddKernel, kVersionKernel, kRefuseKernel, kSpinKernel, kScratchKernel };

struct TestProgram : Program {
  TestProgram();

  /// Returns the operand.
  uint32_t constant(NDArray value);
  uint32_t string(std::string text);
  /// Adds an exported function with parameters named a, b, c and so on.
  FunctionInfo& define(std::string name, const std::vector<TypeId>& parameters, TypeId result,
                       uint32_t registers, const std::function<void(Assembler&)>& write);
  /// Adds a kernel set for any CPU, whose version kernel gives `version`: 1 or 2.
  KernelSet& add_kernels(int version = 1);

  Ref<Executable> load() const { return Executable::from_program(*this); }
};

/// @sum_to(n) = if n < 1 then n else n + @sum_to(n - 1), as the program's next function.
void define_sum_to(TestProgram& program);
/// @add_twice(a, b) = a + b + b on vectors of one length, through the arena.
void define_add_twice(TestProgram& program);

NDArray int32(int32_t value);
NDArray floats(const std::vector<float>& values);
NDArray floats(std::initializer_list<int64_t> shape, const std::vector<float>& values);
int32_t as_int32(const ObjectRef& value);
std::vector<float> as_floats(const ObjectRef& value);

ObjectRef call(VirtualMachine& vm, std::string_view function, const std::vector<ObjectRef>& arguments = {});
/// The message of the Error that `action` throws.
std::string error_of(const std::function<void()>& action);

}  // namespace relay::testing
