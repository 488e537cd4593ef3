#include "compiler/bytecode/mark_last_uses.h"

#include <algorithm>
#include <iterator>

namespace relay::compiler::bytecode {
namespace {

/// Walks the code backwards. Each arm undoes only its own changes, so no set of live temporaries is copied.
class Liveness {
 public:
  explicit Liveness(const DraftFunction& function) : live_(function.is_object.size()) {}

  bool is_live(Temp temp) const { return live_[temp]; }

  void visit(Body& body) {
    for (auto instruction = body.rbegin(); instruction != body.rend(); ++instruction) {
      if (instruction->arms.empty()) {
        visit_plain(*instruction);
      } else {
        visit_branch(*instruction);
      }
    }
  }

 private:
  void read(Arg& arg) {
    if (arg.temp() == kNoTemp || live_[arg.temp()]) return;
    arg.is_last = true;
    live_[arg.temp()] = true;
    woken_.push_back(arg.temp());
  }

  void visit_plain(Instruction& instruction) {
    for_each_arg(instruction, [&](char letter, Arg& arg) {
      if (letter != 'd') return;
      arg.is_last = !live_[arg.temp()];
      live_[arg.temp()] = false;
    });
    // A value may be moved only by the last operand that reads it, and not if another only borrows it.
    for_each_arg(instruction, [&](char letter, Arg& arg) {
      if (letter != 'd' && letter != 'v') read(arg);
    });
    for (size_t field = instruction.fields.size(); field-- > 0;) {
      Args& args = instruction.fields[field];
      if (instruction.letter(field) == 'v')
        std::for_each(args.rbegin(), args.rend(), [this](Arg& arg) { read(arg); });
    }
  }

  /// The temporaries from outside the arm that it needs, and that the code after the branch does not, in
  /// order.
  std::vector<Temp> visit_arm(Arm& arm) {
    std::vector<Temp> outer = std::exchange(woken_, {});
    visit(arm.body);
    std::vector<Temp> needed = std::exchange(woken_, std::move(outer));
    std::erase_if(needed, [this](Temp temp) { return !live_[temp]; });
    for (const Temp temp : needed) live_[temp] = false;
    std::sort(needed.begin(), needed.end());
    return needed;
  }

  void visit_branch(Instruction& branch) {
    if (branch.result != kNoTemp && !live_[branch.result]) {
      // Arms may still write it, and then release it at once.
      branch.result = kNoTemp;
    }
    std::vector<std::vector<Temp>> needs;
    for (Arm& arm : branch.arms) {
      if (branch.result != kNoTemp) live_[branch.result] = true;
      needs.push_back(visit_arm(arm));
    }
    if (branch.result != kNoTemp) live_[branch.result] = false;

    // The branch's own operands die in its arms, if at all.
    const size_t first = woken_.size();
    for (const std::vector<Temp>& needed : needs) {
      for (const Temp temp : needed) {
        Arg use = Arg::temp(temp);
        read(use);
      }
    }
    for_each_arg(branch, [&](char /*letter*/, Arg use) { read(use); });
    std::vector<Temp> dying(woken_.begin() + static_cast<ptrdiff_t>(first), woken_.end());
    std::sort(dying.begin(), dying.end());
    for (size_t i = 0; i < needs.size(); ++i) {
      std::set_difference(dying.begin(), dying.end(), needs[i].begin(), needs[i].end(),
                          std::back_inserter(branch.arms[i].unneeded));
    }
  }

  std::vector<bool> live_;
  /// The temporaries that became live in the arm at hand.
  std::vector<Temp> woken_;
};

}  // namespace

void mark_last_uses(DraftFunction& function) {
  Liveness liveness(function);
  liveness.visit(function.code.body);
  for (Temp input = 0; input < function.inputs; ++input) {
    if (!liveness.is_live(input)) function.code.unneeded.push_back(input);
  }
}

}  // namespace relay::compiler::bytecode
