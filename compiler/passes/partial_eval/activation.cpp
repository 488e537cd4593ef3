// Activation: what becomes of each kind of binding.

#include "compiler/ir/walk.h"
#include "compiler/passes/partial_eval/evaluator.h"
#include "compiler/passes/partial_eval/known_values.h"

namespace relay::compiler::partial_eval {
namespace {

Location inside(Location location, const std::shared_ptr<const InlinedCall>& frame) {
  if (!location.inlined) {
    location.inlined = frame;
  } else if (frame && location.inlined->call.source) {
    location.inlined = std::make_shared<const InlinedCall>(
        InlinedCall{location.inlined->function, inside(location.inlined->call, frame)});
  }
  return location;
}

}  // namespace

Activation::Activation(Evaluator& evaluator, const Code& code, const Activation* outer,
                       std::shared_ptr<const InlinedCall> frame)
    : Rewriter(*code.function, evaluator.b, outer),
      evaluator_(evaluator),
      code_(code),
      frame_(std::move(frame)) {}

Value Activation::evaluate(const Values& args, bool is_tail) {
  for (size_t i = 0; i < args.size(); ++i) map(code_.parameters[i].value, args[i]);
  return evaluate_block(*code_.body, is_tail);
}

Value Activation::evaluate_block(const Block& block, bool is_tail) {
  const Binding* const outer = std::exchange(tail_, is_tail ? last_action(block) : nullptr);
  const Location location = b.location();
  const Value result = evaluator_.enter([&] { return rewrite_block(block); });
  tail_ = outer;
  b.set_location(location);
  b.set_origin(nullptr);
  return result;
}

Value Activation::rewrite(const Binding& binding, const Values& args) {
  b.set_location(inside(binding.location, frame_));
  const bool is_tail = &binding == tail_;
  if (const auto* branch = binding.as<node::If>()) return evaluate_branch(*branch, args[0], is_tail);
  if (const auto* match = binding.as<node::Match>()) return evaluate_match(*match, args[0], is_tail);
  if (const auto* lambda = binding.as<node::Lambda>()) return evaluate_lambda(*lambda);
  if (binding.as<node::Call>() != nullptr || binding.as<node::Apply>() != nullptr) {
    const Value result = evaluate_call(binding, args, is_tail);
    return is_tail ? result : with_sizes_of(binding.result, result);
  }
  if (binding.as<node::RefRead>() != nullptr) {
    const Value content = evaluator_.store.read(args[0]);
    return with_sizes_of(binding.result, content ? content : b.ref_read(args[0]));
  }
  const Value result = copy(binding, args);
  if (binding.as<node::RefNew>() != nullptr) evaluator_.store.create(result, args[0]);
  if (binding.as<node::RefWrite>() != nullptr) evaluator_.store.write(args[0], args[1]);
  evaluator_.note_built(binding, result);
  // Inlining composes the sizes of a chain of calls.
  return binding.as<node::OpCall>() != nullptr ? b.with_plain_sizes(result) : result;
}

Value Activation::with_sizes_of(Value old, Value value) {
  const Type wanted = mapped(source.type_of(old));
  const Value checked = or_failure(value, wanted);
  return checked != value ? checked : b.refine(value, wanted, "a tensor");
}

Value Activation::evaluate_call(const Binding& binding, const Values& args, bool is_tail) {
  if (const auto* call = binding.as<node::Call>()) {
    return evaluator_.call({&evaluator_.codes.of(call->function), call->function}, args, is_tail);
  }
  const Values arguments(args.begin() + 1, args.end());
  const std::optional<Callee> callee = evaluator_.callee_of(args[0]);
  return callee ? evaluator_.call(*callee, arguments, is_tail) : evaluator_.call_unknown(args[0], arguments);
}

Value Activation::evaluate_lambda(const node::Lambda& lambda) {
  // The closure has a frame of its own at run time, which needs only the name of the function that it came
  // from.
  auto frame = frame_ ? std::make_shared<const InlinedCall>(InlinedCall{source.name, {}}) : nullptr;
  return evaluator_.make_closure(evaluator_.codes.of(lambda), *this, std::move(frame));
}

Value Activation::evaluate_branch(const node::If& branch, Value condition, bool is_tail) {
  if (const auto known = b.known_integers(condition))
    return evaluate_block((*known)[0] != 0 ? branch.then : branch.otherwise, is_tail);
  Store::Writes writes;
  const auto arm = [&](const Block& block) {
    return b.block(
        [&] { return evaluator_.enter_arm(writes, [&] { return evaluate_block(block, is_tail); }); });
  };
  Block then = arm(branch.then);
  Block otherwise = arm(branch.otherwise);
  evaluator_.store.forget(writes);
  return b.branch(condition, std::move(then), std::move(otherwise));
}

Value Activation::evaluate_match(const node::Match& match, Value subject, bool is_tail) {
  for (const Clause& clause : match.clauses) {
    Values variables;
    const Outcome outcome = match_known(b, clause.pattern, subject, variables);
    if (outcome == Outcome::Unknown) break;
    if (outcome == Outcome::Fails) continue;
    evaluator_.note_matched(subject);
    return evaluate_clause(clause, variables, is_tail);
  }
  Store::Writes writes;
  std::vector<Clause> clauses;
  for (const Clause& clause : match.clauses) {
    clauses.push_back(b.clause(subject, clause.pattern, [&](const Values& variables) {
      return evaluator_.enter_arm(writes, [&] { return evaluate_clause(clause, variables, is_tail); });
    }));
  }
  evaluator_.store.forget(writes);
  return b.match(subject, std::move(clauses), match.complete);
}

Value Activation::evaluate_clause(const Clause& clause, const Values& variables, bool is_tail) {
  size_t next = 0;
  for_each_variable(clause.pattern, [&](Value old) { map(old, with_sizes_of(old, variables[next++])); });
  return evaluate_block(clause.body, is_tail);
}

}  // namespace relay::compiler::partial_eval
