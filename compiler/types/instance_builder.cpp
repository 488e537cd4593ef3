#include "compiler/types/instance_builder.h"

#include <utility>

namespace relay::compiler::types {

InstanceBuilder::Scope::Scope(InstanceBuilder& attempt)
    : attempt_(attempt),
      instance_(attempt.instance_),
      sizes_(attempt.replaced_sizes_.size()),
      location_(attempt.builder_.location()) {
  ++attempt_.instances_.depth;
}

InstanceBuilder::Scope::~Scope() {
  for (auto& replaced = attempt_.replaced_sizes_; replaced.size() > sizes_; replaced.pop_back()) {
    const auto& [symbol, earlier] = replaced.back();
    attempt_.sizes_.erase(symbol);
    if (earlier) attempt_.sizes_.emplace(symbol, *earlier);
  }
  attempt_.instance_ = instance_;
  attempt_.builder_.set_location(location_);
  --attempt_.instances_.depth;
}

const Location& result_location(const Block& block, const Location& fallback) {
  const bool is_last = !block.bindings.empty() && block.bindings.back().result == block.result;
  return is_last ? block.bindings.back().location : fallback;
}

InstanceBuilder::InstanceBuilder(Instances& instances, Instance& root)
    : instances_(instances),
      terms_(instances.terms),
      root_(root),
      function_(*root.source->function),
      instance_(&root),
      number_(++instances.attempts),
      builder_(instances.typed),
      values_(function_.values.size()),
      is_spread_(values_.size()) {}

bool InstanceBuilder::attempt(const Location& location, const std::function<void()>& step) {
  builder_.set_location(location);
  try {
    step();
    return true;
  } catch (const LocatedError& error) {
    note_error(error);
  } catch (const Error& error) {
    note_error(LocatedError(location, error.what()));
  } catch (const SizeIsPending&) {
    // Whatever keeps that size unknown has been noted.
  }
  note_skipped();
  return false;
}

/// An error in a generic function depends on the types that it is used at, so it says where that was.
void InstanceBuilder::note_error(const LocatedError& error) {
  if (outcome_.error) return;
  constexpr int kMaxNotes = 4;
  std::string text = error.what();
  int notes = 0;
  for (const Instance* inner = instance_; inner->creator && notes < kMaxNotes; inner = inner->creator) {
    if (!inner->source->is_generic()) {
      if (inner->source->lambda) continue;
      break;
    }
    text += fmt::format("\n  in {}, as used at {}", inner->source->name, to_string(inner->first_use));
    ++notes;
  }
  outcome_.error = notes == 0 ? std::make_exception_ptr(error) : std::make_exception_ptr(Error(text));
}

void InstanceBuilder::note_skipped() {
  if (!outcome_.skipped) outcome_.skipped = builder_.location();
}

InstanceBuilder::Known InstanceBuilder::known(Value value, Term term) {
  if (!value) {
    note_skipped();
    if (const Type type = resolve(term)) value = builder_.failure({}, type);
  }
  return {value, value && builder_.type(value).as<TensorType>() ? kNoTerm : term};
}

Term InstanceBuilder::term_of(const Known& known) {
  return known.term == kNoTerm && known.value ? terms_.from_type(builder_.type(known.value)) : known.term;
}

Type InstanceBuilder::resolve(Term term) {
  Type type = terms_.resolve(term);
  if (!type && term != kNoTerm) outcome_.unresolved.push_back(term);
  return type;
}

const std::vector<Term>& InstanceBuilder::holes(const Binding& binding, size_t count) {
  std::vector<Term>& kept = instance_->holes[&binding];
  while (kept.size() < count) kept.push_back(terms_.hole());
  return kept;
}

std::optional<std::vector<Term>> InstanceBuilder::parts_as(Term term, Terms::Kind kind, size_t count,
                                                           const std::string& name) {
  if (term == kNoTerm) return std::vector<Term>(count, kNoTerm);
  if (terms_.kind_of(term) == Terms::Kind::Hole) {
    std::vector<Term> parts(count);
    for (Term& part : parts) part = terms_.hole();
    terms_.unify(term, terms_.compound(kind, std::move(parts), name));
  }
  if (terms_.kind_of(term) != kind || terms_.name_of(term) != name || terms_.parts_of(term).size() != count) {
    return std::nullopt;
  }
  return terms_.parts_of(term);
}

std::string InstanceBuilder::describe(const Known& known) {
  return known.value ? to_string(builder_.type(known.value)) : terms_.describe(known.term);
}

void InstanceBuilder::expect(const Known& known, Term expected, const Describe& what) {
  if (terms_.flow(term_of(known), expected)) return;
  const std::string wanted = terms_.describe(expected);
  fail("{} is {}, but must be {}", what(), describe(known),
       wanted == "_" ? "a part of itself: no type is infinite" : wanted);
}

Term InstanceBuilder::term_for(const Type& annotation) {
  return terms_.from_type(annotation,
                          [&](const std::string& name) { return instance_->type_variable(name); });
}

Type InstanceBuilder::lower(const Type& annotation, const SymbolMap& sizes) {
  if (const auto* variable = annotation.as<TypeVariable>())
    return resolve(instance_->type_variable(variable->name));
  if (const auto* tensor = annotation.as<TensorType>()) {
    TensorType lowered = *tensor;
    for (Dim& length : lowered.shape) {
      bool is_open = false;
      length = substitute(length, [&](const Dim& symbol) {
        const std::optional<Dim> value = sizes(symbol);
        is_open |= !value;
        return value;
      });
      if (is_open) length = Dim::any();
    }
    return lowered;
  }
  bool is_known = true;
  const Type lowered = map_children(annotation, [&](const Type& child) {
    const Type part = lower(child, sizes);
    is_known &= static_cast<bool>(part);
    return part ? part : child;
  });
  return is_known ? lowered : Type();
}

std::optional<Dim> InstanceBuilder::find_size(const Dim& symbol) const {
  const auto entry = sizes_.find(symbol);
  if (entry == sizes_.end()) return std::nullopt;
  if (entry->second.is_any()) throw SizeIsPending{};
  return entry->second;
}

SymbolMap InstanceBuilder::sizes_in_scope() const {
  return [this](const Dim& symbol) {
    const std::optional<Dim> value = find_size(symbol);
    if (!value) {
      fail(
          "the size {} is not known here\na size is defined where it first stands alone as the length of an "
          "axis",
          to_string(symbol));
    }
    return value;
  };
}

void InstanceBuilder::define_size(const Dim& symbol, const Dim& value) {
  const auto [entry, is_new] = sizes_.emplace(symbol, value);
  replaced_sizes_.emplace_back(symbol,
                               is_new ? std::nullopt : std::optional(std::exchange(entry->second, value)));
}

/// Defines the sizes that the annotation is the first to name. `value` is null if it is not built yet.
void InstanceBuilder::define_sizes_from(const Type& annotation, Value value) {
  if (const auto* tensor = annotation.as<TensorType>()) {
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const Dim& length = tensor->shape[axis];
      if (!length.is_symbol() || sizes_.contains(length)) continue;
      define_size(length, value ? builder_.shape(value)[axis] : Dim::any());
    }
  } else if (const auto* tuple = annotation.as<TupleType>()) {
    for (int i = 0; i < std::ssize(tuple->fields); ++i) {
      std::vector<Dim> symbols;
      collect_symbols(tuple->fields[i], symbols);
      if (!symbols.empty()) define_sizes_from(tuple->fields[i], value ? builder_.project(value, i) : value);
    }
  }
}

InstanceBuilder::Known InstanceBuilder::block(const Block& body) {
  const Location owner = builder_.location();
  for (const Binding& binding : body.bindings) {
    Known result;
    attempt(binding.location, [&] {
      if (const Binding* plain = without_spreads(binding))
        result = std::visit([&](const auto& node) { return build(*plain, node); }, plain->node);
      if (!binding.result || result.generic) return;
      if (!result.value) return note_skipped();
      result.value = builder_.with_plain_sizes(result.value);
      builder_.set_name(result.value, function_.values[binding.result.id].name);
    });
    if (binding.result) values_[binding.result.id] = result;
  }
  Known result;
  attempt(result_location(body, owner), [&] { result = use(body.result); });
  return result;
}

}  // namespace relay::compiler::types
