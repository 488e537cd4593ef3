#include "compiler/bytecode/encode.h"

#include <algorithm>

#include "compiler/bytecode/register_file.h"
#include "compiler/bytecode/sequence_moves.h"
#include "vm/assembler.h"

namespace relay::compiler::bytecode {
namespace {

using Field = Assembler::Field;
using Kind = Operand::Kind;

uint32_t register_word(int index, Kind kind = Kind::Register) { return Operand::of(kind, index).word; }

/// A text file is named without its folder, so that it compiles to the same bytes from anywhere. Any other
/// source's slashes belong to a node's name.
std::string stored_name(const Source& source) {
  return source.text.empty() ? source.name : source.name.substr(source.name.rfind('/') + 1);
}

/// A branch's result has its register from the start. It lends it to the temporary that an arm ends by moving
/// there, which makes that move idle.
struct ArmResult {
  Temp result = kNoTemp;
  Temp source = kNoTemp;
};

class Encoder {
 public:
  Encoder(const DraftFunction& function, int self, ProgramTables& tables)
      : function_(function),
        self_(self),
        tables_(tables),
        registers_(function.is_object.size()),
        wishes_(function.is_object.size(), RegisterFile::kNone) {}

  FunctionInfo encode() && {
    for (const Instruction& outermost : function_.code.body) {
      for_each_nested(outermost, [this](const Instruction& instruction) {
        if (!is_loop(instruction)) return;
        for (int input = 0; input < function_.inputs; ++input) {
          if (const Temp temp = instruction.fields[1][input].temp(); temp != kNoTemp) wishes_[temp] = input;
        }
      });
    }
    for (Temp input = 0; input < function_.inputs; ++input) registers_.assign(input);
    entry_ = code_.new_label();
    code_.bind(entry_);
    if (!function_.remark.empty()) note(CodeNote::Kind::Remark, function_.remark);
    write_arm(function_.code, kNoTemp);
    return {.name = function_.name,
            .signature = function_.signature,
            .exported = function_.exported,
            .captures = static_cast<uint32_t>(function_.inputs - std::ssize(function_.signature.parameters)),
            .registers = static_cast<uint32_t>(registers_.size()),
            .code = std::move(code_).finish(),
            .locations = std::move(locations_),
            .notes = std::move(notes_)};
  }

 private:
  bool is_loop(const Instruction& instruction) const {
    return instruction.opcode == Opcode::TailCall && instruction.fields[0][0].number == self_;
  }

  /// Returns whether control reaches the arm's end. `result` is what the arm's last move writes, if it is
  /// used.
  bool write_arm(const Arm& arm, Temp result) {
    release(arm.unneeded);
    const Body& body = arm.body;
    ArmResult target{result};
    if (result != kNoTemp && body.back().opcode == Opcode::Move && body.back().fields[1][0].is_last) {
      target.source = body.back().fields[1][0].temp();
    }
    bool continues = true;
    for (const Instruction& instruction : body) {
      note_location(instruction.location);
      if (!instruction.arms.empty()) {
        continues = write_branch(instruction, target);
      } else if (is_loop(instruction)) {
        write_loop(instruction.fields[1]);
        continues = false;
      } else {
        write_plain(instruction, target);
        continues = info(instruction.opcode).flow == Flow::Continues;
      }
      if (!continues) break;
    }
    return continues;
  }

  /// Frees the registers, and drops the objects in them.
  void release(std::span<const Temp> temps) {
    Field objects;
    for (const Temp temp : temps) {
      if (function_.is_object[temp]) objects.push_back(register_word(registers_.of(temp)));
      registers_.release(temp);
    }
    if (!objects.empty()) code_.emit(Opcode::Drop, {objects});
  }

  void note_location(const Location& location) {
    if (!location.source ||
        (location.source == last_location_.source && location.offset == last_location_.offset &&
         location.inlined == last_location_.inlined))
      return;
    last_location_ = location;
    while (!locations_.empty() && locations_.back().offset == code_.offset()) locations_.pop_back();
    for (const Location* place = &location; place != nullptr && place->source;
         place = place->inlined ? &place->inlined->call : nullptr) {
      locations_.push_back({code_.offset(), tables_.string(stored_name(*place->source)),
                            static_cast<uint32_t>(place->line()), static_cast<uint32_t>(place->column()),
                            place->inlined ? tables_.string(place->inlined->function) + 1 : 0});
      if (place == &location && place->line() != 0) tables_.source_line(locations_.back(), location);
    }
  }

  /// On the instruction that is emitted next.
  void note(CodeNote::Kind kind, const std::string& text) {
    notes_.push_back({code_.offset(), kind, tables_.string(text)});
  }

  void note_results(const Instruction& instruction) {
    const auto note_name = [&](const Arg& arg) {
      const auto name = function_.names.find(arg.tenant != kNoTemp ? arg.tenant : arg.temp());
      if (name != function_.names.end()) note(CodeNote::Kind::Result, name->second);
    };
    if (instruction.opcode == Opcode::CallKernel) {
      std::ranges::for_each(std::span(instruction.fields[1]).subspan(instruction.kernel->input_count),
                            note_name);
      for (const Location& place :
           instruction.location.fused ? *instruction.location.fused : std::vector<Location>())
        note(CodeNote::Kind::FusedPlace,
             stored_name(*place.source) + (place.line() == 0 ? "" : fmt::format(":{}", place.line())));
    } else if (instruction.opcode != Opcode::Allocate && instruction.opcode != Opcode::Unshare &&
               instruction.opcode != Opcode::RefUnshare) {
      for_each_arg(instruction, [&](char letter, const Arg& arg) {
        if (letter == 'd') note_name(arg);
      });
    }
  }

  uint32_t word_of(char letter, const Arg& arg) {
    switch (arg.kind) {
      case Arg::Kind::Temporary: {
        ensure(registers_.holds(arg.temp()), "a temporary is used while it is dead");
        const bool moves = letter == 'v' && arg.is_last && function_.is_object[arg.temp()];
        return register_word(registers_.of(arg.temp()), moves ? Kind::Moved : Kind::Register);
      }
      case Arg::Kind::Constant: return Operand::of(Kind::Constant, tables_.constant(arg.constant)).word;
      case Arg::Kind::Size: return Operand::of(Kind::Immediate, arg.size.constant_term()).word;
      case Arg::Kind::Arena: return Operand::of(Kind::Arena, arg.number / Operand::kArenaUnit).word;
      case Arg::Kind::ArenaAt: return register_word(registers_.of(arg.temp()), Kind::ArenaAt);
      case Arg::Kind::Word: break;
    }
    return letter == 'f' ? tables_.function(static_cast<int>(arg.number)) : static_cast<uint32_t>(arg.number);
  }

  /// Every field but the destinations.
  std::vector<Field> source_fields(const Instruction& instruction) {
    std::vector<Field> fields(instruction.fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const char letter = instruction.letter(i);
      if (letter == 'd') continue;
      if (letter == 's') fields[i] = {tables_.string(instruction.message)};
      if (letter == 'k') fields[i] = {tables_.kernel(instruction.kernel)};
      for (const Arg& arg : instruction.fields[i]) fields[i].push_back(word_of(letter, arg));
    }
    return fields;
  }

  void write_plain(const Instruction& instruction, ArmResult arm_result) {
    std::vector<Field> fields = source_fields(instruction);
    // Every instruction reads before it writes, so a destination may take a register that it empties.
    std::vector<Temp> dropped_after;
    for_each_arg(instruction, [&](char letter, const Arg& arg) {
      if (!arg.is_last || letter == 'd') return;
      if (letter != 'v' && function_.is_object[arg.temp()]) {
        dropped_after.push_back(arg.temp());
      } else {
        registers_.release(arg.temp());
      }
    });
    for (size_t i = 0; i < fields.size(); ++i) {
      if (instruction.letter(i) != 'd') continue;
      for (const Arg& arg : instruction.fields[i]) {
        fields[i].push_back(register_word(destination(arg.temp(), arm_result)));
        if (arg.is_last) dropped_after.push_back(arg.temp());
      }
    }
    const bool is_idle = instruction.opcode == Opcode::Move &&
                         Operand{fields[1][0]}.kind() != Kind::Constant &&
                         Operand{fields[1][0]}.index() == Operand{fields[0][0]}.index();
    if (!is_idle) {
      note_results(instruction);
      code_.emit(instruction.opcode, fields);
    }
    if (info(instruction.opcode).flow == Flow::Continues) release(dropped_after);
  }

  int destination(Temp temp, ArmResult arm_result) {
    if (temp != arm_result.result && temp != arm_result.source) return registers_.assign(temp, wishes_[temp]);
    if (registers_.holds(arm_result.result)) registers_.release(arm_result.result);
    return registers_.assign(temp, registers_.of(arm_result.result));
  }

  bool write_branch(const Instruction& branch, ArmResult arm_result) {
    std::vector<Assembler::Label> labels;
    for (size_t i = 0; i < branch.arms.size(); ++i) labels.push_back(code_.new_label());
    std::vector<Field> fields = source_fields(branch);
    for (uint32_t& target : fields.back()) target = labels[target];
    if (branch.location.remark != nullptr) note(CodeNote::Kind::Remark, branch.location.remark);
    code_.emit(branch.opcode, fields);
    if (branch.result != kNoTemp) destination(branch.result, arm_result);

    // Arms that reach their end leave the same temporaries alive. The state after the last of them is kept.
    const Assembler::Label end = code_.new_label();
    const size_t start = registers_.mark();
    std::optional<RegisterFile::Changes> survivor;
    for (size_t i = 0; i < branch.arms.size(); ++i) {
      code_.bind(labels[i]);
      const bool continues = write_arm(branch.arms[i], branch.result);
      if (continues && i + 1 < branch.arms.size()) code_.emit(Opcode::Jump, {{end}});
      RegisterFile::Changes changes = registers_.undo(start);
      if (continues) survivor = std::move(changes);
    }
    code_.bind(end);
    if (survivor) registers_.redo(*survivor);
    return survivor.has_value();
  }

  /// Moves the arguments to the first registers, all as if at once, and goes back to the start.
  void write_loop(const Args& arguments) {
    std::vector<Operand> sources;
    for (const Arg& argument : arguments) {
      Operand source{word_of('r', argument)};
      if (source.kind() == Kind::Register && function_.is_object[argument.temp()])
        source = Operand::of(Kind::Moved, source.index());
      sources.push_back(source);
    }
    const auto scratch = [this] { return registers_.spare_from(function_.inputs); };
    for (const auto& [to, from] : sequence_moves(sources, scratch))
      code_.emit(Opcode::Move, {{register_word(to)}, {from.word}});
    code_.emit(Opcode::Loop, {{entry_}});
  }

  const DraftFunction& function_;
  int self_;
  ProgramTables& tables_;
  RegisterFile registers_;
  /// For each temporary, the register that would save a move before a loop.
  std::vector<int> wishes_;
  Assembler code_;
  Assembler::Label entry_ = 0;
  std::vector<CodeLocation> locations_;
  std::vector<CodeNote> notes_;
  Location last_location_;
};

}  // namespace

FunctionInfo encode(const DraftFunction& function, int self, ProgramTables& tables) {
  return Encoder(function, self, tables).encode();
}

}  // namespace relay::compiler::bytecode
