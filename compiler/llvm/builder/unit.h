#pragma once

// The LLVM side of the builder. Generators need none of it.

#include <llvm-c/Core.h>

#include <string>

#include "compiler/llvm/builder/control.h"
#include "compiler/schedule/target.h"

namespace relay::compiler::codegen {

/// One LLVM module. While it lives, the builder's functions on this thread append to it.
class Unit {
 public:
  /// A kernel or a task that is being built.
  struct Function {
    LLVMValueRef value = nullptr;
    /// Runs first, and holds the stack slots.
    LLVMBasicBlockRef entry = nullptr;
    /// The kernel's arguments, which its tasks capture like any other value.
    Pointer buffers;
    Pointer sizes;
    Pointer context;
    bool is_task = false;
    bool may_be_cancelled = true;
  };

  explicit Unit(const Target& target);
  ~Unit();
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  static Unit& current();

  /// Defines the KernelFunction with this index.
  void define_kernel(size_t index, const Body& body);
  /// Defines kKernelTableSymbol and kKernelArithmeticSymbol. The kernels may be in other units.
  void define_table(size_t count, std::string_view arithmetic);
  /// Defines a KernelTask, and then resumes the current function.
  LLVMValueRef define_task(const Body& body);

  /// The rest of the current kernel never polls for cancellation.
  void run_to_the_end() { function_.may_be_cancelled = false; }

  const Target& target() const { return target_; }
  LLVMContextRef context() const { return context_; }
  LLVMModuleRef module() const { return module_; }
  LLVMBuilderRef builder() const { return builder_; }
  const Function& function() const { return function_; }
  /// How many turns the loops emitted so far in the current loop's body may take without polling for
  /// cancellation. Infinite if that is unknown.
  double& unpolled_turns() { return unpolled_turns_; }

  /// The type in registers, where a bool is one bit.
  LLVMTypeRef type(DType dtype, int lanes = 1) const;
  LLVMTypeRef pointer_type() const { return LLVMPointerTypeInContext(context_, 0); }

  LLVMBasicBlockRef new_block() const;
  /// Emits `body` at the end of the function's entry block.
  void in_entry(const Body& body);

  LLVMValueRef call(LLVMValueRef callee, LLVMTypeRef result, std::vector<LLVMValueRef> arguments) const;
  LLVMValueRef call_intrinsic(std::string_view name, std::vector<LLVMTypeRef> overloads,
                              std::vector<LLVMValueRef> arguments) const;

 private:
  LLVMValueRef kernel_declaration(size_t index);
  void define(const Function& function, const Body& body);

  const Target& target_;
  LLVMContextRef context_;
  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  Function function_;
  double unpolled_turns_ = 0;
};

inline LLVMBuilderRef builder() { return Unit::current().builder(); }
inline LLVMTypeRef llvm_type(DType dtype, int lanes = 1) { return Unit::current().type(dtype, lanes); }

}  // namespace relay::compiler::codegen
