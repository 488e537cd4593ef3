#include "compiler/bytecode/plan_updates.h"

#include <numeric>

#include "compiler/tir/kernel.h"

namespace relay::compiler::bytecode {
namespace {

/// Whether `code` starts with an `unshare`, a kernel that updates its result, and a write of that to a
/// reference. Nothing can then find the reference's old content half changed.
bool updates_reference(std::span<const Instruction> code) {
  if (code.size() < 3 || code[1].opcode != Opcode::CallKernel || code[2].opcode != Opcode::RefWrite)
    return false;
  return std::get<LoopNest>(code[1].kernel->body).is_all_or_nothing &&
         code[2].fields[1][0].temp() == code[0].fields[0][0].temp();
}

class UpdatePlanner {
 public:
  explicit UpdatePlanner(const DraftFunction& function)
      : uses_left_(function.count_uses()), is_private_(uses_left_.size()), renamed_(uses_left_.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  void plan(Body& body) {
    Body planned;
    for (size_t i = 0; i < body.size(); ++i) {
      Instruction& instruction = body[i];
      if (instruction.opcode == Opcode::Unshare) {
        if (reuses_operand(instruction)) continue;
        if (updates_reference(std::span(body).subspan(i))) {
          instruction.opcode = Opcode::RefUnshare;
          instruction.fields.push_back(body[i + 2].fields[0]);
        }
      }
      note_uses(instruction);
      for (Arm& arm : instruction.arms) plan(arm.body);
      planned.push_back(std::move(instruction));
    }
    body = std::move(planned);
  }

 private:
  /// Makes the operand stand for the result, if that is safe.
  bool reuses_operand(const Instruction& unshare) {
    const Temp result = unshare.fields[0][0].temp();
    const Temp given = unshare.fields[1][0].temp();
    if (given == kNoTemp) return false;
    const Temp tensor = renamed_[given];
    if (!is_private_[tensor] || uses_left_[tensor] != 1) return false;
    renamed_[result] = tensor;
    uses_left_[tensor] = uses_left_[result];
    return true;
  }

  void note_uses(Instruction& instruction) {
    if (instruction.opcode == Opcode::Allocate || instruction.opcode == Opcode::Unshare)
      is_private_[instruction.fields[0][0].temp()] = true;
    for_each_arg(instruction, [&](char letter, Arg& arg) {
      if (letter == 'd' || arg.temp() == kNoTemp) return;
      const Temp temp = renamed_[arg.temp()];
      arg.number = temp;
      --uses_left_[temp];
      if (letter != 'b') is_private_[temp] = false;
    });
  }

  /// By temporary: its uses further on in the code, which never goes back.
  std::vector<int> uses_left_;
  /// Whether it holds a new tensor that has served only as a buffer so far.
  std::vector<bool> is_private_;
  std::vector<Temp> renamed_;
};

}  // namespace

void plan_updates(DraftFunction& function) { UpdatePlanner(function).plan(function.code.body); }

}  // namespace relay::compiler::bytecode
