#include "compiler/llvm/map/plan.h"

#include "compiler/llvm/map/transposed_store.h"

namespace relay::compiler::codegen {

namespace {

/// For each vector that goes through a transpose.
constexpr double kTransposeCycles = 4;
constexpr double kLoopCycles = 2;
/// Outer loops with this many turns between them give any pool enough to share.
constexpr int64_t kEnoughTurns = 256;
/// A shorter vector loop is not cut up between threads.
constexpr int64_t kLongRow = 4096;

double typical_extent(const Dim& loop) {
  return static_cast<double>(std::max<int64_t>(estimate(loop.extent()), 1));
}

class Planner {
 public:
  Planner(KernelCode& code, const MapLoops& map)
      : dependencies_(code.dependencies()), costs_(code), map_(map), lanes_(code.target().lanes) {
    Inputs outside;
    for (const Dim& symbol : code.kernel().sizes) outside.push_back(input_of(symbol));
    for (const Dim& loop : map.loops) outside.push_back(input_of(loop));
    std::sort(outside.begin(), outside.end());
    for_each_node(map.value, [&](const Expr& node) {
      const Inputs& inputs = dependencies_.of(node);
      if (!std::includes(outside.begin(), outside.end(), inputs.begin(), inputs.end())) return;
      nodes_.push_back(node);
      if (node->kind == ExprKind::Reduce) reductions_.push_back(node);
    });
  }

  MapPlan plan() const {
    const std::vector<Dim> order = loop_order();
    MapPlan best = timed({.order = order});
    if (order.empty()) return best;
    // Scalar loops around vectorised reductions share out more finely, and compile faster.
    const double scalar_advantage = reductions_.empty() ? 1 : 1.1;
    const auto consider = [&](MapPlan plan) {
      plan = timed(std::move(plan));
      if (plan.cycles * (best.vector_level ? 1 : scalar_advantage) < best.cycles) best = std::move(plan);
    };

    const Dim& inner = map_.loops.back();
    consider({.order = order, .vector_level = std::find(order.begin(), order.end(), inner) - order.begin()});
    for (size_t level = order.size() - 1; order.back() == inner && level-- > 0;) {
      std::vector<Dim> moved = order;
      std::rotate(moved.begin() + level, moved.begin() + level + 1, moved.end() - 1);
      consider({.order = moved, .vector_level = order.size() - 2, .transposes = true});
    }
    if (best.vector_level) best.lanes = choose_lanes(best);
    best.parallel_levels = count_parallel_levels(best);
    return best;
  }

 private:
  /// The turns of the reductions that do not depend on `loop`.
  double reduction_work_without(const Dim& loop) const {
    double work = 0;
    for (const Expr& reduce : reductions_) {
      const auto is_used = [&](const Dim& other) { return dependencies_.uses(reduce, other); };
      // One that depends on no loop is computed before them all, whatever their order.
      if (is_used(loop) || std::none_of(map_.loops.begin(), map_.loops.end(), is_used)) continue;
      work += costs_.of_node(reduce, {});
    }
    return work;
  }

  std::vector<Dim> loop_order() const {
    std::vector<Dim> order = map_.loops;
    std::stable_sort(order.begin(), order.end(), [&](const Dim& a, const Dim& b) {
      return reduction_work_without(a) < reduction_work_without(b);
    });
    return order;
  }

  MapPlan timed(MapPlan plan) const {
    VectorAxis axis;
    if (plan.vector_level) {
      const Dim& loop = plan.order[*plan.vector_level];
      axis = VectorAxis(loop, loop.extent(), lanes_);
    }
    // How often the code inside each number of loops runs.
    std::vector<double> runs{1};
    for (const Dim& loop : plan.order) {
      runs.push_back(runs.back() * typical_extent(loop) / (loop == axis.symbol ? axis.filled : 1));
    }
    plan.cycles = runs.back() * (plan.transposes ? kTransposeCycles : 1);
    if (!plan.order.empty()) plan.cycles += runs[plan.order.size() - 1] * kLoopCycles;
    if (plan.transposes && !interleaves(plan)) {
      // What is left of a row after its whole squares is copied one element at a time.
      const int64_t rest = estimate(plan.order.back().extent()) % lanes_;
      plan.cycles += runs[plan.order.size() - 1] * axis.filled * static_cast<double>(rest);
      if (axis.filled < lanes_) plan.cycles += runs.back() * (lanes_ - axis.filled);
    }
    for (const Expr& node : nodes_) {
      size_t depth = plan.order.size();
      while (depth > 0 && !dependencies_.uses(node, plan.order[depth - 1])) --depth;
      plan.cycles += runs[depth] * costs_.of_node(node, axis);
    }
    return plan;
  }

  bool interleaves(const MapPlan& plan) const {
    return can_interleave(map_.offset(), plan.order[*plan.vector_level], plan.order.back());
  }

  int widest_element() const {
    int widest = size_of(map_.value.dtype());
    for (const Expr& node : nodes_) {
      if (node->kind != ExprKind::Index) widest = std::max(widest, size_of(node.dtype()));
      if (is_float(node.dtype()) && node->kind != ExprKind::Load) widest = std::max(widest, 4);
    }
    return widest;
  }

  /// Whether a load is contiguous along `loop`, from a place that data gives.
  bool reads_picked_rows(const Dim& loop) const {
    bool found = false;
    for_each_node(map_.value, [&](const Expr& node) {
      found = found || (node->kind == ExprKind::Load && !node->operands[0].as_dim() &&
                        dependencies_.stride(node->operands[0], loop) == Dim(1));
    });
    return found;
  }

  /// More lanes than a register has stand for unrolling.
  int choose_lanes(const MapPlan& plan) const {
    const Dim& loop = plan.order[*plan.vector_level];
    const int64_t length = estimate(loop.extent());
    const auto fit = [&](int wanted) {
      while (wanted > lanes_ && wanted > length) wanted /= 2;
      return std::max(wanted, lanes_);
    };
    if (plan.transposes) {
      // An address that comes from data takes many scalar steps, which more lanes share.
      const int whole = fit(4 * lanes_);
      if (!interleaves(plan) && floor_mod(loop.extent(), whole) == Dim(0) && reads_picked_rows(loop))
        return whole;
      return interleaves(plan) ? lanes_ : fit(kCacheLineBytes / std::max(size_of(map_.value.dtype()), 2));
    }
    const VectorAxis axis(loop, loop.extent(), lanes_);
    const bool reduces_side_by_side =
        std::any_of(reductions_.begin(), reductions_.end(), [&](const Expr& reduce) {
          return dependencies_.uses(reduce, loop) && !costs_.plan_reduce(reduce, axis).own_axis;
        });
    bool is_contiguous = true;
    walk_down(map_.value, [&](const Expr& node) {
      if (node->kind == ExprKind::Load && costs_.of_node(node, axis) > 1) is_contiguous = false;
      // LLVM handles a mask that is wider than a register badly.
      if (node->kind == ExprKind::Guard && reduces_side_by_side &&
          dependencies_.uses(node->operands[0], loop))
        is_contiguous = false;
      return is_contiguous;
    });
    if (!is_contiguous) return lanes_;
    if (reduces_side_by_side) return fit(widest_element() <= 4 ? 4 * lanes_ : 2 * lanes_);

    const int wanted = std::min(lanes_ * 8 / widest_element(), 4 * lanes_);
    const bool is_small = nodes_.size() <= 48;
    if (is_small && floor_mod(loop.extent(), wanted) == Dim(0)) return wanted;
    // A long chain of steps, as in exp, needs a second vector to fill its waits.
    const bool has_long_chain = std::any_of(nodes_.begin(), nodes_.end(), [&](const Expr& node) {
      return is_unary(node->kind) && effort_of(node->kind) == Effort::Polynomial &&
             dependencies_.uses(node, loop);
    });
    return is_small && has_long_chain && widest_element() <= 4 ? fit(2 * lanes_) : lanes_;
  }

  size_t count_parallel_levels(const MapPlan& plan) const {
    const size_t most = plan.order.size() - (plan.transposes ? 1 : 0);
    double certain_turns = 1;
    size_t levels = 0;
    for (; levels < most && certain_turns < kEnoughTurns; ++levels) {
      const Dim& loop = plan.order[levels];
      const Interval length = loop.extent().bounds();
      const bool is_short_row =
          levels + 1 == plan.order.size() && length.high < kLongRow && reductions_.empty();
      if (levels > 0 && (is_short_row || reduction_work_without(loop) > 0)) break;
      certain_turns *=
          std::max(static_cast<double>(length.low) / (levels == plan.vector_level ? plan.lanes : 1), 1.0);
    }
    return levels;
  }

  Dependencies& dependencies_;
  Costs costs_;
  const MapLoops& map_;
  int lanes_;
  /// Those that no Reduce repeats, and the Reduce nodes among them.
  std::vector<Expr> nodes_;
  std::vector<Expr> reductions_;
};

}  // namespace

MapPlan plan_map(KernelCode& code, const MapLoops& map) { return Planner(code, map).plan(); }

}  // namespace relay::compiler::codegen
