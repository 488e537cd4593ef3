#pragma once

#include <llvm-c/TargetMachine.h>

#include <string>

#include "compiler/llvm/builder/unit.h"

namespace relay::compiler::codegen {

/// LLVM's optimiser and code generator for one target. One thread uses it at a time.
class Machine {
 public:
  explicit Machine(const Target& target);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Call before anything is defined in the unit.
  void prepare(const Unit& unit) const;
  /// Verifies the unit and tidies its code.
  void optimize(const Unit& unit) const;

  std::string llvm_ir(const Unit& unit) const;
  std::string assembly(const Unit& unit) const { return emit(unit, LLVMAssemblyFile); }
  std::string object(const Unit& unit) const { return emit(unit, LLVMObjectFile); }

 private:
  std::string emit(const Unit& unit, LLVMCodeGenFileType type) const;

  std::string triple_;
  LLVMTargetMachineRef machine_ = nullptr;
};

}  // namespace relay::compiler::codegen
