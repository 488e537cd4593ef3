#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/types/convert.h"
#include "compiler/types/coverage.h"
#include "compiler/types/instance_builder.h"
#include "compiler/types/kernel_call.h"
#include "compiler/types/literals.h"
#include "runtime/wording.h"

namespace relay::compiler::types {

using Kind = Terms::Kind;

std::optional<Values> InstanceBuilder::built_arguments(const Binding& binding) {
  Values args;
  for (const Value& arg : binding.args) args.push_back(use(arg).value);
  if (std::ranges::count(args, Value()) > 0) return std::nullopt;
  return args;
}

InstanceBuilder::Known InstanceBuilder::build(const Binding&, const node::Constant& constant) {
  return {.value = builder_.constant(constant.value), .literal = constant.literal.get()};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::OpCall& call) {
  std::optional<Values> args = built_arguments(binding);
  if (!args) return {};
  std::vector<const Literal*> literals;
  for (const Value arg : binding.args) literals.push_back(values_[arg.id].literal);
  if (const std::optional<int> first = call.op->first_alike_input; first && *first < std::ssize(*args))
    give_literals_one_type(builder_, std::span(*args).subspan(*first), std::span(literals).subspan(*first));
  Known result = {builder_.call(*call.op, std::move(*args), substitute(call.attrs, sizes_in_scope()))};
  if (std::optional<Literal> combined = combine_literals(*call.op, literals))
    result.literal = &combined_literals_.emplace_back(*std::move(combined));
  return result;
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Tuple&) {
  std::vector<Known> fields;
  Values values;
  TupleType type;
  for (const Value& arg : binding.args) {
    const Value field = fields.emplace_back(use(arg)).value;
    if (!field) continue;
    values.push_back(field);
    type.fields.push_back(builder_.type(field));
  }
  check_size(std::move(type));
  const Value tuple = values.size() == fields.size() ? builder_.tuple(std::move(values)) : Value();
  if (tuple && std::ranges::all_of(fields, [](const Known& field) { return field.term == kNoTerm; }))
    return {tuple};
  std::vector<Term> parts;
  for (size_t i = 0; i < fields.size(); ++i) {
    parts.push_back(term_of(fields[i]));
    if (parts[i] != kNoTerm) continue;
    parts[i] = holes(binding, fields.size())[i];
    terms_.flow(kNoTerm, parts[i]);
  }
  return known(tuple, terms_.compound(Kind::Tuple, std::move(parts)));
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Project& project) {
  const Known tuple = use(binding.args[0]);
  Term field = kNoTerm;
  if (tuple.term != kNoTerm && terms_.kind_of(tuple.term) != Kind::Hole) {
    const std::vector<Term>& fields = terms_.parts_of(tuple.term);
    if (terms_.kind_of(tuple.term) != Kind::Tuple || project.index >= std::ssize(fields)) {
      fail("{} has no field {}", describe(tuple), project.index);
    }
    field = fields[project.index];
  }
  return known(tuple.value ? builder_.project(tuple.value, project.index) : Value(), field);
}

std::vector<Term> InstanceBuilder::field_terms(ConstructorId constructor,
                                               const std::vector<Term>& arguments) {
  const std::vector<Type>& fields = instances_.parsed.constructor(constructor).fields;
  std::vector<Term> terms(fields.size(), kNoTerm);
  if (std::ranges::count(arguments, kNoTerm) > 0) return terms;
  const std::vector<std::string>& names = instances_.parsed.types[constructor.type].type_parameters;
  const auto argument = [&](const std::string& name) {
    return arguments[std::ranges::find(names, name) - names.begin()];
  };
  std::ranges::transform(fields, terms.begin(),
                         [&](const Type& field) { return terms_.from_type(field, argument); });
  return terms;
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Construct& construct) {
  const Module& module = instances_.parsed;
  const TypeDefinition& definition = module.types[construct.constructor.type];
  const std::vector<Term>& arguments = holes(binding, definition.type_parameters.size());
  const Term term = terms_.compound(Kind::Data, arguments, definition.name);
  const std::string& name = module.constructor(construct.constructor).name;
  if (const size_t count = module.constructor(construct.constructor).fields.size();
      count != binding.args.size())
    fail("{} takes {}, but is given {}", name, count_of(count, "field"), binding.args.size());
  std::optional<Values> fields =
      pass_arguments(binding.args, field_terms(construct.constructor, arguments), name, "field");
  const Type type = resolve(term);
  if (!fields || !type) return known({}, term);
  const DataType& data = *type.as<DataType>();
  const std::vector<Type> types = module.field_types(construct.constructor, data);
  for (size_t i = 0; i < types.size(); ++i) {
    (*fields)[i] = convert(builder_, (*fields)[i], types[i], fmt::format("field {} of {}", i + 1, name));
  }
  return {builder_.construct(construct.constructor, data, std::move(*fields)), term};
}

Value InstanceBuilder::arm(const Binding& owner, const Block& body, Term joined, bool& built) {
  const Scope scope(*this);
  const Known result = block(body);
  Value value;
  attempt(result_location(body, owner.location), [&] {
    if (!terms_.flow(term_of(result), joined)) {
      fail("this branch gives {}, but another gives {}", describe(result), terms_.describe(joined));
    }
    if (!result.value) return;
    // The builder joins tensors itself, and keeps what it knows of their sizes.
    if (holds_only_tensors(builder_.type(result.value))) {
      value = result.value;
    } else if (const Type type = resolve(joined)) {
      value = convert(builder_, result.value, type, "this branch's result");
    }
  });
  built &= static_cast<bool>(value);
  return value ? value : builder_.tuple({});
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::If& branch) {
  const Known condition = use(binding.args[0]);
  expect(condition, terms_.from_type(TensorType{DType::Bool, {}}), [] { return "the condition"; });
  const Term joined = holes(binding, 1)[0];
  bool built = static_cast<bool>(condition.value);
  Block then = builder_.block([&] { return arm(binding, branch.then, joined, built); });
  Block otherwise = builder_.block([&] { return arm(binding, branch.otherwise, joined, built); });
  builder_.set_location(binding.location);
  return known(built ? builder_.branch(condition.value, std::move(then), std::move(otherwise)) : Value(),
               joined);
}

void InstanceBuilder::type_pattern(const Pattern& pattern, Term subject,
                                   std::vector<std::pair<Value, Term>>& variables) {
  if (pattern.kind == Pattern::Kind::Variable) variables.emplace_back(pattern.variable, subject);
  std::optional<std::vector<Term>> fields;
  if (pattern.kind == Pattern::Kind::Tuple) {
    fields = parts_as(subject, Kind::Tuple, pattern.fields.size());
    if (!fields) {
      fail("a pattern for a tuple of {} cannot match {}", pattern.fields.size(), terms_.describe(subject));
    }
  } else if (pattern.kind == Pattern::Kind::Constructor) {
    const TypeDefinition& type = instances_.parsed.types[pattern.constructor.type];
    // A field's type may be larger than the whole's, so nested patterns must meet the limits on types too.
    terms_.resolve(subject);
    const auto arguments = parts_as(subject, Kind::Data, type.type_parameters.size(), type.name);
    if (!arguments) {
      fail("the pattern {} is for a {}, and cannot match {}",
           type.constructors[pattern.constructor.index].name, type.name, terms_.describe(subject));
    }
    fields = field_terms(pattern.constructor, *arguments);
  }
  for (size_t i = 0; i < pattern.fields.size(); ++i) type_pattern(pattern.fields[i], (*fields)[i], variables);
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Match& match) {
  const Known subject = use(binding.args[0]);
  const Term subject_term = term_of(subject);
  const Term joined = holes(binding, 1)[0];
  bool built = static_cast<bool>(subject.value);
  std::vector<Clause> clauses;
  for (const Clause& clause : match.clauses) {
    std::vector<std::pair<Value, Term>> variables;
    type_pattern(clause.pattern, subject_term, variables);
    const auto body = [&](const Values& values) {
      for (size_t i = 0; i < variables.size(); ++i) {
        const auto [variable, term] = variables[i];
        values_[variable.id] = known(values[i], term);
        if (values[i]) builder_.set_name(values[i], function_.values[variable.id].name);
      }
      return arm(binding, clause.body, joined, built);
    };
    if (subject.value) {
      clauses.push_back(builder_.clause(subject.value, clause.pattern, body));
    } else {
      builder_.block([&] { return body(Values(variables.size())); });
    }
  }
  builder_.set_location(binding.location);
  if (subject.value && match.complete) {
    if (const std::optional<std::string> missing = missing_case(instances_.parsed, match.clauses)) {
      fail("this match does not cover {}\nadd a clause for it, or write match? to let it fail at run time",
           *missing);
    }
  }
  return known(built ? builder_.match(subject.value, std::move(clauses), match.complete) : Value(), joined);
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::RefNew&) {
  const Known first = use(binding.args[0]);
  const Term content = holes(binding, 1)[0];
  expect(first, content, [] { return "the content"; });
  const Term term = terms_.compound(Kind::Ref, {content});
  const Type type = resolve(content);
  if (!first.value || !type) return known({}, term);
  return {builder_.ref_new(convert(builder_, first.value, type, "the content"), type), term};
}

Term InstanceBuilder::content_of(const Known& reference) {
  const auto parts = parts_as(term_of(reference), Kind::Ref, 1);
  if (!parts) fail("expected a reference, but this is {}", describe(reference));
  return (*parts)[0];
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::RefRead&) {
  const Known reference = use(binding.args[0]);
  const Term content = content_of(reference);
  return known(reference.value ? builder_.ref_read(reference.value) : Value(), content);
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::RefWrite&) {
  const Known reference = use(binding.args[0]);
  const Known content = use(binding.args[1]);
  expect(content, content_of(reference), [] { return "the new content"; });
  if (!reference.value || !content.value) return known({}, terms_.compound(Kind::Tuple, {}));
  const Type type = builder_.type(reference.value).as<RefType>()->content;
  return {builder_.ref_write(reference.value, convert(builder_, content.value, type, "the new content"))};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Stream&) {
  const Known step = use(binding.args[0]);
  const Known controls = use(binding.args[1]);
  if (!step.value) return step;
  const Type type = stream_controls_type(builder_.type(step.value));
  expect(controls, terms_.from_type(type), [] { return "the tuple of controls"; });
  if (!controls.value) return known({}, term_of(step));
  return {builder_.stream(step.value, convert(builder_, controls.value, type, "the controls"))};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::StreamControls&) {
  const Known stream = use(binding.args[0]);
  return stream.value ? Known{builder_.stream_controls(stream.value)} : Known{};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::CallTir& call) {
  const std::optional<Values> inputs = built_arguments(binding);
  if (!inputs) return {};
  node::CallTir lowered = call;
  for (Dim& size : lowered.sizes) size = substitute(size, sizes_in_scope());
  if (call.out_type) {
    lowered.out_type = lower(call.out_type, sizes_in_scope());
    if (!lowered.out_type) return {};
  }
  return {call_kernel(builder_, lowered, *inputs)};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::AxisLength& length) {
  define_size(length.symbol, Dim::any());
  if (const Value tensor = use(binding.args[0]).value) {
    define_size(length.symbol, builder_.shape(tensor)[normalize_axis(length.axis, builder_.rank(tensor))]);
  }
  return {};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::ScalarValue& scalar) {
  define_size(scalar.symbol, Dim::any());
  const Known source = use(binding.args[0]);
  if (!source.value) return {};
  const std::string name = to_string(scalar.symbol);
  if (builder_.rank(source.value) != 0 || !is_integer(builder_.dtype(source.value))) {
    fail("{} must be an integer scalar, but is {}", name, describe(source));
  }
  const Dim value = builder_.to_dim(source.value);
  if (provably(scalar.symbol >= 0)) builder_.require(value >= 0, "the size {} cannot be {}", name, value);
  define_size(scalar.symbol, value);
  return {};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding&, const node::Check& check) {
  const SymbolMap sizes = sizes_in_scope();
  const Dim condition = substitute(check.requirement.condition, sizes);
  builder_.require({!equal(condition, 0), substitute(check.requirement.message, sizes)});
  return {};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Fail& failure) {
  const Term term = holes(binding, 1)[0];
  const Type type = resolve(term);
  return known(type ? builder_.failure(substitute(failure.message, sizes_in_scope()), type) : Value(), term);
}

InstanceBuilder::Known InstanceBuilder::build(const Binding&, const node::RandomKey&) {
  return {builder_.random_key()};
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Print& print) {
  const Value shown = use(binding.args[0]).value;
  return shown ? Known{builder_.print(print.label, shown)} : known({}, terms_.compound(Kind::Tuple, {}));
}

InstanceBuilder::Known InstanceBuilder::build(const Binding& binding, const node::Alias&) {
  const auto& [annotation, name] = function_.values[binding.result.id];
  const auto* function = annotation.as<FunctionType>();
  if (!annotation || (function && !function->type_parameters.empty())) return values_[binding.args[0].id];
  const Term term = term_for(annotation);
  const std::optional<Values> source = pass_arguments(binding.args, {term}, "%" + name, "");
  define_sizes_from(annotation, source ? source->front() : Value());
  const Type type = source ? lower(annotation, sizes_in_scope()) : Type();
  return known(type ? convert(builder_, source->front(), type, "%" + name) : Value(), term);
}

}  // namespace relay::compiler::types
