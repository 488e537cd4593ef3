// Builder: functions, structures and control.

#include "compiler/ir/builder.h"

#include <algorithm>

#include "compiler/ir/builder_state.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/support/limits.h"

namespace relay::compiler {
namespace {

/// Whether a value of type `actual` has every size that `expected` states, with no need to check.
bool satisfies(const Type& actual, const Type& expected) {
  if (const auto* tensor = expected.as<TensorType>()) {
    return std::ranges::equal(
        actual.as<TensorType>()->shape, tensor->shape,
        [](const Dim& has, const Dim& wanted) { return wanted.is_any() || has == wanted; });
  }
  // Sizes inside other types are checked as a tensor is taken out.
  const auto* tuple = expected.as<TupleType>();
  return tuple == nullptr || std::ranges::equal(actual.as<TupleType>()->fields, tuple->fields, satisfies);
}

/// Symbols cannot be checked inside a function, data or reference type, so they stand for `?` there.
Type erase_hidden_symbols(const Type& type) {
  if (type.as<TensorType>() != nullptr || !has_symbols(type)) return type;
  return type.as<TupleType>() != nullptr ? map_children(type, erase_hidden_symbols) : erase_symbols(type);
}

/// Binds each symbol that stands alone in `declared` to the size that `actual` has there.
void bind_symbols(const Type& declared, const Type& actual, std::unordered_map<Dim, Dim, Dim::Hash>& sizes) {
  if (const auto* tensor = declared.as<TensorType>()) {
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const Dim& size = actual.as<TensorType>()->shape[axis];
      if (tensor->shape[axis].is_symbol() && !size.is_any()) sizes.emplace(tensor->shape[axis], size);
    }
  } else if (const auto* tuple = declared.as<TupleType>()) {
    for (size_t i = 0; i < tuple->fields.size(); ++i)
      bind_symbols(tuple->fields[i], actual.as<TupleType>()->fields[i], sizes);
  }
}

}  // namespace

std::string argument_name(size_t index, std::string_view callee, const Function* declared) {
  // A model's inputs are in no text that the user could look at.
  const bool is_model = declared != nullptr && declared->location.source && declared->location.line() == 0;
  const Value parameter = is_model ? declared->parameters[index].value : Value{};
  const std::string name =
      parameter && parameter.id < std::ssize(declared->values) ? declared->values[parameter.id].name : "";
  return fmt::format("argument {} of {}{}", index + 1, callee, name.empty() ? "" : " (%" + name + ")");
}

Builder::Builder(const Module& module) : state_(std::make_unique<State>(module)) {}

Builder::~Builder() = default;

void Builder::set_location(Location location) { state_->location = std::move(location); }

const Location& Builder::location() const { return state_->location; }

void Builder::set_origin(const Op* origin) { state_->origin = origin; }

void Builder::set_name(Value value, std::string name) {
  std::string& current = state_->function.values[value.id].name;
  if (current.empty()) current = std::move(name);
}

const std::string& Builder::name(Value value) const { return state_->function.values[value.id].name; }

void Builder::name_after_weights(Value made, const Values& sources) {
  constexpr int64_t kSmallestWeight = 16;
  const auto size = [&](Value value) {
    const Type whole = type(value);
    return whole.as<TensorType>() != nullptr ? product(shape(value)).constant().value_or(0) : 0;
  };
  if (sources.empty()) return;
  const Value largest = std::ranges::max(sources, {}, size);
  if (size(largest) >= kSmallestWeight && size(made) >= size(largest) / 8) set_name(made, name(largest));
}

const Module& Builder::module() const { return state_->module; }

Type Builder::type(Value value) const { return state_->function.type_of(value); }

const TensorType& Builder::tensor_type(Value value) const {
  const Type& found = state_->function.type_of(value);
  const auto* tensor = found.as<TensorType>();
  if (tensor == nullptr) state_->reject(fmt::format("needs a tensor, not {}", to_string(found)));
  return *tensor;
}

const Binding* Builder::definition(Value value) const {
  const auto& found = state_->facts[value.id].definition;
  return found ? &*found : nullptr;
}

Value Builder::add_parameter(const Type& annotation, std::string name, std::vector<Parameter>& parameters) {
  const Type declared = erase_hidden_symbols(annotation);
  Type received = erase_symbols(declared);
  if (const auto* tensor = declared.as<TensorType>()) {
    if (tensor->rank() > kMaxRank) state_->reject(fmt::format("a tensor may have at most {} axes", kMaxRank));
    Shape shape;
    for (const Dim& dim : tensor->shape) {
      const bool defines =
          dim.is_symbol() && !state_->is_defined(dim) && std::ranges::find(shape, dim) == shape.end();
      if (dim.is_constant() && dim.constant_term() < 0)
        state_->reject(fmt::format("{} has a negative size", to_string(declared)));
      shape.push_back(dim.is_constant() || defines ? dim : Dim::size());
    }
    at_place(location(), [&] { check_element_count(shape); });
    received = TensorType{tensor->dtype, std::move(shape)};
  }
  const Value value = state_->add_value(received);
  const std::string what = name.empty() ? argument_name(parameters.size(), "the function") : "%" + name;
  set_name(value, std::move(name));
  parameters.push_back({value, declared});
  state_->define_axes(value);
  define_field_symbols(value, declared);
  return refine(value, declared, what);
}

void Builder::define_field_symbols(Value value, const Type& declared) {
  if (const auto* tensor = declared.as<TensorType>()) {
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const Dim& dim = tensor->shape[axis];
      if (dim.is_symbol() && !state_->is_defined(dim)) state_->bind({}, node::AxisLength{dim, axis}, {value});
    }
  } else if (const auto* tuple = declared.as<TupleType>()) {
    for (size_t i = 0; i < tuple->fields.size(); ++i) {
      if (has_symbols(tuple->fields[i]))
        define_field_symbols(project(value, static_cast<int>(i)), tuple->fields[i]);
    }
  }
}

Value Builder::parameter(const Type& declared, std::string name) {
  return add_parameter(declared, std::move(name), state_->function.parameters);
}

Function Builder::finish(std::string name, Value result, const Type& result_type) {
  std::vector<Dim> named;
  for (const Parameter& parameter : state_->function.parameters) collect_symbols(parameter.type, named);
  const Type signature =
      map_dims(erase_hidden_symbols(result_type ? result_type : type(result)), [&](const Dim& dim) {
        const auto is_named = [&](const AtomRef& symbol) {
          return std::ranges::find(named, symbol.get(), &Dim::atom) != named.end();
        };
        return std::ranges::all_of(dim.symbols(), is_named) ? dim : Dim::any();
      });
  expect(result, signature, "the result of @" + name);
  Function function = std::move(state_->function);
  function.name = std::move(name);
  function.result_type = signature;
  function.body = {std::move(state_->outermost.bindings), result};
  return function;
}

void Builder::require(Requirement requirement) {
  if (provably(requirement.condition)) return;
  if (requirement.condition == 0) state_->reject(to_string(requirement.message), true);
  const Fingerprint key = requirement.condition.fingerprint();
  if (state_->recall(State::Memo::Check, key) != nullptr) return;
  state_->remember(State::Memo::Check, key);
  auto& pieces = requirement.message.pieces;
  if (pieces.empty() || !std::holds_alternative<std::string>(pieces[0]))
    pieces.emplace(pieces.begin(), std::string());
  pieces[0] = state_->attribute(std::get<std::string>(pieces[0]));
  state_->bind({}, node::Check{std::move(requirement)}, {});
}

void Builder::assume(const Dim& condition) {
  state_->remember(State::Memo::Assumption, condition.fingerprint());
}

std::optional<bool> Builder::truth_of(const Dim& condition) const {
  if (condition.is_constant()) return condition != 0;
  if (state_->recall(State::Memo::Assumption, condition.fingerprint()) != nullptr) return true;
  if (state_->recall(State::Memo::Assumption, (!condition).fingerprint()) != nullptr) return false;
  return std::nullopt;
}

void Builder::expect(Value value, const Type& expected, std::string_view what) {
  const Type actual = type(value);
  if (!compatible(actual, expected)) {
    state_->reject(fmt::format("{} must be {}, but is {}", what, to_string(expected), to_string(actual)),
                   true);
  }
  if (satisfies(actual, expected)) return;
  if (const auto* tuple = expected.as<TupleType>()) {
    for (size_t i = 0; i < tuple->fields.size(); ++i) {
      expect(project(value, static_cast<int>(i)), tuple->fields[i], fmt::format("field {} of {}", i, what));
    }
    return;
  }
  const Shape& wanted = expected.as<TensorType>()->shape;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (wanted[axis].is_any()) continue;
    if (!state_->is_defined(wanted[axis])) {
      state_->reject(fmt::format(
          "the size {} of {} is unknown here\na named size must first stand alone in a parameter's shape",
          to_string(wanted[axis]), what));
    }
    require(equal(shape(value)[axis], wanted[axis]), "{} must have shape {}, but has {}", what, wanted,
            shape(value));
  }
}

Value Builder::refine(Value value, const Type& expected, std::string_view what) {
  expect(value, expected, what);
  if (satisfies(type(value), expected)) return value;
  if (const auto* wanted = expected.as<TupleType>()) {
    Values refined = fields(value);
    for (size_t i = 0; i < refined.size(); ++i) refined[i] = refine(refined[i], wanted->fields[i], what);
    return tuple(std::move(refined));
  }
  Shape sizes = shape(value);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim& wanted = expected.as<TensorType>()->shape[axis];
    if (!wanted.is_any() && !sizes[axis].is_constant()) sizes[axis] = wanted;
  }
  if (sizes == shape(value)) return value;
  return state_->emit(node::OpCall{&op_of(CoreOp::Reshape), {{"shape", sizes}}}, {value},
                      TensorType{dtype(value), sizes});
}

Value Builder::failure(Message message, const Type& type) {
  return state_->emit(node::Fail{std::move(message)}, {}, state_->widen(erase_hidden_symbols(type)));
}

Value Builder::tuple(Values fields) {
  TupleType result;
  for (const Value field : fields) result.fields.push_back(type(field));
  return state_->emit(node::Tuple{}, std::move(fields), std::move(result));
}

Value Builder::project(Value tuple, int index) {
  const Type whole = type(tuple);
  const auto* parts = whole.as<TupleType>();
  if (parts == nullptr || index < 0 || std::cmp_greater_equal(index, parts->fields.size())) {
    state_->reject(fmt::format("cannot take field {} of {}", index, to_string(whole)));
  }
  if (const Binding* made = definition(tuple); made != nullptr && made->as<node::Tuple>() != nullptr)
    return made->args[index];
  const Fingerprint key = {static_cast<uint64_t>(tuple.id), static_cast<uint64_t>(index)};
  if (const auto* known = state_->recall(State::Memo::Field, key)) return known->value;
  const Value field = state_->emit(node::Project{index}, {tuple}, parts->fields[index]);
  state_->remember(State::Memo::Field, key, {field});
  return field;
}

Values Builder::fields(Value tuple) {
  const Type whole = type(tuple);
  const auto* parts = whole.as<TupleType>();
  if (parts == nullptr) state_->reject(fmt::format("needs a tuple, not {}", to_string(whole)));
  Values result;
  for (size_t i = 0; i < parts->fields.size(); ++i) result.push_back(project(tuple, static_cast<int>(i)));
  return result;
}

void Builder::expect_arguments(const Values& args, std::span<const Type> expected, std::string_view callee,
                               const Function* declared) {
  if (args.size() != expected.size()) {
    state_->reject(fmt::format("{} takes {} argument{}, but is given {}", callee, expected.size(),
                               expected.size() == 1 ? "" : "s", args.size()));
  }
  for (size_t i = 0; i < args.size(); ++i) expect(args[i], expected[i], argument_name(i, callee, declared));
}

Value Builder::construct(ConstructorId constructor, const DataType& type, Values fields) {
  expect_arguments(fields, module().field_types(constructor, type), module().constructor(constructor).name);
  return state_->emit(node::Construct{constructor}, std::move(fields), erase_symbols(type));
}

Value Builder::ref_new(Value content, const Type& content_type) {
  const Type held = erase_symbols(content_type ? content_type : type(content));
  expect(content, held, "the reference's content");
  return state_->emit(node::RefNew{}, {content}, RefType{held});
}

Type Builder::content_type(Value reference) const {
  const Type found = type(reference);
  if (found.as<RefType>() == nullptr)
    state_->reject(fmt::format("expected a reference, but this is {}", to_string(found)));
  return found.as<RefType>()->content;
}

Value Builder::ref_read(Value reference) {
  return state_->emit(node::RefRead{}, {reference}, content_type(reference));
}

Value Builder::ref_write(Value reference, Value content) {
  expect(content, content_type(reference), "the reference's content");
  return state_->emit(node::RefWrite{}, {reference, content}, TupleType{});
}

Value Builder::stream(Value step, Value controls) {
  expect(controls, stream_controls_type(type(step)), "the controls");
  return state_->emit(node::Stream{}, {step, controls}, type(step));
}

Value Builder::stream_controls(Value stream) {
  return state_->emit(node::StreamControls{}, {stream}, stream_controls_type(type(stream)));
}

Value Builder::call_function(FunctionId function, Values args) {
  const Function& callee = module().functions[function];
  std::unordered_map<Dim, Dim, Dim::Hash> sizes;
  for (size_t i = 0; i < std::min(args.size(), callee.parameters.size()); ++i) {
    const Type& declared = callee.parameters[i].type;
    if (compatible(erase_symbols(declared), type(args[i]))) bind_symbols(declared, type(args[i]), sizes);
  }
  const auto at_this_call = [&](const Type& declared) {
    return map_dims(erase_hidden_symbols(declared), [&](const Dim& dim) {
      const auto is_bound = [&](const AtomRef& symbol) { return sizes.contains(Dim::from_atom(symbol)); };
      if (!std::ranges::all_of(dim.symbols(), is_bound)) return Dim::any();
      return substitute(dim, [&](const Dim& symbol) { return sizes.at(symbol); });
    });
  };
  std::vector<Type> expected;
  for (const Parameter& parameter : callee.parameters) expected.push_back(at_this_call(parameter.type));
  expect_arguments(args, expected, "@" + callee.name, &callee);
  return state_->emit(node::Call{function}, std::move(args), at_this_call(callee.result_type));
}

Value Builder::function_ref(FunctionId function) {
  const Function& target = module().functions[function];
  FunctionType signature = {.result = target.result_type};
  for (const Parameter& parameter : target.parameters) signature.parameters.push_back(parameter.type);
  return state_->emit(node::FunctionRef{function}, {}, erase_symbols(std::move(signature)));
}

Value Builder::apply(Value closure, Values args) {
  const Type callee = type(closure);
  const auto* signature = callee.as<FunctionType>();
  if (signature == nullptr) state_->reject(fmt::format("cannot call a value of type {}", to_string(callee)));
  expect_arguments(args, signature->parameters, "the function");
  args.insert(args.begin(), closure);
  return state_->emit(node::Apply{}, std::move(args), signature->result);
}

Block Builder::block(const std::function<Value()>& body) {
  State::Scope scope(*state_);
  const Location outer = location();
  const Value result = body();
  set_location(outer);
  return {std::move(scope.bindings), result};
}

Value Builder::splice(Block block) {
  for (Binding& binding : block.bindings) {
    if (const Dim* symbol = defined_symbol(binding))
      state_->remember(State::Memo::Symbol, symbol->atom()->fingerprint);
    state_->scope->bindings.push_back(std::move(binding));
  }
  return block.result;
}

Type Builder::join_results(const Type& so_far, const Block& next) const {
  const Type added = state_->widen(type(next.result));
  Type both = so_far ? join(so_far, added) : added;
  if (!both) {
    state_->reject(
        fmt::format("the branches give different types: {} and {}", to_string(so_far), to_string(added)));
  }
  return both;
}

Value Builder::branch(Value condition, Block then, Block otherwise) {
  expect(condition, TensorType{DType::Bool, {}}, "the condition");
  const Type result = join_results(join_results({}, then), otherwise);
  return state_->emit(node::If{std::move(then), std::move(otherwise)}, {condition}, result);
}

void Builder::bind_pattern(Pattern& pattern, const Type& subject, Values& variables) {
  if (pattern.kind == Pattern::Kind::Wildcard) return;
  if (pattern.kind == Pattern::Kind::Variable) {
    pattern.variable = state_->add_named_value(subject);
    state_->define_axes(pattern.variable);
    variables.push_back(pattern.variable);
    return;
  }
  std::optional<std::vector<Type>> parts;
  const auto* data = subject.as<DataType>();
  if (pattern.kind == Pattern::Kind::Tuple && subject.as<TupleType>() != nullptr) {
    parts = subject.as<TupleType>()->fields;
  } else if (pattern.kind == Pattern::Kind::Constructor && data != nullptr &&
             data->name == module().types[pattern.constructor.type].name) {
    parts = module().field_types(pattern.constructor, *data);
  }
  if (!parts || parts->size() != pattern.fields.size()) {
    state_->reject(fmt::format("this pattern cannot match a value of type {}", to_string(subject)));
  }
  for (size_t i = 0; i < parts->size(); ++i) bind_pattern(pattern.fields[i], (*parts)[i], variables);
}

Clause Builder::clause(Value subject, Pattern pattern, const std::function<Value(const Values&)>& body) {
  Block built = block([&] {
    Values variables;
    bind_pattern(pattern, type(subject), variables);
    return body(variables);
  });
  return {std::move(pattern), std::move(built)};
}

Value Builder::match(Value subject, std::vector<Clause> clauses, bool complete) {
  if (clauses.empty()) state_->reject("a match needs at least one clause");
  Type result;
  for (const Clause& next : clauses) result = join_results(result, next.body);
  return state_->emit(node::Match{std::move(clauses), complete}, {subject}, result);
}

Value Builder::lambda(std::span<const Type> parameter_types, const Type& result_type,
                      const std::function<Value(Value self, const Values& parameters)>& body) {
  const auto signature = [&](const Type& result) {
    return erase_symbols(FunctionType{{parameter_types.begin(), parameter_types.end()}, result});
  };
  const Value self = state_->add_value(signature(result_type));
  node::Lambda closure;
  closure.body = block([&] {
    Values parameters;
    for (const Type& declared : parameter_types)
      parameters.push_back(add_parameter(declared, {}, closure.parameters));
    const Value result = body(result_type ? self : Value{}, parameters);
    closure.result_type =
        result_type ? state_->widen(erase_hidden_symbols(result_type)) : erase_symbols(type(result));
    expect(result, closure.result_type, "the function's result");
    return result;
  });
  state_->function.values[self.id].type = signature(closure.result_type);
  state_->bind(self, std::move(closure), {});
  return self;
}

}  // namespace relay::compiler
