#include "compiler/llvm/map/row_interior.h"

#include "compiler/llvm/map/comparisons.h"

namespace relay::compiler::codegen {

namespace {

/// Sizes are taken to be this long when guessing how a comparison comes out far from both ends of a row.
constexpr int64_t kLongAxis = 1 << 20;

/// The least value of `gap` over the taps of the reductions around it, if that depends on the sizes alone.
std::optional<Dim> least_over_taps(KernelCode& code, const MapLoops& map, Dim gap) {
  std::vector<Dim> symbols;
  collect_symbols(gap, symbols);
  for (const Dim& tap : symbols) {
    if (code.is_known_on_entry(tap)) continue;
    const std::optional<Dim> stride = code.dependencies().stride(gap, tap);
    const bool is_tap = tap.atom()->extent && std::ranges::find(map.loops, tap) == map.loops.end();
    if (!is_tap || tap.extent() == Dim(INT64_MAX) || !stride || !stride->is_constant()) return std::nullopt;
    gap = substitute(gap, tap, *stride->constant() > 0 ? Dim(0) : tap.extent() - 1);
  }
  return code.is_known_on_entry(gap) ? std::optional(gap) : std::nullopt;
}

/// A guess, on which only speed depends.
bool holds_in_middle(KernelCode& code, const Comparison& comparison, const Dim& loop) {
  const Dim gap = substitute(comparison.gap, loop, floor_div(loop.extent(), 2));
  const Dim typical = substitute(gap, [&](const Dim& symbol) {
    return std::optional<Dim>(code.is_known_on_entry(symbol) ? kLongAxis : 0);
  });
  return typical.constant_term() > 0;
}

}  // namespace

std::optional<RowInterior> find_row_interior(KernelCode& code, const MapLoops& map, int lanes) {
  const Dim& loop = map.loops.back();
  bool has_windows = false;
  bool has_row_reductions = false;
  for_each_node(map.value, [&](const Expr& node) {
    if (node->kind != ExprKind::Reduce) return;
    (code.dependencies().uses(node, loop) ? has_windows : has_row_reductions) = true;
  });
  if (!has_windows) return std::nullopt;
  Dim begin = 0;
  Dim end = loop.extent();
  Outcomes outcomes;
  for (const Comparison& comparison : comparisons_along(code.dependencies(), map.value, loop, true)) {
    // The outcome is the usual one where stride * loop + margin is positive.
    const bool holds = holds_in_middle(code, comparison, loop);
    const int64_t stride = holds ? comparison.stride : -comparison.stride;
    const std::optional<Dim> margin =
        least_over_taps(code, map, substitute(holds ? comparison.gap : 1 - comparison.gap, loop, 0));
    if (!margin) continue;
    outcomes[comparison.atom->fingerprint] = holds;
    if (stride > 0) {
      begin = max(begin, ceil_div(1 - *margin, stride));
    } else {
      end = min(end, ceil_div(*margin, -stride));
    }
  }
  if (outcomes.empty() || provably(end < (ceil_div(begin, lanes) + 1) * lanes)) return std::nullopt;
  // Windows that skip rows wait for memory, which is quicker along a row.
  const auto moves_by_one = [](const Comparison& comparison) { return std::abs(comparison.stride) == 1; };
  const bool suits_bands = !has_row_reductions && map.loops.size() > 1 &&
                           std::ranges::any_of(comparisons_along(code.dependencies(), map.value,
                                                                 map.loops[map.loops.size() - 2], true),
                                               moves_by_one);
  return RowInterior{begin, end, with_outcomes(code.dependencies(), map.value, loop, outcomes), suits_bands};
}

}  // namespace relay::compiler::codegen
