#include "compiler/llvm/expr/scope.h"

#include <unordered_set>

#include "compiler/llvm/expr/arithmetic.h"
#include "compiler/llvm/expr/exponential.h"
#include "compiler/llvm/expr/reduce.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

/// x^2 and x^3 are common in normalisation and GELU, and too cheap to leave to the general function.
std::optional<Value> small_power(Value base, const Expr& exponent) {
  if (exponent->kind != ExprKind::Constant || (exponent->number != 2 && exponent->number != 3))
    return std::nullopt;
  const Value x = cast(widened(base.dtype()), base);
  return cast(base.dtype(), exponent->number == 2 ? x * x : x * x * x);
}

/// Whether it is exp(min(x, 0)), which is how a softmax says that its exponent is not positive.
bool is_exp_up_to_one(const Expr& expr) {
  if (expr->kind != ExprKind::Exp || expr.dtype() != widened(expr.dtype())) return false;
  const Expr& exponent = expr->operands[0];
  return exponent->kind == ExprKind::Min && exponent->operands[1].is_constant() &&
         exponent->operands[1]->number <= 0;
}

bool is_leaf(const Expr& expr) { return expr->operands.empty() && expr->kind != ExprKind::Load; }

}  // namespace

Scope::Scope(KernelCode& code) : code_(code) {
  const std::vector<Dim>& sizes = code.kernel().sizes;
  for (size_t position = 0; position < sizes.size(); ++position) bind(sizes[position], code.size(position));
}

Scope::Scope(Scope& parent)
    : code_(parent.code_),
      parent_(&parent),
      lane_symbol_(parent.lane_symbol_),
      lanes_(parent.lanes_),
      mask_(parent.mask_),
      depth_(parent.depth_ + 1) {}

Scope& Scope::bind_input(InputId input, Value value) {
  std::erase_if(bindings_, [&](const Binding& binding) { return binding.input == input; });
  bindings_.push_back({input, value});
  values_.clear();
  atoms_.clear();
  deferred_.clear();
  return *this;
}

Scope& Scope::bind(const Dim& symbol, Value value) {
  if (!symbol.is_symbol()) return *this;
  if (symbol == lane_symbol_) {
    lane_symbol_ = {};
    lanes_ = 1;
    mask_ = {};
  }
  return bind_input(input_of(symbol), value);
}

Scope& Scope::bind_lanes(const Dim& symbol, Value first, int lanes, Value mask) {
  bind(symbol, first);
  lane_symbol_ = lanes > 1 ? symbol : Dim();
  lanes_ = lanes;
  mask_ = lanes > 1 ? mask : Value();
  return *this;
}

Scope& Scope::bind_accumulator(Value value) { return bind_input(kAccumulatorInput, value); }
Scope& Scope::bind_variable(int slot, Value value) { return bind_input(variable_input(slot), value); }

Scope& Scope::restrict_lanes(Value mask) {
  if (mask.lanes() > 1) mask_ = both(mask_, mask);
  return *this;
}

Scope& Scope::assume_positive(const Dim& extent) {
  positive_.push_back(extent);
  return *this;
}

void Scope::define(const Expr& expr, Value value) { values_[expr->fingerprint] = value; }

std::pair<const Scope*, Value> Scope::find_binding(InputId input) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    for (const Binding& binding : scope->bindings_) {
      if (binding.input == input) return {scope, binding.value};
    }
  }
  return {};
}

Value Scope::first_lane() const { return find_binding(input_of(lane_symbol_)).second; }

bool Scope::binds_all(const Inputs& inputs) const {
  return std::all_of(inputs.begin(), inputs.end(), [&](InputId input) { return find_binding(input).first; });
}

bool Scope::varies(const Inputs& inputs) const {
  return (lane_symbol_.is_symbol() && contains(inputs, input_of(lane_symbol_))) ||
         std::any_of(inputs.begin(), inputs.end(),
                     [&](InputId input) { return find_binding(input).second.lanes() > 1; });
}

bool Scope::varies(const Expr& expr) const { return lanes_ > 1 && varies(code_.dependencies().of(expr)); }

bool Scope::varies_by_symbol_alone(const Expr& expr) const {
  if (!lane_symbol_.is_symbol()) return false;
  Inputs others = code_.dependencies().of(expr);
  std::erase(others, input_of(lane_symbol_));
  return !varies(others);
}

bool Scope::is_positive(const Expr& extent) const {
  const Dim* dim = extent.as_dim();
  if (dim == nullptr) return false;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (std::find(scope->positive_.begin(), scope->positive_.end(), *dim) != scope->positive_.end())
      return true;
  }
  return dim->bounds().low > 0;
}

const Value* Scope::known_value(const Expr& expr) const {
  return recall(&Scope::values_, expr->fingerprint, code_.dependencies().of(expr));
}

std::vector<Expr> Scope::ready_nodes(const Expr& expr) const {
  std::unordered_set<Fingerprint, Fingerprint::Hash> ready;
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen;
  for (std::vector<const Expr*> pending{&expr}; !pending.empty();) {
    const Expr& node = *pending.back();
    pending.pop_back();
    if (is_leaf(node) || !seen.insert(node->fingerprint).second || known_value(node)) continue;
    if (binds_all(code_.dependencies().of(node))) ready.insert(node->fingerprint);
    const bool only_first =
        node->kind == ExprKind::Guard || (node->kind == ExprKind::Reduce && !is_positive(node->operands[0]));
    for (const Expr& operand : std::span(node->operands).first(only_first ? 1 : node->operands.size())) {
      pending.push_back(&operand);
    }
  }
  // This walk enters branches too, so a node that a branch shares with the outside comes before the branch.
  std::vector<Expr> nodes;
  if (ready.empty()) return nodes;
  for_each_node(expr, [&](const Expr& node) {
    if (ready.contains(node->fingerprint)) nodes.push_back(node);
  });
  return nodes;
}

void Scope::hoist(const Expr& expr) {
  for (const Expr& node : ready_nodes(expr)) value_of(node);
  defer_reductions(expr);
}

void Scope::defer_reductions(const Expr& expr) {
  walk_down(expr, [&](const Expr& node) {
    if (known_value(node)) return false;
    const Inputs& inputs = code_.dependencies().of(node);
    if (node->kind != ExprKind::Reduce || !binds_all(inputs)) return true;
    const Deferred* outer = recall(&Scope::deferred_, node->fingerprint, inputs);
    if (outer == nullptr || outer->function != current_function()) {
      deferred_[node->fingerprint] = {Variable(false),
                                      Variable(Value::zero(node.dtype(), varies(node) ? lanes_ : 1)), mask_,
                                      current_function()};
    }
    return true;
  });
}

Value Scope::emit(const Expr& expr) {
  for (const Expr& node : ready_nodes(expr)) value_of(node);
  return value_of(expr);
}

Value Scope::value_of(const Expr& expr) {
  if (const Value* known = known_value(expr)) return *known;
  const Value value = emit_node(expr);
  define(expr, value);
  return value;
}

Value Scope::emit_node(const Expr& expr) {
  const auto operand = [&](int position) { return value_of(expr->operands[position]); };
  switch (expr->kind) {
    case ExprKind::Constant:
      return is_float(expr.dtype()) ? Value::number(expr.dtype(), expr->number)
                                    : Value::integer(expr.dtype(), expr->bits);
    case ExprKind::Index: return expr.dtype() == DType::Bool ? emit_condition(expr->dim) : emit(expr->dim);
    case ExprKind::Variable:
    case ExprKind::Accumulator: {
      const Value value = find_binding(code_.dependencies().of(expr).front()).second;
      ensure(value.defined(), "an accumulator or a variable has no value");
      return cast(expr.dtype(), value);
    }
    case ExprKind::Load: return load(expr->slot, element_offset(code_.kernel(), expr->slot, expr->operands));
    case ExprKind::Cast: {
      const Expr& source = expr->operands[0];
      if (source.as_dim() && source.dtype() == DType::Int64) return emit_converted(source->dim, expr.dtype());
      return cast(expr.dtype(), operand(0));
    }
    case ExprKind::Bitcast: return bitcast(expr.dtype(), operand(0));
    case ExprKind::Guard: return emit_guard(expr);
    case ExprKind::Reduce: return emit_shared_reduce(expr);
    case ExprKind::Check: {
      Value fails = ~operand(0);
      if (fails.lanes() != 1) fails = both(mask_, fails);
      const Value status = code_.status_of(expr->text);
      Body report;
      if (expr->operands.size() > 2)
        report = [&, index = operand(2), length = operand(3)] { report_index(fails, status, index, length); };
      exit_if(any_lane(fails), status, report);
      return operand(1);
    }
    default: break;
  }
  // Operands are emitted in order, so that the code does not depend on the compiler that built this.
  const Value a = operand(0);
  if (is_exp_up_to_one(expr)) return inline_exp_up_to_one(a);
  if (is_unary(expr->kind)) return apply_unary(expr->kind, a);
  const Value b = operand(1);
  if (expr->kind == ExprKind::Select) return select(a, b, operand(2));
  if (expr->kind == ExprKind::Power) {
    if (const std::optional<Value> power = small_power(a, expr->operands[1])) return *power;
  }
  return apply_binary(expr->kind, a, b);
}

Value Scope::emit_guard(const Expr& guard) {
  const Value condition = value_of(guard->operands[0]);
  const auto branch = [&](int position, Value taken) {
    Scope inner(*this);
    return inner.restrict_lanes(taken).emit(guard->operands[position]);
  };
  if (condition.lanes() == 1) {
    return choose(condition, [&] { return branch(1, {}); }, [&] { return branch(2, {}); });
  }
  const auto side = [&](int position, Value taken) {
    const Expr& expr = guard->operands[position];
    if (is_leaf(expr) || known_value(expr)) return value_of(expr);
    // Padding is rarely all that a vector holds, so a branch around the load would not pay.
    if (guard->operands[3 - position].is_constant() && needs_only_masks(expr)) return branch(position, taken);
    return choose(
        any_lane(both(mask_, taken)), [&] { return branch(position, taken); },
        [&] { return Value::zero(guard.dtype()); });
  };
  const Value then = side(1, condition);
  return select(condition, then, side(2, ~condition));
}

/// Whether `expr` is a load, perhaps converted, that touches no memory when every lane is off.
bool Scope::needs_only_masks(const Expr& expr) {
  if (expr->kind == ExprKind::Cast) return needs_only_masks(expr->operands[0]);
  if (expr->kind != ExprKind::Load || !has_masked_loads(expr.dtype())) return false;
  const Expr offset = element_offset(code_.kernel(), expr->slot, expr->operands);
  const int64_t stride = offset.as_dim() ? small_stride(offset->dim).value_or(0) : 0;
  return stride > 0 && stride <= kMaxShuffledStride;
}

Value Scope::emit_shared_reduce(const Expr& reduce) {
  const Deferred* shared = recall(&Scope::deferred_, reduce->fingerprint, code_.dependencies().of(reduce));
  if (shared == nullptr || shared->function != current_function() ||
      (varies(reduce) && shared->mask.raw() != mask_.raw())) {
    return emit_reduce(*this, reduce);
  }
  when(~shared->known.get(), [&] {
    Scope inner(*this);
    shared->value.set(emit_reduce(inner, reduce));
    shared->known.set(true);
  });
  return shared->value.get();
}

}  // namespace relay::compiler::codegen
