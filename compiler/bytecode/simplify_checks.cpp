#include "compiler/bytecode/simplify_checks.h"

#include "compiler/bytecode/scoped_map.h"

namespace relay::compiler::bytecode {
namespace {

class CheckSimplifier {
 public:
  void simplify(Body& body) {
    const decltype(equals_)::Scope scope(equals_);
    Body kept;
    for (Instruction& instruction : body) {
      for (Arm& arm : instruction.arms) simplify(arm.body);
      const bool compares_sizes = instruction.opcode == Opcode::CheckEqual &&
                                  instruction.fields[0][0].kind == Arg::Kind::Size &&
                                  instruction.fields[1][0].kind == Arg::Kind::Size;
      if (compares_sizes && !is_needed(instruction.fields[0][0].size, instruction.fields[1][0].size))
        continue;
      kept.push_back(std::move(instruction));
    }
    body = std::move(kept);
  }

 private:
  bool is_needed(Dim& left, Dim& right) {
    const Dim difference = left - right;
    const Dim open = substitute(difference, [&](const Dim& symbol) {
      const Dim* equal = equals_.find(symbol);
      return equal != nullptr ? std::optional(*equal) : std::nullopt;
    });
    if (open == 0) return false;
    if (const auto pair = two_symbols_of(open)) equals_.add(pair->second, pair->first);
    if (const auto pair = two_symbols_of(difference)) std::tie(left, right) = *pair;
    return true;
  }

  /// The older symbol and the newer one, if this is one minus the other.
  static std::optional<std::pair<Dim, Dim>> two_symbols_of(const Dim& difference) {
    if (difference.symbols().size() != 2) return std::nullopt;
    const Dim older = Dim::from_atom(difference.symbols()[0]);
    const Dim newer = Dim::from_atom(difference.symbols()[1]);
    if (difference != older - newer && difference != newer - older) return std::nullopt;
    return std::pair(older, newer);
  }

  /// For a symbol, an older one that it has been checked to equal.
  ScopedMap<Dim, Dim, Dim::Hash> equals_;
};

}  // namespace

void simplify_checks(DraftFunction& function) { CheckSimplifier().simplify(function.code.body); }

}  // namespace relay::compiler::bytecode
