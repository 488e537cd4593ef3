#include "compiler/bytecode/sequence_moves.h"

#include <unordered_map>

namespace relay::compiler::bytecode {

std::vector<RegisterMove> sequence_moves(std::span<const Operand> sources,
                                         const std::function<int()>& scratch) {
  using Kind = Operand::Kind;
  const int count = static_cast<int>(sources.size());
  const auto register_of = [](Operand source) {
    return source.kind() == Kind::Constant ? -1 : static_cast<int>(source.index());
  };

  // A value that stays where it is counts as a reader for good, so the others copy it.
  std::unordered_map<int, int> readers;
  std::vector<bool> done(count);
  for (int to = 0; to < count; ++to) {
    ++readers[register_of(sources[to])];
    done[to] = register_of(sources[to]) == to;
  }

  std::vector<RegisterMove> moves;
  // Writing a register can free its source to be written in turn.
  const auto follow_chain = [&](int to, int saved, int saved_in) {
    while (to >= 0 && to < count && !done[to] && (readers[to] == 0 || to == saved)) {
      done[to] = true;
      const int from = register_of(sources[to]);
      const Kind kind = --readers[from] == 0 ? sources[to].kind() : Kind::Register;
      moves.push_back({to, from < 0 ? sources[to] : Operand::of(kind, from == saved ? saved_in : from)});
      to = from;
    }
  };
  for (int to = 0; to < count; ++to) follow_chain(to, -1, -1);

  // Only cycles are left, in which each register has one reader.
  for (int first = 0; first < count; ++first) {
    if (done[first]) continue;
    int reader = first;
    while (register_of(sources[reader]) != first) reader = register_of(sources[reader]);
    const int spare = scratch();
    moves.push_back({spare, sources[reader]});
    follow_chain(first, first, spare);
  }
  return moves;
}

}  // namespace relay::compiler::bytecode
