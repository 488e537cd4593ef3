#include "compiler/llvm/map/row_pieces.h"

namespace relay::compiler::codegen {

namespace {

/// Each piece repeats what the guards do not select, so their number is bounded.
constexpr size_t kMaxRowPieces = 64;

/// The first value of `loop` at which a comparison changes, if that is the same in every row.
std::optional<Dim> turning_point(KernelCode& code, const Atom& atom, const Dim& loop) {
  if (atom.kind != AtomKind::Less) return std::nullopt;
  const Dim gap = atom.operands[1] - atom.operands[0];
  const std::optional<Dim> stride = code.dependencies().stride(gap, loop);
  if (stride != Dim(1) && stride != Dim(-1)) return std::nullopt;
  const Dim first_gap = substitute(gap, loop, 0);
  if (!code.is_known_on_entry(first_gap)) return std::nullopt;
  return stride == Dim(1) ? 1 - first_gap : first_gap;
}

/// Adds `cut` to the rising list, if its place between two neighbours can be proved.
void insert_cut(std::vector<Dim>& cuts, const Dim& cut) {
  if (cuts.size() > kMaxRowPieces + 1 || std::find(cuts.begin(), cuts.end(), cut) != cuts.end()) return;
  for (size_t next = 1; next < cuts.size(); ++next) {
    if (provably(cuts[next - 1] <= cut) && provably(cut <= cuts[next])) {
      cuts.insert(cuts.begin() + next, cut);
      return;
    }
  }
}

/// Adds the turning points of the comparisons in `dim`, and in the conditions that it selects by.
void add_cuts(KernelCode& code, const Dim& dim, const Dim& loop, std::vector<Dim>& cuts) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind == AtomKind::Select) add_cuts(code, atom->operands[0], loop, cuts);
      if (const std::optional<Dim> cut = turning_point(code, *atom, loop)) insert_cut(cuts, *cut);
    }
  }
}

/// `dim` within one piece, where each comparison that turns at a cut has one value.
Dim settle(KernelCode& code, const Dim& dim, const Dim& loop, const std::vector<Dim>& cuts, size_t piece) {
  const auto settle_atom = [&](const AtomRef& atom) -> Dim {
    const std::vector<Dim>& operands = atom->operands;
    if (atom->kind == AtomKind::Select) {
      return select(settle(code, operands[0], loop, cuts, piece), operands[1], operands[2]);
    }
    const std::optional<Dim> point = turning_point(code, *atom, loop);
    const auto cut = point ? std::find(cuts.begin(), cuts.end(), *point) : cuts.end();
    if (cut == cuts.end()) return Dim::from_atom(atom);
    const bool turns_true = code.dependencies().stride(operands[1] - operands[0], loop) == Dim(1);
    return (cuts.begin() + piece >= cut) == turns_true ? 1 : 0;
  };
  Dim sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = product * settle_atom(atom);
    sum = sum + product;
  }
  return sum;
}

}  // namespace

std::vector<RowPiece> cut_row_at_guards(KernelCode& code, const MapLoops& map) {
  const Dim& inner = map.loops.back();
  std::vector<Dim> cuts{0, inner.extent()};
  walk_down(map.value, [&](const Expr& node) {
    if (node->kind == ExprKind::Index) add_cuts(code, node->dim, inner, cuts);
    return node->kind != ExprKind::Reduce;
  });
  const size_t count = cuts.size() - 1;
  if (count == 1 || count > kMaxRowPieces ||
      estimate(inner.extent()) < int64_t(count) * code.target().lanes / 2)
    return {};

  std::vector<RowPiece> pieces;
  for (size_t piece = 0; piece < count; ++piece) {
    const Dim loop = Dim::index(cuts[piece + 1] - cuts[piece]);
    const Dim place = cuts[piece] + loop;
    const Expr value = transform(map.value, [&](const Expr& node) {
      if (node->kind != ExprKind::Index || !code.dependencies().uses(node, inner)) return node;
      const Dim settled = settle(code, node->dim, inner, cuts, piece);
      return node.dtype() == DType::Bool ? Expr::boolean(settled) : Expr(settled);
    });
    pieces.push_back({loop, substitute(map.offset(), inner, place), replace_symbol(value, inner, place)});
  }
  return pieces;
}

}  // namespace relay::compiler::codegen
