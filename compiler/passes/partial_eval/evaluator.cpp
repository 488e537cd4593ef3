// Evaluator: what becomes of each call.
//
// A call is inlined, unrolled, specialised or left. A specialised copy is a local recursive closure that
// takes only the arguments that change. It finds the others around it, where all that is known of them still
// shows.

#include "compiler/passes/partial_eval/evaluator.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/passes/partial_eval/known_values.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/support/limits.h"

namespace relay::compiler::partial_eval {
namespace {

/// Blocks being evaluated, one inside another. Each takes some of the C++ stack.
constexpr int kMaxDepth = 600;
/// Code may be inlined into itself without being recursive, as `compose(compose(f, g), h)` is.
constexpr int kMaxCopiesInside = 8;
constexpr int kMaxLoopsInside = 3;
/// Those two look this far up. A longer cycle ends with the fuel.
constexpr ptrdiff_t kMaxCounted = 64;
/// A call stack shows this many inlined calls in one frame.
constexpr int kMaxShownCalls = 8;

// A recursion is unrolled if it ends within these steps and leaves this much work. One that walks a value
// which the program spells out gets more for each constructor, since its code grows only with the program's.
constexpr int64_t kTrialSteps = 2000;
constexpr int64_t kTrialWork = 48;
constexpr int64_t kStepsPerConstructor = 500;
constexpr int64_t kWorkPerConstructor = 500;
/// Of a call or an operator that does not fuse, where an elementwise one counts 1.
constexpr int64_t kHeavyWork = 6;

/// The frame of a function that is inlined at `call`.
std::shared_ptr<const InlinedCall> inlined_at(const Function& function, const Location& call) {
  int shown = 0;
  for (const Location* place = &call; place->inlined; place = &place->inlined->call) ++shown;
  return std::make_shared<const InlinedCall>(
      InlinedCall{function.name, shown < kMaxShownCalls ? call : call.inlined->call});
}

/// Has the callee's named sizes stand for those of an argument.
void name_sizes(Activation& activation, const Type& declared, const Type& actual) {
  const auto* tensor = declared.as<TensorType>();
  for (int axis = 0; tensor != nullptr && axis < tensor->rank(); ++axis) {
    const Dim& size = tensor->shape[axis];
    if (size.is_symbol() && activation.mapped(size).is_any())
      activation.map(size, actual.as<TensorType>()->shape[axis]);
  }
}

Values select(const Values& args, const std::vector<bool>& is_invariant, bool wanted) {
  Values chosen;
  for (size_t i = 0; i < args.size(); ++i) {
    if (is_invariant[i] == wanted) chosen.push_back(args[i]);
  }
  return chosen;
}

}  // namespace

class Evaluator::Restore {
 public:
  explicit Restore(Evaluator& evaluator)
      : evaluator_(evaluator), saved_(evaluator.at_), open_calls_(evaluator.open_calls_.size()) {}
  Restore(const Restore&) = delete;
  Restore& operator=(const Restore&) = delete;

  ~Restore() {
    // Those made in a nested block go out of scope with it.
    for (auto& order = evaluator_.loop_order_;
         evaluator_.at_.nesting > saved_.nesting && order.size() > loops_; order.pop_back()) {
      evaluator_.loops_.erase(order.back());
    }
    evaluator_.open_calls_.resize(open_calls_);
    evaluator_.at_ = std::move(saved_);
  }

 private:
  Evaluator& evaluator_;
  Position saved_;
  size_t open_calls_;
  size_t loops_ = evaluator_.loop_order_.size();
};

Function Evaluator::evaluate_function(FunctionId function) {
  const Code& code = codes.of(function);
  if (code.is_recursive || code.uses > 0) at_.promise = code.result_type;
  Activation& activation = activate({&code, function}, nullptr);
  return activation.rewrite_function([&](const Values& args) { return activation.evaluate(args, true); });
}

Activation& Evaluator::activate(const Callee& callee, std::shared_ptr<const InlinedCall> frame) {
  Activation& activation = activations_.emplace_back(*this, *callee.code, callee.outer, std::move(frame));
  if (callee.closure) activation.map(callee.code->self, callee.closure);
  return activation;
}

Value Evaluator::enter(const std::function<Value()>& body) {
  const Restore restore(*this);
  ++at_.depth;
  return body();
}

Value Evaluator::enter_arm(Store::Writes& writes, const std::function<Value()>& body) {
  const Restore restore(*this);
  ++at_.nesting;
  charge(0, 1);
  const Store::Mark mark = store.mark();
  const Value result = body();
  store.undo(mark, writes);
  return result;
}

Value Evaluator::build_lambda(const Code& code, std::span<const Type> parameters, const Type& result_type,
                              const std::function<Value(Value self, const Values& parameters)>& body) {
  return b.lambda(parameters, result_type, [&](Value self, const Values& values) {
    if (trial_) {
      charge(code.size, 1);
      return b.failure({}, result_type);
    }
    // The body runs at another time, so it knows no reference's content, and what it writes does not show
    // here.
    Store::Writes later;
    return enter_arm(later, [&] {
      store.forget_all();
      at_.is_unrolling = false;
      at_.promise = result_type;
      return body(self, values);
    });
  });
}

Value Evaluator::make_closure(const Code& code, const Activation& outer,
                              std::shared_ptr<const InlinedCall> frame) {
  Activation& activation = activate({.code = &code, .outer = &outer}, std::move(frame));
  std::vector<Type> types;
  for (const Parameter& parameter : code.parameters) types.push_back(activation.mapped(parameter.type));
  const Type result_type = activation.mapped(code.result_type);
  const Value closure = build_lambda(code, types, result_type, [&](Value self, const Values& parameters) {
    activation.map(code.self, self);
    return activation.or_failure(activation.evaluate(parameters, true), result_type);
  });
  closures_.emplace(closure.id, Callee{.code = &code, .closure = closure, .outer = &outer});
  return closure;
}

std::optional<Callee> Evaluator::callee_of(Value closure) const {
  if (made_by<node::FunctionRef>(b, closure)) {
    const FunctionId function = b.definition(closure)->as<node::FunctionRef>()->function;
    return Callee{&codes.of(function), function};
  }
  const auto found = closures_.find(closure.id);
  return found == closures_.end() ? std::nullopt : std::optional(found->second);
}

Value Evaluator::call_unknown(Value closure, Values args) {
  charge(1, kHeavyWork);
  store.forget_all();
  return b.apply(closure, std::move(args));
}

Value Evaluator::call_plainly(const Callee& callee, Values args) {
  if (callee.closure) return call_unknown(callee.closure, std::move(args));
  charge(1, kHeavyWork);
  store.forget_all();
  return b.call_function(callee.function, std::move(args));
}

Value Evaluator::call(const Callee& callee, Values args, bool is_tail) {
  const Code& code = *callee.code;
  for (size_t i = 0; i < args.size(); ++i) {
    args[i] = b.refine(args[i], erase_symbols(code.parameters[i].type),
                       fmt::format("argument {} of the function", i + 1));
  }
  if (!callee.closure && (code.function->is_fallback || code.function->is_step ||
                          code.function->list_access != ListAccess::None))
    return call_plainly(callee, args);
  if (is_tail && !keeps_tail_calls(code)) return call_plainly(callee, args);
  if (code.is_recursive) return call_recursive(callee, args, is_tail);

  // A closure can reach itself through a reference or a constructor.
  const bool is_open = callee.closure && count_open([&](const OpenCall& open) {
                                           return open.callee.closure == callee.closure;
                                         }) > 0;
  if (!is_open && can_copy(code) &&
      count_open([&](const OpenCall& open) { return open.callee.code == &code; }) < kMaxCopiesInside &&
      (code.is_always_inlined() || is_worth_copying(code, args, std::vector<bool>(args.size(), true)))) {
    return inline_call(callee, args, is_tail, Copy::Inlined);
  }
  return call_plainly(callee, args);
}

Value Evaluator::call_recursive(const Callee& callee, const Values& args, bool is_tail) {
  const Code& code = *callee.code;
  const std::vector<bool>& is_invariant = codes.invariants(code);
  const Values changing = select(args, is_invariant, false);

  const auto unrolled = std::find_if(open_calls_.rbegin(), open_calls_.rend(), [&](const OpenCall& open) {
    return open.copy == Copy::Unrolled && open.callee.code->group == code.group;
  });
  if (unrolled != open_calls_.rend()) {
    if (unrolled->nesting == at_.nesting && can_copy(code))
      return inline_call(callee, args, is_tail, Copy::Unrolled);
    if (trial_) throw TrialFails();
  } else if (can_copy(code) &&
             std::ranges::any_of(changing, [&](Value arg) { return may_decide_branches(b, arg); }) &&
             (at_.is_unrolling || unrolls_well(callee, args))) {
    return inline_call(callee, args, is_tail, Copy::Unrolled);
  }

  if (!callee.closure && code.function->list_access != ListAccess::None) return call_plainly(callee, args);

  LoopKey key = {callee.function, callee.closure.id};
  for (const Value arg : select(args, is_invariant, true)) key.push_back(arg.id);
  if (const auto found = loops_.find(key); found != loops_.end())
    return call_unknown(found->second, changing);
  const int loops_inside = count_open([&](const OpenCall& open) { return open.callee.code == &code; });
  if (!trial_ && can_copy(code) && loops_inside < kMaxLoopsInside &&
      is_worth_copying(code, args, is_invariant)) {
    return call_unknown(specialise(callee, args, key), changing);
  }
  return call_plainly(callee, args);
}

bool Evaluator::can_copy(const Code& code) const {
  return code.size <= fuel_.copies && at_.depth < kMaxDepth && at_.nesting + code.nesting <= kMaxNesting / 2;
}

bool Evaluator::is_worth_copying(const Code& code, const Values& args,
                                 const std::vector<bool>& counted) const {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!counted[i]) continue;
    if (holds_code_or_weights(b, args[i]) ||
        (code.uses == 1 && is_sharper_than(b, args[i], code.parameters[i].type)))
      return true;
  }
  return false;
}

/// A copy's result may show fewer sizes than a call's would. A check of them after a tail call inside it
/// would make a loop grow the stack.
bool Evaluator::keeps_tail_calls(const Code& code) const {
  if (!at_.promise || !code.makes_calls) return true;
  std::vector<Dim> named;
  collect_symbols(code.result_type, named);
  return named.empty() || join(erase_symbols(code.result_type), at_.promise) == at_.promise;
}

int Evaluator::count_open(const std::function<bool(const OpenCall&)>& counts) const {
  return static_cast<int>(std::count_if(open_calls_.end() - std::min(std::ssize(open_calls_), kMaxCounted),
                                        open_calls_.end(), counts));
}

Value Evaluator::inline_call(const Callee& callee, const Values& args, bool is_tail, Copy copy) {
  const Restore restore(*this);
  fuel_.copies -= callee.code->size;
  charge(1, 0);
  // Every turn of an unrolled recursion shows as the first.
  const auto is_same = [&](const OpenCall& open) {
    return open.callee.code == callee.code && open.nesting == at_.nesting;
  };
  const auto earlier = copy == Copy::Unrolled
                           ? std::find_if(open_calls_.rbegin(), open_calls_.rend(), is_same)
                           : open_calls_.rend();
  auto frame =
      earlier != open_calls_.rend() ? earlier->frame : inlined_at(*callee.code->function, b.location());
  open_calls_.push_back({callee, copy, at_.nesting, frame});
  at_.is_unrolling = at_.is_unrolling || copy == Copy::Unrolled;
  return activate(callee, std::move(frame)).evaluate(args, is_tail);
}

bool Evaluator::unrolls_well(const Callee& callee, const Values& args) {
  if (fuel_.trials <= 0) return false;
  const int64_t copies = fuel_.copies;
  const Store::Mark mark = store.mark();
  const Location location = b.location();
  bool succeeds = true;
  try {
    b.block([&] {
      trial_ = {kTrialSteps, kTrialWork, b.tuple({})};
      return inline_call(callee, args, false, Copy::Unrolled);
    });
  } catch (const TrialFails&) {
    succeeds = false;
  }
  trial_.reset();
  fuel_.copies = copies;
  Store::Writes dropped;
  store.undo(mark, dropped);
  b.set_location(location);
  b.set_origin(nullptr);
  return succeeds;
}

void Evaluator::charge(int64_t steps, int64_t work) {
  if (!trial_) return;
  if ((fuel_.trials -= steps) < 0 || (trial_->steps_left -= steps) < 0 || (trial_->work_left -= work) < 0)
    throw TrialFails();
}

void Evaluator::note_built(const Binding& binding, Value result) {
  const auto* call = binding.as<node::OpCall>();
  const bool is_free = !result || made_by<node::Constant>(b, result) ||
                       binding.as<node::Tuple>() != nullptr || binding.as<node::Project>() != nullptr ||
                       (call != nullptr && is_op(*call->op, CoreOp::Reshape));
  const bool is_heavy = binding.as<node::CallTir>() != nullptr ||
                        (call != nullptr && !acts_on_each_element(*call->op, call->attrs));
  charge(1, is_free ? 0 : is_heavy ? kHeavyWork : 1);
}

void Evaluator::note_matched(Value subject) {
  if (!trial_) return;
  const bool is_tuple = made_by<node::Tuple>(b, subject);
  for (const Value part : is_tuple ? b.definition(subject)->args : Values{subject}) {
    if (part.id < trial_->first.id && made_by<node::Construct>(b, part) &&
        trial_->matched.insert(part.id).second) {
      trial_->steps_left += kStepsPerConstructor;
      trial_->work_left += kWorkPerConstructor;
    }
  }
}

Value Evaluator::specialise(const Callee& callee, const Values& args, const LoopKey& key) {
  const Code& code = *callee.code;
  const std::vector<bool>& is_invariant = codes.invariants(code);
  fuel_.copies -= code.size;
  auto frame = std::make_shared<const InlinedCall>(InlinedCall{code.function->name, {}});
  Activation& activation = activate(callee, frame);
  for (size_t i = 0; i < args.size(); ++i) {
    if (is_invariant[i]) name_sizes(activation, code.parameters[i].type, b.type(args[i]));
  }
  std::vector<Type> types;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_invariant[i]) types.push_back(activation.mapped(code.parameters[i].type));
  }
  const Type result_type = erase_symbols(code.result_type);
  const auto remember = [&](Value loop) {
    loops_.emplace(key, loop);
    loop_order_.push_back(key);
    return loop;
  };
  const Value loop = build_lambda(code, types, result_type, [&](Value self, const Values& changing) {
    remember(self);
    open_calls_.push_back({callee, Copy::Specialised, at_.nesting, frame});
    Values all = args;
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (!is_invariant[i]) all[i] = changing[next++];
    }
    return activation.or_failure(activation.evaluate(all, true), result_type);
  });
  b.set_name(loop, code.self ? code.function->values[code.self.id].name : code.function->name);
  return remember(loop);
}

}  // namespace relay::compiler::partial_eval
