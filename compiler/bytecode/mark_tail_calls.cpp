#include "compiler/bytecode/mark_tail_calls.h"

#include <algorithm>

namespace relay::compiler::bytecode {
namespace {

void cut_after_failure(Body& body) {
  const auto failure = std::find_if(body.begin(), body.end(),
                                    [](const Instruction& one) { return one.opcode == Opcode::Fail; });
  if (failure != body.end()) body.erase(failure + 1, body.end());
  for (Instruction& instruction : body) {
    for (Arm& arm : instruction.arms) cut_after_failure(arm.body);
  }
}

/// Folds the return at the end of `body` into what makes its value.
void fold_return(Body& body) {
  if (body.back().opcode != Opcode::Return || body.size() < 2) return;
  const Temp returned = body.back().fields[0][0].temp();
  Instruction& last = body[body.size() - 2];
  if (returned == kNoTemp) return;

  if (last.result == returned) {
    for (Arm& arm : last.arms) {
      Instruction& end = arm.body.back();
      if (end.opcode != Opcode::Move) continue;
      end.opcode = Opcode::Return;
      end.fields.erase(end.fields.begin());
      fold_return(arm.body);
    }
    last.result = kNoTemp;
  } else if ((last.opcode == Opcode::Call || last.opcode == Opcode::CallClosure) &&
             last.fields[2][0].temp() == returned) {
    last.opcode = last.opcode == Opcode::Call ? Opcode::TailCall : Opcode::TailCallClosure;
    last.fields.pop_back();
  } else {
    return;
  }
  body.pop_back();
}

}  // namespace

void mark_tail_calls(DraftFunction& function) {
  cut_after_failure(function.code.body);
  fold_return(function.code.body);
}

}  // namespace relay::compiler::bytecode
