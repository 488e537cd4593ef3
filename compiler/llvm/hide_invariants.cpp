#include "compiler/llvm/hide_invariants.h"

#include <unordered_map>

namespace relay::compiler::codegen {
namespace {

/// The block from which a loop of one block is entered, or null if it is no such loop.
LLVMBasicBlockRef entrance_of(LLVMBasicBlockRef block) {
  LLVMValueRef first = LLVMGetFirstInstruction(block);
  if (LLVMIsAPHINode(first) == nullptr || LLVMCountIncoming(first) != 2) return nullptr;
  for (const unsigned edge : {0U, 1U}) {
    if (LLVMGetIncomingBlock(first, edge) == block) return LLVMGetIncomingBlock(first, 1 - edge);
  }
  return nullptr;
}

bool is_address_or_index(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMPointerTypeKind ||
         (LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) == 64);
}

bool adds_constant(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  return (opcode == LLVMGetElementPtr || opcode == LLVMAdd) && LLVMGetNumOperands(instruction) == 2 &&
         LLVMIsConstant(LLVMGetOperand(instruction, 1)) != 0;
}

class InvariantHider {
 public:
  explicit InvariantHider(LLVMBuilderRef builder) : builder_(builder) {}

  /// A `freeze` costs no instruction, and LLVM's analysis of loops does not look through it. Constant offsets
  /// stay visible, so that addresses can share a register.
  LLVMValueRef hidden(LLVMValueRef value) {
    if (LLVMIsAInstruction(value) == nullptr || LLVMIsAAllocaInst(value) != nullptr) return value;
    if (const auto found = done_.find(value); found != done_.end()) return found->second;
    if (!adds_constant(value)) return done_[value] = LLVMBuildFreeze(builder_, value, "");
    LLVMValueRef base = hidden(LLVMGetOperand(value, 0));
    LLVMValueRef copy = LLVMInstructionClone(value);
    LLVMSetOperand(copy, 0, base);
    LLVMInsertIntoBuilder(builder_, copy);
    return done_[value] = copy;
  }

 private:
  LLVMBuilderRef builder_;
  std::unordered_map<LLVMValueRef, LLVMValueRef> done_;
};

void hide_invariants_of(LLVMBasicBlockRef loop, LLVMBasicBlockRef entrance, LLVMBuilderRef builder) {
  LLVMPositionBuilderBefore(builder, LLVMGetBasicBlockTerminator(entrance));
  InvariantHider hider(builder);
  for (auto* user = LLVMGetFirstInstruction(loop); user != nullptr; user = LLVMGetNextInstruction(user)) {
    for (int position = 0; position < LLVMGetNumOperands(user); ++position) {
      LLVMValueRef operand = LLVMGetOperand(user, position);
      if (LLVMIsAInstruction(operand) != nullptr && LLVMGetInstructionParent(operand) != loop &&
          is_address_or_index(operand))
        LLVMSetOperand(user, position, hider.hidden(operand));
    }
  }
}

}  // namespace

void hide_invariants(const Unit& unit) {
  for (auto* function = LLVMGetFirstFunction(unit.module()); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    for (auto* block = LLVMGetFirstBasicBlock(function); block != nullptr;
         block = LLVMGetNextBasicBlock(block)) {
      if (LLVMBasicBlockRef entrance = entrance_of(block))
        hide_invariants_of(block, entrance, unit.builder());
    }
  }
}

}  // namespace relay::compiler::codegen
