#include "compiler/onnx/branches.h"

#include "compiler/onnx/ranks.h"
#include "compiler/onnx/unify.h"

namespace relay::compiler::onnx {
namespace {

/// An arm, or why there is none.
struct Attempt {
  Arm arm;
  std::exception_ptr error;
};

/// What a run that reaches the case is told, if the error rules that case out. Otherwise throws the error.
std::string cause_of(const std::exception_ptr& thrown, const BranchRules& rules) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  if (!rules.rules_out(error)) throw;
  return fmt::format("took a branch that {}: {}",
                     blames_shapes(error) ? "cannot run with these shapes" : "could not be compiled",
                     error.what());
}

Block coerced(Builder& b, Arm arm, const std::vector<Type>& types) {
  return b.block([&] {
    b.splice(std::move(arm.block));
    for (size_t i = 0; i < types.size(); ++i) arm.results[i] = coerce(arm.results[i], types[i]);
    return b.tuple(to_values(arm.results));
  });
}

Var checked_condition(Var condition) {
  if (condition.dtype() != DType::Bool)
    fail("the condition must be bool, but is {}", to_string(condition.dtype()));
  return condition.scalar();
}

}  // namespace

Condition::Condition(Builder& b, const Dim& condition)
    : value(Var(b, b.from_dim(condition)).cast(DType::Bool)), holds(condition) {}

Condition::Condition(Var condition) : value(checked_condition(condition)), holds(!equal(value.to_dim(), 0)) {}

Arm build_arm(Builder& b, const std::function<Vars()>& body) {
  Arm arm;
  arm.block = b.block([&] {
    arm.results = body();
    return Value();
  });
  return arm;
}

Vars join_arms(Module& module, Var condition, Arm then, Arm otherwise) {
  Builder& b = condition.builder();
  std::vector<Type> types;
  for (size_t i = 0; i < then.results.size(); ++i) {
    const Type first = then.results[i].type();
    const Type second = otherwise.results[i].type();
    types.push_back(unify(module, first, second));
    if (!types.back())
      fail("one branch leads to {} and the other to {}", to_string(first), to_string(second));
  }
  Block then_block = coerced(b, std::move(then), types);
  Block otherwise_block = coerced(b, std::move(otherwise), types);
  return to_vars(b, b.fields(b.branch(condition, std::move(then_block), std::move(otherwise_block))));
}

Vars branch(Module& module, const Condition& condition, const std::function<Vars(bool holds)>& body,
            const BranchRules& rules) {
  Builder& b = condition.value.builder();
  if (const auto known = b.truth_of(condition.holds)) return body(*known);

  const Location location = b.location();
  const auto as_taken = [&](bool holds) { return holds ? condition.holds : !condition.holds; };
  const auto attempt = [&](bool holds) {
    Attempt made;
    try {
      made.arm = build_arm(b, [&] {
        b.assume(as_taken(holds));
        return body(holds);
      });
    } catch (const Error&) {
      made.error = std::current_exception();
    }
    b.set_location(location);
    return made;
  };
  Attempt then = attempt(true);
  Attempt otherwise = attempt(false);

  if (then.error && otherwise.error) {
    // An error that would remain with other shapes comes first.
    cause_of(then.error, rules);
    cause_of(otherwise.error, rules);
    std::rethrow_exception(then.error);
  }
  if (then.error || otherwise.error) {
    // A check in place of the branch keeps all that is known of the other one's values.
    const bool holds = !then.error;
    b.require(as_taken(holds), "{}", cause_of(holds ? otherwise.error : then.error, rules));
    b.assume(as_taken(holds));
    Arm& only = holds ? then.arm : otherwise.arm;
    b.splice(std::move(only.block));
    return only.results;
  }
  for (size_t i = 0; i < rules.needs_one_rank.size(); ++i) {
    if (rules.needs_one_rank[i] && !ranks_agree(then.arm.results[i].type(), otherwise.arm.results[i].type()))
      throw BranchesDiffer();
  }
  return join_arms(module, condition.value, std::move(then.arm), std::move(otherwise.arm));
}

Vars for_each_rank(Module& module, Var value, const std::function<Vars(Var tensor)>& body,
                   const BranchRules& rules) {
  value = with_known_rank(value);
  if (!has_open_rank(value.type())) return body(value);
  const std::vector<TensorType> cases = rank_cases(value.type());
  const Dim rank = rank_of(value);
  // The highest rank comes first: it is the usual one, and its error is the one to show if all cases fail.
  const std::function<Vars(size_t)> up_to = [&](size_t last) {
    const auto with_last = [&] { return body(with_rank(value, cases[last].rank(), "a rank has changed")); };
    if (last == 0) return with_last();
    return branch(
        module, {value.builder(), equal(rank, cases[last].rank())},
        [&](bool is_last) { return is_last ? with_last() : up_to(last - 1); }, rules);
  };
  return up_to(cases.size() - 1);
}

Var map_ranks(Module& module, Var value, const std::function<Var(Var tensor)>& body) {
  return for_each_rank(module, value, [&](Var tensor) { return Vars{body(tensor)}; })[0];
}

bool decide(const Builder& b, const Dim& condition) {
  if (const auto known = b.truth_of(condition)) return *known;
  throw Undecided{condition};
}

}  // namespace relay::compiler::onnx
