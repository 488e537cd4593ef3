#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "compiler/tir/expr.h"

namespace relay::compiler::codegen {

/// Something whose value an expression needs: a symbol, the Accumulator or a loop nest's variable.
using InputId = uint64_t;
/// In rising order.
using Inputs = std::vector<InputId>;

inline InputId input_of(const Dim& symbol) { return symbol.atom()->id; }
inline constexpr InputId kAccumulatorInput = uint64_t{1} << 63;
constexpr InputId variable_input(int slot) { return kAccumulatorInput + 1 + slot; }

inline bool contains(const Inputs& inputs, InputId input) {
  return std::binary_search(inputs.begin(), inputs.end(), input);
}

/// Answers what expressions depend on, and remembers the answers.
class Dependencies {
 public:
  const Inputs& of(const Atom& atom);
  Inputs of(const Dim& dim);
  /// Leaves out the symbols that Reduce nodes in `expr` bind.
  const Inputs& of(const Expr& expr);

  bool uses(const Expr& expr, const Dim& symbol) { return contains(of(expr), input_of(symbol)); }

  /// How much an int64 expression grows when `symbol` grows by 1, if that does not depend on `symbol`.
  std::optional<Dim> stride(const Expr& offset, const Dim& symbol);
  std::optional<Dim> stride(const Dim& offset, const Dim& symbol);

 private:
  std::unordered_map<Fingerprint, Inputs, Fingerprint::Hash> atoms_;
  std::unordered_map<Fingerprint, Inputs, Fingerprint::Hash> exprs_;
};

/// Calls `enter` once for each distinct node that it reaches, and goes on to the operands if it returns true.
void walk_down(const Expr& expr, const std::function<bool(const Expr&)>& enter);

}  // namespace relay::compiler::codegen
