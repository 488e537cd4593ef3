#include "compiler/ir/rewriter.h"

#include "compiler/ir/walk.h"
#include "compiler/support/overloaded.h"

namespace relay::compiler {

Rewriter::Rewriter(const Function& source, Builder& builder, const Rewriter* outer)
    : source(source), b(builder), outer_(outer) {}

Function Rewriter::rewrite_function() {
  return rewrite_function([this](const Values& args) { return rewrite_body(args); });
}

Function Rewriter::rewrite_function(const std::function<Value(const Values&)>& body) {
  b.set_location(source.location);
  Values args;
  for (const Parameter& parameter : source.parameters) {
    args.push_back(b.parameter(parameter.type, source.values[parameter.value.id].name));
  }
  const Value result = body(args);
  b.set_location(source.location);
  Function function = b.finish(source.name, or_failure(result, source.result_type), source.result_type);
  function.output_names = source.output_names;
  function.exported = source.exported;
  function.has_loose_inputs = source.has_loose_inputs;
  function.labelled_result = source.labelled_result;
  function.is_fallback = source.is_fallback;
  function.is_step = source.is_step;
  function.list_access = source.list_access;
  function.location = source.location;
  return function;
}

Value Rewriter::rewrite_body(const Values& args) {
  for (size_t i = 0; i < args.size(); ++i) map(source.parameters[i].value, args[i]);
  return rewrite_block(source.body);
}

Value Rewriter::mapped(Value old) const {
  const auto found = values_.find(old.id);
  if (found != values_.end()) return found->second;
  return outer_ != nullptr ? outer_->mapped(old) : Value{};
}

void Rewriter::map(const Dim& old_symbol, const Dim& size) { symbols_.insert_or_assign(old_symbol, size); }

void Rewriter::map(Value old, Value value) {
  values_[old.id] = value;
  b.set_name(value, source.values[old.id].name);
}

SymbolMap Rewriter::symbols() const {
  return [this](const Dim& symbol) -> std::optional<Dim> {
    const auto found = symbols_.find(symbol);
    if (found != symbols_.end()) return found->second;
    return outer_ != nullptr ? outer_->symbols()(symbol) : std::nullopt;
  };
}

Dim Rewriter::mapped(const Dim& old) const {
  const SymbolMap known = symbols();
  for (const AtomRef& symbol : old.symbols()) {
    if (!known(Dim::from_atom(symbol))) return Dim::any();
  }
  return substitute(old, known);
}

Type Rewriter::mapped(const Type& old) const {
  return map_symbolic_dims(old, [&](const Dim& dim) { return mapped(dim); });
}

Value Rewriter::or_failure(Value value, const Type& type) {
  if (!type || compatible(b.type(value), type)) return value;
  return b.failure(
      Message("a value of type {} stands where {} must", to_string(b.type(value)), to_string(type)), type);
}

Value Rewriter::rewrite_block(const Block& block) {
  for (const Binding& binding : block.bindings) rewrite_binding(binding);
  return mapped(block.result);
}

void Rewriter::rewrite_binding(const Binding& binding) {
  Values args;
  args.reserve(binding.args.size());
  for (const Value arg : binding.args) args.push_back(mapped(arg));
  b.set_location(binding.location);
  b.set_origin(binding.origin);
  Value result;
  try {
    result = rewrite(binding, args);
  } catch (const LocatedError& error) {
    // The program was well typed, so this shows only with sizes that are now known, and the run may never get
    // here.
    result = b.failure(Message("{}", error.cause()),
                       binding.result ? mapped(source.type_of(binding.result)) : TupleType{});
  }
  if (binding.result) map(binding.result, result);
}

Value Rewriter::copy(const Binding& binding, const Values& args) {
  const auto type = [&] { return source.type_of(binding.result); };
  return std::visit(
      Overloaded{
          [&](const node::Constant& constant) { return b.constant(constant.value); },
          [&](const node::OpCall& call) { return b.call(*call.op, args, substitute(call.attrs, symbols())); },
          [&](const node::Tuple&) { return b.tuple(args); },
          [&](const node::Project& field) { return b.project(args[0], field.index); },
          [&](const node::Construct& made) {
            return b.construct(made.constructor, *type().as<DataType>(), args);
          },
          [&](const node::Match& match) { return copy_match(match, args[0]); },
          [&](const node::If& branch) { return copy_branch(branch, args[0]); },
          [&](const node::Call& call) { return b.call_function(call.function, args); },
          [&](const node::Apply&) { return b.apply(args[0], {args.begin() + 1, args.end()}); },
          [&](const node::FunctionRef& reference) { return b.function_ref(reference.function); },
          [&](const node::Lambda& lambda) { return copy_lambda(lambda, binding.result); },
          [&](const node::RefNew&) { return b.ref_new(args[0], type().as<RefType>()->content); },
          [&](const node::RefRead&) { return b.ref_read(args[0]); },
          [&](const node::RefWrite&) { return b.ref_write(args[0], args[1]); },
          [&](const node::Stream&) { return b.stream(args[0], args[1]); },
          [&](const node::StreamControls&) { return b.stream_controls(args[0]); },
          [&](const node::CallTir& call) {
            return b.call_tir(call.kernel, args, substitute(call.sizes, symbols()));
          },
          [&](const node::AxisLength& length) {
            symbols_.insert_or_assign(length.symbol, b.shape(args[0])[length.axis]);
            return Value{};
          },
          [&](const node::ScalarValue& scalar) {
            symbols_.insert_or_assign(
                scalar.symbol, scalar.symbol.bounds().low >= 0 ? b.to_size(args[0]) : b.to_dim(args[0]));
            return Value{};
          },
          [&](const node::Check& check) {
            b.require({substitute(check.requirement.condition, symbols()),
                       substitute(check.requirement.message, symbols())});
            return Value{};
          },
          [&](const node::Fail& failure) {
            return b.failure(substitute(failure.message, symbols()),
                             binding.result ? mapped(type()) : TupleType{});
          },
          [&](const node::RandomKey&) { return b.random_key(); },
          [&](const node::Print& print) { return b.print(print.label, args[0]); },
          [&](const node::Shorthand&) -> Value { internal_error("a module was not typed"); },
          [&](const node::Alias&) { return args[0]; }},
      binding.node);
}

Value Rewriter::copy_branch(const node::If& branch, Value condition) {
  if (const auto known = b.known_integers(condition))
    return rewrite_block((*known)[0] != 0 ? branch.then : branch.otherwise);
  Block then = b.block([&] { return rewrite_block(branch.then); });
  Block otherwise = b.block([&] { return rewrite_block(branch.otherwise); });
  return b.branch(condition, std::move(then), std::move(otherwise));
}

Value Rewriter::copy_match(const node::Match& match, Value subject) {
  std::vector<Clause> clauses;
  for (const Clause& clause : match.clauses) {
    clauses.push_back(b.clause(subject, clause.pattern, [&](const Values& variables) {
      size_t next = 0;
      for_each_variable(clause.pattern, [&](Value old) { map(old, variables[next++]); });
      return rewrite_block(clause.body);
    }));
  }
  return b.match(subject, std::move(clauses), match.complete);
}

Value Rewriter::copy_lambda(const node::Lambda& lambda, Value self) {
  std::vector<Type> types;
  for (const Parameter& parameter : lambda.parameters) types.push_back(mapped(parameter.type));
  return b.lambda(types, mapped(lambda.result_type), [&](Value new_self, const Values& parameters) {
    map(self, new_self);
    for (size_t i = 0; i < parameters.size(); ++i) map(lambda.parameters[i].value, parameters[i]);
    return or_failure(rewrite_block(lambda.body), mapped(lambda.result_type));
  });
}

}  // namespace relay::compiler
