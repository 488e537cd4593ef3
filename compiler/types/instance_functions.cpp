#include <algorithm>
#include <utility>

#include "compiler/types/convert.h"
#include "compiler/types/instance_builder.h"
#include "runtime/wording.h"

namespace relay::compiler::types {
namespace {

bool all_known(const std::vector<Type>& types) {
  return std::ranges::all_of(types, [](const Type& type) { return static_cast<bool>(type); });
}

void expect_count(size_t given, size_t expected, const std::string& callee,
                  const Function* declared = nullptr) {
  if (given == expected) return;
  const auto name = [&](const Parameter& one) { return "%" + declared->values[one.value.id].name; };
  const bool has_names = declared != nullptr && expected != 0;
  fail("{} takes {}, but is given {}{}", callee, count_of(expected, "argument"), given,
       has_names ? "\nits parameters are " + comma_separated(declared->parameters, name) : "");
}

/// The builder checks tensors against a signature itself, and knows its named sizes.
Value adapt(Builder& builder, Value value, const Type& type, std::string_view what) {
  return holds_only_tensors(type) ? value : convert(builder, value, erase_symbols(type), what);
}

}  // namespace

Use& InstanceBuilder::use_of(Template& source, const Value& place) {
  Use& use = instance_->uses[&place];
  if (use.signature.whole == kNoTerm) use.signature = instances_.fresh_signature(source);
  return use;
}

InstanceBuilder::Known InstanceBuilder::use(const Value& place) {
  const Known& definition = values_[place.id];
  if (!definition.generic) return definition;
  Template& source = *definition.generic;
  Use& use = use_of(source, place);
  return known(closure_for(use, source), use.signature.whole);
}

Value InstanceBuilder::closure_for(Use& use, Template& source) {
  if (!source.lambda) return prepare_global(use, source) ? builder_.function_ref(use.instance->id) : Value();
  instances_.attach(use, source, *instance_, builder_.location());
  if (!use.instance) return {};
  Instance& instance = *use.instance;
  if (std::exchange(instance.attempt, number_) == number_) return instance.closure;
  // The next attempt builds it where it is defined. Trying it here tells its result's type one attempt
  // sooner.
  instance.closure = {};
  instances_.mark_stale(root_.id);
  if (instances_.may_go_deeper()) {
    builder_.block([&] {
      closure(instance);
      return builder_.tuple({});
    });
  }
  return {};
}

std::vector<Type> InstanceBuilder::declared_types(Instance& instance, bool with_result) {
  const Template& source = *instance.source;
  const Scope scope(*this);
  instance_ = &instance;
  const auto defined = [&](const Dim& symbol) -> std::optional<Dim> {
    if (const auto own = instance.sizes.find(symbol); own != instance.sizes.end()) return own->second;
    return source.lambda ? find_size(symbol) : std::nullopt;
  };
  const auto defining = [&](const Dim& symbol) {
    if (!defined(symbol)) instance.sizes.emplace(symbol, Dim::size(symbol.atom()->name));
    return defined(symbol);
  };
  std::vector<Type> types;
  for (size_t i = 0; i < source.parameters.size(); ++i) {
    const Type& annotation = source.parameters[i].type;
    types.push_back(annotation ? lower(annotation, defining) : resolve(instance.signature.parameters[i]));
  }
  if (with_result) {
    types.push_back(source.result_type ? lower(source.result_type, defined)
                                       : resolve(instance.signature.result));
  }
  return types;
}

bool InstanceBuilder::prepare_global(Use& use, Template& source) {
  instances_.attach(use, source, *instance_, builder_.location());
  if (!use.instance) {
    resolve(terms_.compound(Terms::Kind::Tuple, use.signature.type_arguments));
    return false;
  }
  Instance& callee = *use.instance;
  if (callee.is_imported) return true;
  if (!source.result_type && instances_.may_go_deeper()) instances_.settle(callee);
  callee.callers.insert(root_.id);
  callee.result_guessed = !callee.result_exact;
  const std::vector<Type> types = declared_types(callee, callee.result_guessed);
  if (!all_known(types)) return false;
  Function& declared = instances_.typed.functions[callee.id];
  declared.parameters.resize(source.parameters.size());
  for (size_t i = 0; i < source.parameters.size(); ++i) declared.parameters[i].type = types[i];
  if (callee.result_guessed) declared.result_type = types.back();
  return true;
}

/// Functions go last: the other arguments fix the types that they are made for.
std::optional<Values> InstanceBuilder::pass_arguments(std::span<const Value> args,
                                                      const std::vector<Term>& parameters,
                                                      const std::string& callee, std::string_view noun,
                                                      const Function* declared) {
  Values values(args.size());
  for (const bool functions : {false, true}) {
    for (size_t i = 0; i < args.size(); ++i) {
      const Known given = values_[args[i].id];
      const bool is_function = given.generic || (given.term != kNoTerm && terms_.is_function(given.term));
      if (values[i] || (is_function && !functions)) continue;
      const auto what = [&] {
        if (declared != nullptr) return argument_name(i, callee, declared);
        return noun.empty() ? callee : fmt::format("{} {} of {}", noun, i + 1, callee);
      };
      expect(given.generic ? Known{{}, use_of(*given.generic, args[i]).signature.whole} : given,
             parameters[i], what);
      values[i] = use(args[i]).value;
    }
  }
  if (std::ranges::count(values, Value()) > 0) return std::nullopt;
  return values;
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Call& call) {
  Template& source = instances_.global(call.function);
  expect_count(binding.args.size(), source.parameters.size(), source.name, source.function);
  Use& use = use_of(source, binding.result);
  std::optional<Values> args =
      pass_arguments(binding.args, use.signature.parameters, source.name, "argument", source.function);
  if (!prepare_global(use, source) || !args) return known({}, use.signature.result);
  const FunctionId callee = use.instance->id;
  for (size_t i = 0; i < args->size(); ++i) {
    const Type type = instances_.typed.functions[callee].parameters[i].type;
    (*args)[i] = adapt(builder_, (*args)[i], type, argument_name(i, source.name, source.function));
  }
  Known result = known(builder_.call_function(callee, std::move(*args)), use.signature.result);
  result.output_names = &source.function->output_names;
  return result;
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Apply&) {
  const Value& place = binding.args[0];
  const std::span<const Value> given = std::span(binding.args).subspan(1);
  const Known callee = values_[place.id];
  const std::string& own_name = function_.values[place.id].name;
  const std::string name = own_name.empty() ? "this function" : "%" + own_name;
  const Term term = callee.generic ? use_of(*callee.generic, place).signature.whole : term_of(callee);
  const auto parts = parts_as(term, Terms::Kind::Function, given.size() + 1);
  if (!parts) {
    if (terms_.is_function(term)) expect_count(given.size(), terms_.parts_of(term).size() - 1, name);
    fail("only a function can be called, but this is {}", describe(callee));
  }
  std::optional<Values> args = pass_arguments(given, *parts, name);
  const Value function = use(place).value;
  if (!function || !args) return known({}, parts->back());
  const Type type = builder_.type(function);
  for (size_t i = 0; i < args->size(); ++i) {
    (*args)[i] = adapt(builder_, (*args)[i], type.as<FunctionType>()->parameters[i],
                       fmt::format("argument {} of {}", i + 1, name));
  }
  return known(builder_.apply(function, std::move(*args)), parts->back());
}

InstanceBuilder::Known InstanceBuilder::build(const Binding&, const node::FunctionRef& reference) {
  return {.generic = &instances_.global(reference.function)};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Lambda& lambda) {
  const auto [entry, is_new] = instance_->locals.try_emplace(&binding);
  Template& source = entry->second;
  if (is_new) {
    const std::string& name = function_.values[binding.result.id].name;
    source = {name.empty() ? "a local function" : "%" + name,
              lambda.parameters,
              lambda.result_type,
              lambda.type_parameters,
              &function_,
              &binding,
              instance_};
  }
  if (!source.is_generic() && source.instances.empty()) {
    instances_.add_instance(source, instances_.fresh_signature(source), instance_, binding.location);
  }
  for (Instance* instance : source.instances) {
    instance->attempt = number_;
    instance->closure = closure(*instance);
  }
  if (source.is_generic()) return {.generic = &source};
  return known(source.instances[0]->closure, source.instances[0]->signature.whole);
}

/// Null if it cannot be built yet.
Value InstanceBuilder::closure(Instance& instance) {
  const Binding& binding = *instance.source->lambda;
  const Block& body = binding.as<node::Lambda>()->body;
  const Known outside = values_[binding.result.id];
  const Scope scope(*this);
  instance_ = &instance;
  instance.sizes.clear();
  Value value;
  attempt(binding.location, [&] {
    const std::vector<Type> types = declared_types(instance, true);
    const bool is_typed = all_known(types);
    for (const auto& [symbol, size] : instance.sizes) define_size(symbol, is_typed ? size : Dim::any());
    const auto build_body = [&](Value self, const Values& parameters) {
      // Within itself, a local function has one type.
      values_[binding.result.id] = known(self, instance.signature.whole);
      const Value result = function_body(body, parameters);
      if (!is_typed) return builder_.tuple({});
      return result ? adapt(builder_, result, types.back(), "the result")
                    : builder_.failure({}, types.back());
    };
    if (is_typed) {
      value = builder_.lambda(std::span(types).first(types.size() - 1), types.back(), build_body);
    } else {
      builder_.block([&] { return build_body({}, Values(types.size() - 1)); });
    }
  });
  values_[binding.result.id] = outside;
  return value;
}

/// Null if the result cannot be built yet.
Value InstanceBuilder::function_body(const Block& body, const Values& parameters) {
  const Template& source = *instance_->source;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Value parameter = source.parameters[i].value;
    values_[parameter.id] = known(parameters[i], instance_->signature.parameters[i]);
    if (parameters[i]) builder_.set_name(parameters[i], function_.values[parameter.id].name);
  }
  const Known result = block(body);
  const bool fits = attempt(builder_.location(), [&] {
    expect(result, instance_->signature.result, [&] { return "the result of " + source.name; });
  });
  if (!result.value) note_skipped();
  return fits ? result.value : Value();
}

void InstanceBuilder::finish(Value result) {
  const bool infers =
      !root_.source->result_type && !root_.result_guessed && holds_only_tensors(builder_.type(result));
  Type type;
  if (!infers) {
    type = declared_types(root_, true).back();
    if (!type) return note_skipped();
    result = adapt(builder_, result, type, "the result");
  }
  Function& stored = instances_.typed.functions[root_.id];
  Function built = builder_.finish(stored.name, result, type);
  built.exported = stored.exported;
  built.output_names = function_.output_names;
  built.is_step = function_.is_step;
  built.list_access = function_.list_access;
  built.location = function_.location;
  if (root_.result_exact && built.result_type != stored.result_type) {
    for (const FunctionId caller : root_.callers) instances_.mark_stale(caller);
  }
  root_.result_exact = infers;
  stored = std::move(built);
}

Outcome InstanceBuilder::run() && {
  const Scope scope(*this);
  attempt(function_.location, [&] {
    const std::vector<Type> types = declared_types(root_, false);
    const bool is_typed = all_known(types);
    for (const auto& [symbol, size] : root_.sizes) define_size(symbol, is_typed ? size : Dim::any());
    Values parameters(types.size());
    for (size_t i = 0; is_typed && i < types.size(); ++i) {
      parameters[i] = builder_.parameter(types[i], function_.values[function_.parameters[i].value.id].name);
    }
    const Value result = function_body(function_.body, parameters);
    if (!outcome_.skipped) attempt(builder_.location(), [&] { finish(result); });
  });
  return std::move(outcome_);
}

}  // namespace relay::compiler::types
