#include "compiler/llvm/map/map_loops.h"

#include <unordered_set>

namespace relay::compiler::codegen {

namespace {

/// The distinct divisions and remainders in the addresses and conditions of `expr`.
std::vector<const Atom*> divisions_in(const Expr& expr) {
  std::vector<const Atom*> divisions;
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen;
  const std::function<void(const Dim&)> search = [&](const Dim& dim) {
    for (const Term& term : dim.terms()) {
      for (const AtomRef& atom : term.factors) {
        if (atom->kind == AtomKind::Symbol || !seen.insert(atom->fingerprint).second) continue;
        if (atom->kind == AtomKind::FloorDiv || atom->kind == AtomKind::FloorMod)
          divisions.push_back(atom.get());
        for (const Dim& operand : atom->operands) search(operand);
      }
    }
  };
  for_each_node(expr, [&](const Expr& node) {
    if (node->kind == ExprKind::Index) search(node->dim);
  });
  return divisions;
}

class Simplifier {
 public:
  explicit Simplifier(KernelCode& code) : code_(code), dependencies_(code.dependencies()) {}

  MapLoops simplify(const MapKernel& kernel) {
    MapLoops map{{}, transform(kernel.value, [&](const Expr& node) { return flatten_load(node); })};
    for (const Dim& loop : kernel.loops) {
      if (!loop.is_symbol()) continue;
      if (loop.extent() == Dim(1)) {
        map.value = replace_symbol(map.value, loop, 0);
      } else {
        map.loops.push_back(loop);
      }
    }
    while (split_one_loop(map)) {
    }
    merge_loops(map);
    map.value = transform(map.value, [&](const Expr& node) { return merge_reductions(node); });
    return map;
  }

 private:
  Expr flatten_load(const Expr& node) const {
    if (node->kind != ExprKind::Load || node->operands.size() == 1) return node;
    return Expr::load(node.dtype(), node->slot, {element_offset(code_.kernel(), node->slot, node->operands)});
  }

  size_t count_divisions(const Expr& value, std::span<const Dim> loops) const {
    const std::vector<const Atom*> divisions = divisions_in(value);
    return std::count_if(divisions.begin(), divisions.end(), [&](const Atom* atom) {
      return std::any_of(loops.begin(), loops.end(),
                         [&](const Dim& loop) { return contains(dependencies_.of(*atom), input_of(loop)); });
    });
  }

  /// A fused reshape divides its index. Looping over the quotient and the remainder makes it affine again.
  bool split_one_loop(MapLoops& map) const {
    const size_t before = count_divisions(map.value, map.loops);
    for (const Atom* division : divisions_in(map.value)) {
      for (size_t axis = 0; axis < map.loops.size(); ++axis) {
        const Dim loop = map.loops[axis];
        const std::optional<Dim> stride = dependencies_.stride(division->operands[0], loop);
        if (!stride || *stride == Dim(0)) continue;
        const Dim period = floor_div(division->operands[1], *stride);
        if (!code_.is_known_on_entry(period) || period.bounds().low < 0 || period.bounds().high <= 1)
          continue;
        const Dim periods = floor_div(loop.extent(), period);
        if (periods == Dim(1) || periods * period != loop.extent()) continue;

        const Dim outer = Dim::index(periods);
        const Dim inner = Dim::index(period);
        MapLoops split{map.loops, replace_symbol(map.value, loop, outer * period + inner)};
        split.loops[axis] = inner;
        split.loops.insert(split.loops.begin() + axis, outer);
        if (count_divisions(split.value, split.loops) >= before) continue;
        map = std::move(split);
        return true;
      }
    }
    return false;
  }

  /// Whether `value` depends on the two only through outer * extent + inner.
  bool treats_as_one(const Expr& value, const Dim& outer, const Dim& inner, const Dim& extent) const {
    bool as_one = true;
    walk_down(value, [&](const Expr& node) {
      if (node->kind != ExprKind::Index) return as_one;
      const std::optional<Dim> outer_stride = dependencies_.stride(node->dim, outer);
      const std::optional<Dim> inner_stride = dependencies_.stride(node->dim, inner);
      as_one = as_one && outer_stride && inner_stride && *outer_stride == *inner_stride * extent &&
               !depends_on(*inner_stride, outer);
      return false;
    });
    return as_one;
  }

  static Expr join(const Expr& value, const Dim& outer, const Dim& inner, const Dim& joined) {
    return replace_symbol(replace_symbol(value, outer, 0), inner, joined);
  }

  void merge_loops(MapLoops& map) const {
    for (size_t axis = map.loops.size(); axis-- > 1;) {
      const Dim outer = map.loops[axis - 1];
      const Dim inner = map.loops[axis];
      if (!treats_as_one(map.value, outer, inner, inner.extent())) continue;
      map.loops[axis - 1] = Dim::index(outer.extent() * inner.extent());
      map.loops.erase(map.loops.begin() + axis);
      map.value = join(map.value, outer, inner, map.loops[axis - 1]);
    }
  }

  Expr merge_reductions(const Expr& node) const {
    if (node->kind != ExprKind::Reduce) return node;
    const std::vector<Expr> chain = reduce_chain(node);
    if (chain.size() < 2) return node;
    const Dim* outer_extent = node->operands[0].as_dim();
    const Dim* inner_extent = chain[1]->operands[0].as_dim();
    const Expr& body = chain[1]->operands[1];
    if (!outer_extent || !inner_extent || outer_extent->bounds().low < 0 || inner_extent->bounds().low < 0 ||
        depends_on(*inner_extent, node->dim) ||
        !treats_as_one(body, node->dim, chain[1]->dim, *inner_extent)) {
      return node;
    }
    return reduce(node->reduction, *outer_extent * *inner_extent,
                  [&](const Expr& index) { return join(body, node->dim, chain[1]->dim, *index.as_dim()); });
  }

  KernelCode& code_;
  Dependencies& dependencies_;
};

}  // namespace

Dim MapLoops::offset() const {
  Dim offset;
  for (const Dim& loop : loops) offset = offset * loop.extent() + loop;
  return offset;
}

MapLoops simplify_loops(KernelCode& code, const MapKernel& map) { return Simplifier(code).simplify(map); }

Expr replace_symbol(const Expr& expr, const Dim& symbol, const Dim& replacement) {
  return substitute(
      expr, [&](const Dim& found) { return found == symbol ? std::optional(replacement) : std::nullopt; });
}

}  // namespace relay::compiler::codegen
