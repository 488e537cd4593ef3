// InstanceBuilder: the shorthands, whose meaning depends on types.

#include <fnmatch.h>

#include <algorithm>

#include "compiler/types/instance_builder.h"
#include "runtime/wording.h"

namespace relay::compiler::types {

std::optional<std::vector<InstanceBuilder::Known>> InstanceBuilder::fields_of(const Known& tuple) {
  const Term term = term_of(tuple);
  if (term == kNoTerm) return std::nullopt;
  if (terms_.kind_of(term) == Terms::Kind::Hole) {
    resolve(term);
    return std::nullopt;
  }
  if (terms_.kind_of(term) != Terms::Kind::Tuple) fail("expected a tuple, but this is {}", describe(tuple));
  std::vector<Known> fields;
  for (const Term part : std::vector(terms_.parts_of(term))) {
    const auto index = static_cast<int>(fields.size());
    fields.push_back(known(tuple.value ? builder_.project(tuple.value, index) : Value(), part));
  }
  return fields;
}

Value InstanceBuilder::stand_in(const Known& known) {
  values_.push_back(known);
  return {static_cast<int>(values_.size()) - 1};
}

const Binding& InstanceBuilder::spelled_out(const Binding& owner, size_t number, Node node,
                                            const Values& args) {
  std::deque<Binding>& kept = instance_->spelled_out[&owner];
  if (kept.size() <= number) kept.resize(number + 1);
  Binding& binding = kept[number];
  binding.node = std::move(node);
  binding.location = owner.location;
  // Uses are known by the addresses of the arguments, which must stay.
  binding.args.resize(args.size());
  std::ranges::copy(args, binding.args.begin());
  return binding;
}

const Binding* InstanceBuilder::without_spreads(const Binding& binding) {
  const auto is_spread = [&](Value arg) { return is_spread_[arg.id]; };
  if (std::ranges::none_of(binding.args, is_spread)) return &binding;
  Values args;
  for (const Value arg : binding.args) {
    if (!is_spread(arg)) {
      args.push_back(arg);
      continue;
    }
    const auto fields = fields_of(values_[arg.id]);
    if (!fields) return nullptr;
    for (const Known& field : *fields) args.push_back(stand_in(field));
  }
  return &spelled_out(binding, 0, binding.node, args);
}

InstanceBuilder::Known InstanceBuilder::tuple_of(const Binding& owner, std::span<const Known> fields) {
  Values args;
  for (const Known& field : fields) args.push_back(stand_in(field));
  return build(spelled_out(owner, 0, node::Tuple{}, args), node::Tuple{});
}

InstanceBuilder::Known InstanceBuilder::unpack(const Binding& binding, size_t count, bool has_rest) {
  const Known tuple = use(binding.args[0]);
  if (!has_rest) parts_as(term_of(tuple), Terms::Kind::Tuple, count);
  const auto fields = fields_of(tuple);
  if (!fields) return {};
  if (has_rest ? fields->size() < count : fields->size() != count) {
    fail("this takes a tuple of {}{}, but is given one of {}", has_rest ? "at least " : "",
         count_of(count, "field"), fields->size());
  }
  return tuple_of(binding, std::span(*fields).subspan(count));
}

InstanceBuilder::Known InstanceBuilder::named_output(const Binding& binding, const std::string& name) {
  const Known result = use(binding.args[0]);
  if (!result.value) return {};
  if (result.output_names == nullptr || result.output_names->empty()) {
    fail(
        "cannot take the output {:?} of {}\nonly what an imported model has just returned has names; take a "
        "field by its number",
        name, describe(result));
  }
  const std::vector<std::string>& names = *result.output_names;
  const auto outputs = names.size() == 1 ? std::vector{Known{result.value, result.term}} : fields_of(result);
  if (!outputs) return {};
  std::vector<Known> matches;
  for (size_t i = 0; i < std::min(names.size(), outputs->size()); ++i) {
    if (names[i] == name) return (*outputs)[i];
    if (fnmatch(name.c_str(), names[i].c_str(), FNM_NOESCAPE) == 0) matches.push_back((*outputs)[i]);
  }
  if (matches.empty())
    fail("there is no output named {:?}{}\nthe outputs are: {}", name, did_you_mean(name, names),
         comma_separated(names));
  return tuple_of(binding, matches);
}

InstanceBuilder::Known InstanceBuilder::map_tuple(const Binding& binding) {
  const auto fields = fields_of(use(binding.args[1]));
  if (!fields) return {};
  std::vector<Known> results;
  for (const Known& field : *fields) {
    const Binding& call =
        spelled_out(binding, 1 + results.size(), node::Apply{}, {binding.args[0], stand_in(field)});
    results.push_back(build(call, node::Apply{}));
  }
  return tuple_of(binding, results);
}

InstanceBuilder::Known InstanceBuilder::logic(const Binding& binding, const Block& right_side, bool is_and) {
  const Type condition = TensorType{DType::Bool, {}};
  const Known left = use(binding.args[0]);
  Known right;
  Block second = builder_.block([&] {
    const Scope scope(*this);
    right = block(right_side);
    return right.value ? right.value : builder_.tuple({});
  });
  if (!left.value) return {};
  const bool left_is_scalar = builder_.type(left.value) == condition;
  if (!right.value) {
    // Neither a recursive call nor `fail` has a type of its own yet.
    const bool is_open =
        left_is_scalar && right.term != kNoTerm && terms_.kind_of(right.term) == Terms::Kind::Hole;
    if (!is_open) return {};
    terms_.unify(right.term, terms_.from_type(condition));
    return known({}, right.term);
  }
  if (!left_is_scalar || builder_.type(right.value) != condition)
    return {builder_.call(is_and ? "logical_and" : "logical_or",
                          {left.value, builder_.splice(std::move(second))})};
  Block decided = builder_.block([&] { return builder_.integer(DType::Bool, is_and ? 0 : 1); });
  if (is_and) std::swap(decided, second);
  return {builder_.branch(left.value, std::move(decided), std::move(second))};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Shorthand& shorthand) {
  using enum node::Shorthand::Kind;
  switch (shorthand.kind) {
    case Spread: is_spread_[binding.result.id] = true; return use(binding.args[0]);
    case Unpack:
    case UnpackWithRest: return unpack(binding, shorthand.count, shorthand.kind == UnpackWithRest);
    case NamedOutput: return named_output(binding, shorthand.name);
    case MapTuple: return map_tuple(binding);
    case And:
    case Or: return logic(binding, shorthand.right, shorthand.kind == And);
  }
  internal_error("a shorthand is of no kind");
}

}  // namespace relay::compiler::types
