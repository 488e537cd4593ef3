#include "compiler/llvm/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <mutex>

#include "compiler/llvm/hide_invariants.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

// Generators emit vectors and unrolled code themselves, so only tidying is left.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse,"
    "simplifycfg)";

void register_architectures() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

std::string take_message(char* message) {
  std::string text = message == nullptr ? "" : message;
  LLVMDisposeMessage(message);
  return text;
}

}  // namespace

Machine::Machine(const Target& target) {
  static std::once_flag registered;
  std::call_once(registered, register_architectures);

  const bool is_arm = target.architecture == "aarch64";
  triple_ = is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
  LLVMTargetRef architecture = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(triple_.c_str(), &architecture, &message))
    internal_error(take_message(message));

  std::string features;
  for (const std::string& feature : target.features) features += (features.empty() ? "+" : ",+") + feature;
  machine_ = LLVMCreateTargetMachine(architecture, triple_.c_str(), target.llvm_cpu.c_str(), features.c_str(),
                                     LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}

Machine::~Machine() { LLVMDisposeTargetMachine(machine_); }

void Machine::prepare(const Unit& unit) const {
  LLVMSetTarget(unit.module(), triple_.c_str());
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine_);
  LLVMSetModuleDataLayout(unit.module(), layout);
  LLVMDisposeTargetData(layout);
}

void Machine::optimize(const Unit& unit) const {
  char* message = nullptr;
  const bool broken = LLVMVerifyModule(unit.module(), LLVMReturnStatusAction, &message);
  const std::string faults = take_message(message);
  if (broken) internal_error("a generated kernel is malformed: " + faults.substr(0, 1000));

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(unit.module(), kPasses, machine_, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) {
    LLVMConsumeError(error);
    internal_error("LLVM refused the list of passes");
  }
  hide_invariants(unit);
}

std::string Machine::llvm_ir(const Unit& unit) const {
  return take_message(LLVMPrintModuleToString(unit.module()));
}

std::string Machine::emit(const Unit& unit, LLVMCodeGenFileType type) const {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine_, unit.module(), type, &message, &buffer)) {
    internal_error(take_message(message));
  }
  std::string bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  return bytes;
}

}  // namespace relay::compiler::codegen
