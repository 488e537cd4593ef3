#include "compiler/llvm/map/row_pieces.h"

#include "compiler/llvm/map/comparisons.h"

namespace relay::compiler::codegen {

namespace {

/// Each piece repeats what the guards do not select, so their number is bounded.
constexpr size_t kMaxRowPieces = 64;

/// The first value of `loop` at which a comparison changes, if that is the same in every row.
std::optional<Dim> turning_point(KernelCode& code, const Comparison& comparison, const Dim& loop) {
  if (comparison.stride != 1 && comparison.stride != -1) return std::nullopt;
  const Dim first_gap = substitute(comparison.gap, loop, 0);
  if (!code.is_known_on_entry(first_gap)) return std::nullopt;
  return comparison.stride == 1 ? 1 - first_gap : first_gap;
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

}  // namespace

std::vector<RowPiece> cut_row_at_guards(KernelCode& code, const MapLoops& map) {
  const Dim& inner = map.loops.back();
  std::vector<Dim> cuts{0, inner.extent()};
  std::vector<std::pair<Comparison, Dim>> turns;
  for (const Comparison& comparison : comparisons_along(code.dependencies(), map.value, inner, false)) {
    if (const std::optional<Dim> point = turning_point(code, comparison, inner)) {
      insert_cut(cuts, *point);
      turns.emplace_back(comparison, *point);
    }
  }
  const size_t count = cuts.size() - 1;
  if (count == 1 || count > kMaxRowPieces ||
      estimate(inner.extent()) < int64_t(count) * code.target().lanes / 2)
    return {};

  std::vector<RowPiece> pieces;
  for (size_t piece = 0; piece < count; ++piece) {
    Outcomes outcomes;
    for (const auto& [comparison, point] : turns) {
      const auto cut = std::find(cuts.begin(), cuts.end(), point);
      if (cut != cuts.end())
        outcomes[comparison.atom->fingerprint] = (cuts.begin() + piece >= cut) == (comparison.stride == 1);
    }
    const Dim loop = Dim::index(cuts[piece + 1] - cuts[piece]);
    const Dim place = cuts[piece] + loop;
    const Expr value = with_outcomes(code.dependencies(), map.value, inner, outcomes);
    pieces.push_back({loop, substitute(map.offset(), inner, place), replace_symbol(value, inner, place)});
  }
  return pieces;
}

}  // namespace relay::compiler::codegen
