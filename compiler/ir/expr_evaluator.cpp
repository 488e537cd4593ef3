#include "compiler/ir/expr_evaluator.h"

#include <algorithm>

#include "runtime/error.h"
#include "vm/failure_report.h"

namespace relay::compiler {

ExprEvaluator::Handle ExprEvaluator::add(ExprKind kind, std::vector<Handle> operands) {
  steps_.push_back({.kind = kind, .operands = std::move(operands), .values = std::vector<Scalar>(lanes_)});
  return static_cast<Handle>(steps_.size()) - 1;
}

ExprEvaluator::Handle ExprEvaluator::constant(Scalar value) {
  const Handle handle = add(ExprKind::Constant, {});
  std::ranges::fill(steps_[handle].values, value);
  return handle;
}

ExprEvaluator::Handle ExprEvaluator::prepare(const Dim& dim) {
  Handle sum = dim.constant_term() != 0 || dim.is_constant() ? constant({.bits = dim.constant_term()}) : -1;
  for (const Term& term : dim.terms()) {
    Handle value = term.coefficient != 1 ? constant({.bits = term.coefficient}) : -1;
    for (const AtomRef& factor : term.factors) {
      const Handle next = prepare(*factor);
      value = value < 0 ? next : add(ExprKind::Multiply, {value, next});
    }
    sum = sum < 0 ? value : add(ExprKind::Add, {sum, value});
  }
  return sum;
}

ExprEvaluator::Handle ExprEvaluator::prepare(const Atom& atom) {
  if (const auto found = handles_.find(atom.fingerprint); found != handles_.end()) return found->second;
  std::vector<Handle> operands;
  for (const Dim& operand : atom.operands) operands.push_back(prepare(operand));
  ExprKind kind = ExprKind::Select;
  switch (atom.kind) {
    case AtomKind::Symbol: kind = ExprKind::Variable; break;
    case AtomKind::FloorDiv: kind = ExprKind::FloorDiv; break;
    case AtomKind::FloorMod: kind = ExprKind::FloorMod; break;
    case AtomKind::Min: kind = ExprKind::Min; break;
    case AtomKind::Max: kind = ExprKind::Max; break;
    case AtomKind::Less: kind = ExprKind::Less; break;
    case AtomKind::Equal: kind = ExprKind::Equal; break;
    case AtomKind::Select: break;
    case AtomKind::Broadcast:
      operands = {add(ExprKind::Equal, {operands[0], constant({.bits = 1})}), operands[1], operands[0]};
      break;
    case AtomKind::Any: internal_error("an unknown size is evaluated");
  }
  return handles_[atom.fingerprint] = add(kind, std::move(operands));
}

ExprEvaluator::Handle ExprEvaluator::prepare(const Expr& expr) {
  if (const auto found = handles_.find(expr->fingerprint); found != handles_.end()) return found->second;
  if (expr->kind == ExprKind::Index) return handles_[expr->fingerprint] = prepare(expr->dim);
  if (expr->kind == ExprKind::Constant) return handles_[expr->fingerprint] = constant(value_of(expr));
  std::vector<Handle> operands;
  if (expr->kind == ExprKind::Load && expr->operands.size() != 1) {
    operands.push_back(prepare(flat_offset(expr->operands, to_shape(buffers_[expr->slot].shape()))));
  } else {
    for (const Expr& operand : expr->operands) operands.push_back(prepare(operand));
  }
  if (expr->kind == ExprKind::Reduce) operands.push_back(prepare(expr->dim));
  const Handle handle = add(expr->kind, std::move(operands));
  steps_[handle].node = &*prepared_.emplace_back(expr);
  if (!expr->operands.empty()) steps_[handle].operand_type = expr->operands[0].dtype();
  return handles_[expr->fingerprint] = handle;
}

void ExprEvaluator::spend(int64_t work) {
  work_ += work;
  if (work_ < kWorkBetweenPolls) return;
  work_ = 0;
  if (poll_) poll_();
}

std::span<const Scalar> ExprEvaluator::evaluate(Handle handle, int count) {
  spend(count);
  forget_since(0);
  count_ = count;
  all_lanes_.assign(count, 1);
  return {run(handle, all_lanes_), static_cast<size_t>(count)};
}

void ExprEvaluator::forget_since(size_t length) {
  for (; trail_.size() > length; trail_.pop_back()) steps_[trail_.back()].ready = false;
}

const Scalar* ExprEvaluator::run(Handle handle, const Mask& active) {
  Step& step = steps_[handle];
  Scalar* out = step.values.data();
  if (step.ready || step.operands.empty()) return out;
  if (step.kind == ExprKind::Select || step.kind == ExprKind::Guard) {
    run_choice(step, active);
  } else if (step.kind == ExprKind::Reduce) {
    run_reduction(step, active);
  } else if (step.kind == ExprKind::Load) {
    run_load(step, active);
  } else {
    const Scalar* x = run(step.operands[0], active);
    if (step.kind == ExprKind::Check) {
      for (int lane = 0; lane < count_; ++lane) {
        if (active[lane] == 0 || x[lane].bits != 0) continue;
        if (step.operands.size() == 2) throw Error(step.node->text);
        const int64_t index = run(step.operands[2], active)[lane].bits;
        throw Error(relay::with_index(step.node->text, index, run(step.operands[3], active)[lane].bits));
      }
      std::copy_n(run(step.operands[1], active), count_, out);
    } else if (is_binary(step.kind)) {
      run_binary(step.kind, step.operand_type, x, run(step.operands[1], active), out);
    } else if (is_unary(step.kind)) {
      for (int lane = 0; lane < count_; ++lane)
        out[lane] = apply_unary(step.kind, step.operand_type, x[lane]);
    } else {
      const auto change = step.kind == ExprKind::Cast ? convert : reinterpret;
      for (int lane = 0; lane < count_; ++lane)
        out[lane] = change(x[lane], step.operand_type, step.node->dtype);
    }
  }
  step.ready = true;
  trail_.push_back(handle);
  return out;
}

void ExprEvaluator::run_choice(Step& step, const Mask& active) {
  const Scalar* condition = run(step.operands[0], active);
  for (const bool side : {true, false}) {
    const size_t mark = trail_.size();
    Mask taken;
    if (step.kind == ExprKind::Guard) {
      taken = active;
      for (int lane = 0; lane < count_; ++lane)
        taken[lane] &= static_cast<uint8_t>((condition[lane].bits != 0) == side);
      if (std::ranges::count(taken, 1) == 0) continue;
    }
    const Scalar* values = run(step.operands[side ? 1 : 2], step.kind == ExprKind::Guard ? taken : active);
    for (int lane = 0; lane < count_; ++lane) {
      if ((condition[lane].bits != 0) == side) step.values[lane] = values[lane];
    }
    if (step.kind == ExprKind::Guard) forget_since(mark);
  }
}

void ExprEvaluator::run_reduction(Step& step, const Mask& active) {
  const Reduction reduction = step.node->reduction;
  const DType dtype = step.node->dtype;
  // Sums are kept in float64, so that a long one is a fit reference for any order of adding.
  const DType wide = is_float(dtype) ? DType::Float64 : dtype;
  const Scalar* extents = run(step.operands[0], active);
  std::ranges::fill(step.values, value_of(identity_of(reduction, dtype)));
  const size_t mark = trail_.size();
  Mask running = active;
  for (int64_t turn = 0;; ++turn) {
    for (int lane = 0; lane < count_; ++lane)
      running[lane] &= static_cast<uint8_t>(turn < extents[lane].bits);
    if (std::ranges::count(running, 1) == 0) break;
    spend(count_);
    std::fill_n(steps_[step.operands[2]].values.begin(), count_, Scalar{.bits = turn});
    const Scalar* terms = run(step.operands[1], running);
    for (int lane = 0; lane < count_; ++lane) {
      if (running[lane] != 0)
        step.values[lane] = apply_binary(combiner_of(reduction), wide, step.values[lane], terms[lane]);
    }
    forget_since(mark);
  }
  for (int lane = 0; lane < count_; ++lane) step.values[lane] = convert(step.values[lane], wide, dtype);
}

void ExprEvaluator::run_load(Step& step, const Mask& active) {
  const Scalar* offsets = run(step.operands[0], active);
  const NDArray& buffer = buffers_[step.node->slot];
  const auto size = static_cast<uint64_t>(buffer.size());
  const DType dtype = buffer.dtype();
  for (int lane = 0; lane < count_; ++lane) {
    if (active[lane] == 0) continue;
    const int64_t offset = offsets[lane].bits;
    ensure(static_cast<uint64_t>(offset) < size, "an operator reads outside a tensor");
    step.values[lane] = dtype == DType::Float32 ? Scalar{.number = buffer.data_as<float>()[offset]}
                                                : read_element(buffer.data(), dtype, offset);
  }
}

void ExprEvaluator::run_binary(ExprKind kind, DType dtype, const Scalar* a, const Scalar* b,
                               Scalar* out) const {
  const int count = count_;
  // Addresses, and the scaling of weights, are nearly all of the work.
  if (dtype == DType::Int64 && kind == ExprKind::Add) {
    for (int i = 0; i < count; ++i)
      out[i].bits = static_cast<int64_t>(static_cast<uint64_t>(a[i].bits) + b[i].bits);
  } else if (dtype == DType::Int64 && kind == ExprKind::Multiply) {
    for (int i = 0; i < count; ++i)
      out[i].bits = static_cast<int64_t>(static_cast<uint64_t>(a[i].bits) * b[i].bits);
  } else if (dtype == DType::Float32 && kind == ExprKind::Multiply) {
    for (int i = 0; i < count; ++i) out[i].number = static_cast<float>(a[i].number * b[i].number);
  } else {
    for (int i = 0; i < count; ++i) out[i] = apply_binary(kind, dtype, a[i], b[i]);
  }
}

}  // namespace relay::compiler
