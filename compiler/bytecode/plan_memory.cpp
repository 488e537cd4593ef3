#include "compiler/bytecode/plan_memory.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/bytecode/arena_layout.h"

namespace relay::compiler::bytecode {
namespace {

bool ends_region(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Allocate) return false;
  bool needs_arena = false;
  for_each_nested(instruction, [&](const Instruction& inner) {
    needs_arena |= inner.opcode == Opcode::Call || inner.opcode == Opcode::CallClosure ||
                   inner.opcode == Opcode::Allocate;
  });
  return needs_arena;
}

/// Nothing if it is a constant that overflows; the allocation then reports that when it runs.
std::optional<Dim> bytes_of(const Instruction& allocation) {
  int64_t fixed = size_of(static_cast<DType>(allocation.fields[1][0].number));
  Dim open = 1;
  for (const Arg& dim : allocation.fields[2]) {
    if (!dim.size.is_constant()) {
      open = open * dim.size;
    } else if (__builtin_mul_overflow(fixed, dim.size.constant_term(), &fixed) || fixed < 0 ||
               fixed > kMaxFixedArenaBytes) {
      return std::nullopt;
    }
  }
  return open * fixed;
}

class Planner {
 public:
  explicit Planner(DraftFunction& function) : function_(function), uses_(function.count_uses()) {}

  void plan(Body& body) {
    Body planned;
    auto start = body.begin();
    while (start != body.end()) {
      const auto end = std::find_if(start, body.end(), ends_region);
      plan_region({start, end}, planned);
      if (end == body.end()) break;
      for (Arm& arm : end->arms) plan(arm.body);
      planned.push_back(std::move(*end));
      start = end + 1;
    }
    body = std::move(planned);
  }

 private:
  static Temp allocated_by(const Instruction& instruction) {
    return instruction.opcode == Opcode::Allocate ? instruction.fields[0][0].temp() : kNoTemp;
  }

  /// The lifetimes of the tensors that do not escape the region, in order of their start.
  std::vector<Lifetime> find_lifetimes(std::span<const Instruction> region) const {
    struct Seen {
      int uses = 0;
      int last = 0;
    };
    std::unordered_map<Temp, Seen> seen;
    for (int position = 0; position < std::ssize(region); ++position) {
      for_each_nested(region[position], [&](const Instruction& instruction) {
        for_each_arg(instruction, [&](char letter, const Arg& arg) {
          if (letter == 'b' && arg.temp() != kNoTemp)
            seen[arg.temp()] = {seen[arg.temp()].uses + 1, position};
        });
      });
    }

    std::vector<Lifetime> lifetimes;
    std::unordered_map<Dim, int, Dim::Hash> symbol_stages;
    int stage = 0;
    for (int position = 0; position < std::ssize(region); ++position) {
      const Instruction& instruction = region[position];
      if (instruction.defines) {
        if (!lifetimes.empty()) stage = lifetimes.back().stage + 1;
        symbol_stages.emplace(*instruction.defines, stage);
      }
      const Temp temp = allocated_by(instruction);
      if (temp == kNoTemp || seen[temp].uses != uses_[temp]) continue;
      const std::optional<Dim> bytes = bytes_of(instruction);
      if (!bytes) continue;
      std::vector<Dim> symbols;
      collect_symbols(*bytes, symbols);
      int known_from = 0;
      for (const Dim& symbol : symbols) known_from = std::max(known_from, symbol_stages[symbol]);
      lifetimes.push_back({*bytes, position, seen[temp].last, stage, known_from});
    }
    return lifetimes;
  }

  void plan_region(std::span<Instruction> region, Body& planned) {
    const std::vector<Lifetime> lifetimes = find_lifetimes(region);
    const ArenaLayout layout = lay_out_arena(lifetimes);

    // Each stage's slots are added at once, where its first tensor would have been allocated.
    std::vector<Temp> slot_offsets;
    std::map<int, Instruction> extensions;
    for (const ArenaLayout::Slot& slot : layout.slots) {
      slot_offsets.push_back(function_.add_temp(false));
      Instruction& extension =
          extensions.try_emplace(slot.stage, Instruction{Opcode::ArenaExtend, {{}, {}}}).first->second;
      extension.fields[0].push_back(Arg::temp(slot_offsets.back()));
      extension.fields[1].push_back(Arg::of(slot.bytes));
    }

    std::unordered_map<Temp, Arg> homes;
    size_t next = 0;
    for (int position = 0; position < std::ssize(region); ++position) {
      Instruction& instruction = region[position];
      if (next < lifetimes.size() && lifetimes[next].start == position) {
        const Location& location = instruction.location;
        if (next == 0)
          planned.push_back(
              {Opcode::Arena, {{Arg::word(layout.fixed_bytes / Operand::kArenaUnit)}}, location});
        if (auto extension = extensions.extract(lifetimes[next].stage)) {
          planned.emplace_back(std::move(extension.mapped())).location = location;
        }
        const ArenaLayout::Home& home = layout.homes[next++];
        homes[allocated_by(instruction)] = home.slot ? Arg{Arg::Kind::ArenaAt, slot_offsets[*home.slot]}
                                                     : Arg{Arg::Kind::Arena, home.offset};
        homes[allocated_by(instruction)].tenant = allocated_by(instruction);
        continue;
      }
      for_each_nested(instruction, [&](Instruction& inner) {
        for_each_arg(inner, [&](char /*letter*/, Arg& arg) {
          if (const auto home = homes.find(arg.temp()); home != homes.end()) arg = home->second;
        });
      });
      planned.push_back(std::move(instruction));
    }
  }

  DraftFunction& function_;
  std::vector<int> uses_;
};

}  // namespace

void plan_memory(DraftFunction& function) { Planner(function).plan(function.code.body); }

}  // namespace relay::compiler::bytecode
