#include "compiler/llvm/expr/reduce.h"

#include "compiler/llvm/expr/arithmetic.h"
#include "compiler/llvm/expr/costs.h"

namespace relay::compiler::codegen {

namespace {

/// A loop this short is unrolled if its body is small. Pooling windows are the common case.
constexpr int64_t kMaxUnrolledTurns = 3;
constexpr size_t kSmallBodyNodes = 12;

/// Whether a Reduce has two turns. The loop around it may be unrolled too, which wider windows do not repay.
bool is_pair(const Expr& loop) { return identical(loop->operands[0], Dim(2)); }

size_t count_repeated_nodes(Dependencies& dependencies, const Expr& loop) {
  size_t count = 0;
  walk_down(loop->operands[1], [&](const Expr& node) {
    const bool repeats = dependencies.uses(node, loop->dim);
    count += !repeats ? 0 : node->kind == ExprKind::Reduce && !is_pair(node) ? kSmallBodyNodes : 1;
    return repeats;
  });
  return count;
}

Value fold(Reduction reduction, Value vector) {
  while (vector.lanes() > 1) {
    const int half = vector.lanes() / 2;
    const Value low = slice(vector, 0, half);
    vector = combine(reduction, low, slice(vector, half, half));
  }
  return vector;
}

/// The loops of one chain of Reduce nodes.
class ChainEmitter {
 public:
  ChainEmitter(Scope& scope, const Expr& reduce, std::optional<size_t> own_axis)
      : scope_(scope),
        chain_(reduce_chain(reduce)),
        reduction_(reduce->reduction),
        identity_(scope.emit(identity_of(reduction_, widened(reduce.dtype())))),
        own_axis_(own_axis) {}

  Value emit() {
    if (!own_axis_) {
      const Variable total(splat(identity_, scope_.varies(chain_[0]) ? scope_.lanes() : 1));
      emit_loop(scope_, 0, total, scope_.mask());
      return total.get();
    }
    const int lanes = scope_.code().target().lanes;
    narrow_ = Variable(splat(identity_, lanes));
    wide_ = Variable(splat(identity_, lanes * accumulator_count(lanes)));
    emit_loop(scope_, 0, {}, {});
    Value total = narrow_.get();
    const Value wide = wide_.get();
    for (int first = 0; used_wide_ && first < wide.lanes(); first += lanes) {
      total = combine(reduction_, total, slice(wide, first, lanes));
    }
    return fold(reduction_, total);
  }

 private:
  bool is_small(const Expr& loop) const {
    return count_repeated_nodes(scope_.code().dependencies(), loop) <= kSmallBodyNodes;
  }

  /// Independent accumulators hide the latency of each step.
  int accumulator_count(int lanes) const {
    const Expr& loop = chain_[*own_axis_];
    const int wanted = is_small(loop) && size_of(identity_.dtype()) <= 4 ? 4 : 2;
    return estimate_extent(loop) >= int64_t{2} * lanes * wanted || !loop->operands[0].is_constant() ? wanted
                                                                                                    : 1;
  }

  /// Adds the loops from `place` on into `total`. Lanes outside `harmless_mask` need not be kept from it.
  void emit_loop(Scope& scope, size_t place, const Variable& total, Value harmless_mask) {
    if (place == chain_.size()) {
      const Value next = cast(identity_.dtype(), scope.emit(chain_.back()->operands[1]));
      const Value old = total.get();
      const bool masked =
          old.lanes() > 1 && scope.mask().defined() && scope.mask().raw() != harmless_mask.raw();
      total.set(combine(reduction_, old, masked ? select(scope.mask(), next, identity_) : next));
      return;
    }

    const Expr& node = chain_[place];
    const Value extent = cast(DType::Int64, scope.emit(node->operands[0]));
    const Value turns =
        extent.lanes() == 1
            ? extent
            : fold(Reduction::Max, scope.mask().defined() ? select(scope.mask(), extent, 0) : extent);
    when(turns > 0, [&] {
      Scope outside(scope);
      if (extent.lanes() > 1) outside.restrict_lanes(extent > 0);
      if (const Dim* dim = node->operands[0].as_dim()) outside.assume_positive(*dim);
      outside.hoist(node->operands[1]);
      if (place == own_axis_) return emit_vector_loop(outside, place, turns);

      const auto turn = [&](Value index) {
        Scope inside(outside);
        inside.bind(node->dim, index);
        if (extent.lanes() > 1) inside.restrict_lanes(index < extent);
        emit_loop(inside, place + 1, total, harmless_mask);
      };
      const int64_t count = turns.constant().value_or(kMaxUnrolledTurns + 1);
      const bool holds_loop =
          place + 1 < chain_.size() && (place + 2 < chain_.size() || own_axis_ || !is_pair(chain_.back()));
      if (count > kMaxUnrolledTurns || holds_loop || !is_small(node)) return loop(turns, turn);
      for (int64_t index = 0; index < count; ++index) turn(index);
    });
  }

  void emit_vector_loop(Scope& scope, size_t place, Value extent) {
    const auto turn = [&](const Variable& total, int lanes, Value first, Value mask) {
      Scope inside(scope);
      inside.bind_lanes(chain_[place]->dim, first, lanes, mask);
      emit_loop(inside, place + 1, total, {});
    };
    const int lanes = narrow_.get().lanes();
    const int wide_lanes = wide_.get().lanes();
    const Value wide_end = extent / wide_lanes * wide_lanes;
    loop(0, wide_end, wide_lanes, [&](Value first) {
      used_wide_ = true;
      turn(wide_, wide_lanes, first, {});
    });
    loop(wide_end, extent, lanes, [&](Value first) {
      const bool whole = (extent % lanes).constant() == 0;
      turn(narrow_, lanes, first, whole ? Value() : first_lanes(extent - first, lanes));
    });
  }

  Scope& scope_;
  std::vector<Expr> chain_;
  Reduction reduction_;
  Value identity_;
  std::optional<size_t> own_axis_;
  Variable narrow_;
  Variable wide_;
  bool used_wide_ = false;
};

}  // namespace

Value combine(Reduction reduction, Value total, Value next) {
  const bool bools = total.dtype() == DType::Bool;
  switch (reduction) {
    case Reduction::Sum: return bools ? total | next : total + next;
    case Reduction::Product: return bools ? total & next : total * next;
    case Reduction::Min: return apply_binary(ExprKind::Min, next, total);
    default: return apply_binary(ExprKind::Max, next, total);
  }
}

Value emit_reduce(Scope& scope, const Expr& reduce) {
  const Costs costs(scope.code());
  const auto emit_in = [&](Scope& where, std::optional<size_t> own_axis) {
    return cast(reduce.dtype(), ChainEmitter(where, reduce, own_axis).emit());
  };
  if (!scope.varies(reduce)) return emit_in(scope, costs.plan_reduce(reduce, {}).own_axis);
  if (!scope.varies_by_symbol_alone(reduce)) return emit_in(scope, std::nullopt);

  const Dim& symbol = scope.lane_symbol();
  const VectorAxis axis(symbol, symbol.atom()->extent.value_or(scope.lanes()), scope.code().target().lanes);
  const std::optional<size_t> own_axis = costs.plan_reduce(reduce, axis).own_axis;
  if (!own_axis) return emit_in(scope, std::nullopt);

  const Variable result(Value::zero(reduce.dtype(), scope.lanes()));
  loop(scope.lanes(), [&](Value lane) {
    when(scope.mask().defined() ? extract(scope.mask(), lane) : Value(true), [&] {
      Scope one(scope);
      one.bind(symbol, scope.first_lane() + lane);
      const Value value = emit_in(one, own_axis);
      result.set(insert(result.get(), lane, value));
    });
  });
  return result.get();
}

}  // namespace relay::compiler::codegen
