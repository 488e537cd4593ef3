#include "compiler/passes/partial_eval/known_values.h"

#include <algorithm>

namespace relay::compiler::partial_eval {
namespace {

constexpr int64_t kLeastWeights = 16;

/// The questions here are only advice, so they look at this many values at most.
constexpr size_t kMaxInspected = 64;

/// The value, then the fields of the tuples and constructors in it.
Values parts_of(const Builder& b, Value value) {
  Values parts = {value};
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!made_by<node::Tuple>(b, parts[i]) && !made_by<node::Construct>(b, parts[i])) continue;
    for (const Value field : b.definition(parts[i])->args) {
      if (parts.size() == kMaxInspected) return parts;
      parts.push_back(field);
    }
  }
  return parts;
}

/// Whether it is a large constant, or will be one after constant folding.
bool is_weights(const Builder& b, Value value) {
  if (b.type(value).as<TensorType>() == nullptr) return false;
  if (product(b.shape(value)).constant().value_or(0) < kLeastWeights) return false;
  Values sources = {value};
  for (size_t i = 0; i < sources.size(); ++i) {
    if (made_by<node::Constant>(b, sources[i])) continue;
    if (!made_by<node::OpCall>(b, sources[i]) || sources.size() > kMaxInspected) return false;
    const Values& args = b.definition(sources[i])->args;
    sources.insert(sources.end(), args.begin(), args.end());
  }
  return true;
}

}  // namespace

Outcome match_known(Builder& b, const Pattern& pattern, Value subject, Values& variables) {
  if (pattern.kind == Pattern::Kind::Variable) variables.push_back(subject);
  const bool is_constructor = pattern.kind == Pattern::Kind::Constructor;
  if (is_constructor) {
    if (!made_by<node::Construct>(b, subject)) return Outcome::Unknown;
    if (b.definition(subject)->as<node::Construct>()->constructor != pattern.constructor)
      return Outcome::Fails;
  }
  Outcome outcome = Outcome::Matches;
  for (int i = 0; i < std::ssize(pattern.fields); ++i) {
    const Value field = is_constructor ? b.definition(subject)->args[i] : b.project(subject, i);
    outcome = std::min(outcome, match_known(b, pattern.fields[i], field, variables));
  }
  return outcome;
}

bool holds_code_or_weights(const Builder& b, Value value) {
  return std::ranges::any_of(parts_of(b, value), [&](Value part) {
    return made_by<node::Lambda>(b, part) || made_by<node::FunctionRef>(b, part) || is_weights(b, part);
  });
}

bool is_sharper_than(const Builder& b, Value value, const Type& declared) {
  return made_by<node::Constant>(b, value) || erase_symbols(b.type(value)) != erase_symbols(declared);
}

bool may_decide_branches(const Builder& b, Value value) {
  return std::ranges::any_of(parts_of(b, value), [&](Value part) {
    return made_by<node::Construct>(b, part) ||
           (made_by<node::Constant>(b, part) && b.constant_of(part).size() == 1);
  });
}

}  // namespace relay::compiler::partial_eval
