#include "compiler/bytecode/remove_dead_code.h"

#include <algorithm>

namespace relay::compiler::bytecode {
namespace {

/// Whether it does more than write its destinations.
bool has_effect(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Call:
    case Opcode::CallClosure:
    case Opcode::RandomKey: return true;
    default: return info(instruction.opcode).format.find_first_of("dD") == std::string_view::npos;
  }
}

void sweep(Body& body, std::vector<bool>& used) {
  Body kept;
  for (auto instruction = body.rbegin(); instruction != body.rend(); ++instruction) {
    bool needed = has_effect(*instruction);
    for_each_arg(*instruction,
                 [&](char letter, const Arg& arg) { needed |= letter == 'd' && used[arg.temp()]; });
    if (!needed) continue;
    for (Arm& arm : instruction->arms) sweep(arm.body, used);
    for_each_arg(*instruction, [&](char letter, const Arg& arg) {
      if (letter != 'd' && arg.temp() != kNoTemp) used[arg.temp()] = true;
    });
    kept.push_back(std::move(*instruction));
  }
  std::reverse(kept.begin(), kept.end());
  body = std::move(kept);
}

}  // namespace

void remove_dead_code(DraftFunction& function) {
  std::vector<bool> used(function.is_object.size());
  sweep(function.code.body, used);
}

}  // namespace relay::compiler::bytecode
