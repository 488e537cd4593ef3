#include "compiler/types/instances.h"

#include <algorithm>
#include <utility>

#include "compiler/tir/kernel.h"
#include "compiler/types/instance_builder.h"

namespace relay::compiler::types {
namespace {

constexpr int kMaxCopies = 50'000;
/// How many instances of one function may each need the next.
constexpr int kMaxRecursiveCopies = 64;
constexpr int kMaxEagerDepth = 64;

/// A parsed function gives no type to its first value.
bool is_typed(const Function& function) { return static_cast<bool>(function.values.at(0).type); }

}  // namespace

bool Template::annotates_parameters() const {
  return std::ranges::all_of(parameters, [](const Parameter& p) { return static_cast<bool>(p.type); });
}

Term Instance::type_variable(const std::string& name) const {
  const std::vector<std::string>& names = source->type_parameters;
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return signature.type_arguments[found - names.begin()];
  if (!source->owner) fail("the type parameter {} is used outside the function that has it", name);
  return source->owner->type_variable(name);
}

Instances::Instances(const Module& parsed_module)
    : parsed(parsed_module),
      typed{.types = parsed.types, .kernels = parsed.kernels},
      terms(parsed, [this](FunctionId reader) { mark_stale(reader); }) {
  for (const Function& function : parsed.functions) {
    globals_.push_back({"@" + function.name, function.parameters, function.result_type,
                        function.type_parameters, &function});
    names_.insert(function.name);
  }
  for (const auto& kernel : parsed.kernels) names_.insert(kernel->name);
  for (FunctionId id = 0; id < std::ssize(parsed.functions) && is_typed(parsed.functions[id]); ++id)
    add_typed(id);
}

/// Typed functions come first, and so keep the ids by which they call each other.
void Instances::add_typed(FunctionId function) {
  Instance& instance = add_root(function);
  typed.functions[function] = parsed.functions[function];
  instance.stale = false;
  instance.result_exact = true;
  instance.is_imported = true;
}

Instance& Instances::add_root(FunctionId function) {
  Template& source = globals_[function];
  try {
    Instance& instance = add_instance(source, fresh_signature(source), nullptr, source.function->location);
    typed.functions[instance.id].exported = source.function->exported;
    source.shared[""] = &instance;
    return instance;
  } catch (const Error& error) {
    fail_at(source.function->location, "{}", error.what());
  }
}

Signature Instances::fresh_signature(Template& source) {
  Instance scope{&source};
  Signature& signature = scope.signature;
  for (size_t i = 0; i < source.type_parameters.size(); ++i) signature.type_arguments.push_back(terms.hole());
  const auto term_of = [&](const Type& annotation) {
    if (!annotation) return terms.hole();
    return terms.from_type(annotation, [&](const std::string& name) { return scope.type_variable(name); });
  };
  for (const Parameter& parameter : source.parameters)
    signature.parameters.push_back(term_of(parameter.type));
  signature.result = term_of(source.result_type);
  std::vector<Term> parts = signature.parameters;
  parts.push_back(signature.result);
  signature.whole = terms.compound(Terms::Kind::Function, std::move(parts));
  return signature;
}

std::string Instances::unique_name(const Template& source) {
  const std::string& name = source.function->name;
  if (source.instances.empty()) return name;
  for (size_t number = source.instances.size();; ++number) {
    if (const auto [entry, is_new] = names_.insert(fmt::format("{}_{}", name, number)); is_new) return *entry;
  }
}

Instance& Instances::add_instance(Template& source, const Signature& signature, Instance* creator,
                                  const Location& place) {
  const bool is_copy = !source.instances.empty() || (source.lambda && source.is_generic());
  if (is_copy && ++copies_ > kMaxCopies) {
    fail("generic functions would need more than {} copies\nannotate the parameters of {}", kMaxCopies,
         source.name);
  }
  Instance& instance = instances_.emplace_back(Instance{&source, signature, creator, place});
  if (!source.lambda) {
    instance.id = static_cast<FunctionId>(functions_.size());
    functions_.push_back(&instance);
    outcomes_.emplace_back();
    typed.functions.push_back({.name = unique_name(source)});
    mark_stale(instance.id);
  }
  source.instances.push_back(&instance);
  return instance;
}

/// The instance that the use is a recursive call of, if any. Its lengths widen to cover the use.
Instance* Instances::recursive_instance(const Template& source, const Signature& signature, Instance& user) {
  if (source.instances.empty()) return nullptr;
  const auto alike = [&](Term a, Term b) { return terms.same_structure(a, b); };
  int copies = 0;
  for (Instance* outer = &user; outer; outer = outer->creator) {
    if (outer->source != &source) continue;
    if (std::ranges::equal(outer->signature.type_arguments, signature.type_arguments, alike) &&
        alike(outer->signature.whole, signature.whole)) {
      return outer;
    }
    if (++copies == kMaxRecursiveCopies) {
      fail(
          "{} calls itself at ever new types\na function is compiled once for each type, at most {} times in "
          "a row",
          source.name, kMaxRecursiveCopies);
    }
  }
  return nullptr;
}

void Instances::attach(Use& use, Template& source, Instance& user, const Location& place) {
  if (use.instance) return;
  const Signature& signature = use.signature;
  std::vector<Term> open = signature.type_arguments;
  for (size_t i = 0; i < source.parameters.size(); ++i) {
    if (!source.parameters[i].type) open.push_back(signature.parameters[i]);
  }
  std::optional<std::string> key = "";
  for (const Term term : open) {
    const Type type = terms.resolve(term);
    if (!type) key.reset();
    if (key) *key += to_string(type) + ';';
  }
  // A body can tell its caller something only through the parts of its signature that are not written.
  if (!key && source.annotates_parameters() && source.result_type) return;
  // An instance made for unknown types cannot be shared, and a chain of such would double at each link.
  const auto is_hole = [&](Term term) { return terms.kind_of(term) == Terms::Kind::Hole; };
  if (!use.is_overdue && std::ranges::any_of(signature.parameters, is_hole)) {
    waiting_.emplace_back(&use, terms.reader);
    return;
  }

  const auto shared = key ? source.shared.find(*key) : source.shared.end();
  Instance* instance =
      shared != source.shared.end() ? shared->second : recursive_instance(source, signature, user);
  if (!instance) {
    use.instance = &add_instance(source, signature, &user, place);
    if (key) source.shared[*key] = use.instance;
    return;
  }
  const auto unify = [&](Term a, Term b) { return terms.unify(a, b); };
  if (!std::ranges::equal(signature.type_arguments, instance->signature.type_arguments, unify) ||
      !unify(signature.whole, instance->signature.whole)) {
    fail("{} is {}, but is used as {}", source.name, terms.describe(instance->signature.whole),
         terms.describe(signature.whole));
  }
  use.instance = instance;
}

void Instances::mark_stale(FunctionId id) {
  if (!std::exchange(functions_[id]->stale, true)) queue_.push_back(id);
}

bool Instances::may_go_deeper() const { return depth < kMaxEagerDepth; }

void Instances::settle(Instance& instance) {
  if (instance.running) return;
  const int outer = std::exchange(terms.reader, instance.id);
  instance.running = true;
  // No attempt can cure the error of too many copies.
  while (std::exchange(instance.stale, false) && copies_ <= kMaxCopies) {
    Outcome outcome = InstanceBuilder(*this, instance).run();
    outcomes_[instance.id] = std::move(outcome);
  }
  instance.running = false;
  terms.reader = outer;
}

/// Returns whether any use was still waiting.
bool Instances::stop_waiting() {
  for (const auto& [use, holder] : std::exchange(waiting_, {})) {
    if (use->instance) continue;
    use->is_overdue = true;
    mark_stale(holder);
  }
  return !queue_.empty();
}

/// For when nothing is stale. Returns whether all is typed.
bool Instances::finish_or_fill_holes() {
  std::vector<Term> unresolved;
  for (const Outcome& outcome : outcomes_) {
    if (outcome.error) std::rethrow_exception(outcome.error);
    unresolved.insert(unresolved.end(), outcome.unresolved.begin(), outcome.unresolved.end());
  }
  const auto unfinished =
      std::ranges::find_if(outcomes_, [](const Outcome& o) { return o.skipped.has_value(); });
  if (unfinished == outcomes_.end()) return true;
  for (const Instance* root : functions_) {
    if (root->creator) break;
    const Function& function = *root->source->function;
    for (size_t i = 0; i < function.parameters.size(); ++i) {
      if (terms.resolve(root->signature.parameters[i])) continue;
      fail_at(function.location,
              "cannot infer the type of the parameter %{0} of @{1}\n"
              "write it out, as in %{0}: Tensor[(1, 3), float32]",
              function.values[function.parameters[i].value.id].name, function.name);
    }
  }
  if (!terms.fill_holes(unresolved)) fail_at(*unfinished->skipped, "cannot infer the type of this");
  return false;
}

Module Instances::solve() && {
  do {
    for (; !queue_.empty(); queue_.pop_front()) settle(*functions_[queue_.front()]);
  } while (stop_waiting() || !finish_or_fill_holes());
  return std::move(typed);
}

}  // namespace relay::compiler::types
