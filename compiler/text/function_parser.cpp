#include "compiler/text/function_parser.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/text/literal.h"

namespace relay::compiler::text {

using Kind = Token::Kind;

FunctionParser::FunctionParser(Linker& linker, const Outline& outline, const Declaration& declaration)
    : linker_(linker),
      outline_(outline),
      lexer_(outline.source, declaration.rest),
      types_(lexer_, linker),
      function_{.exported = true, .location = declaration.location},
      graph_(function_) {}

Function FunctionParser::parse() && {
  Body head;
  Attrs attributes;
  node::Lambda lambda = signature(head, attributes);
  function_.parameters = std::move(lambda.parameters);
  function_.result_type = std::move(lambda.result_type);
  function_.type_parameters = std::move(lambda.type_parameters);
  if (attributes.has("exported")) function_.exported = attributes.flag("exported");
  if (attributes.has("stream_step")) function_.is_step = attributes.flag("stream_step");
  if (const Attr* names = attributes.find("output_names")) {
    const auto* items = std::get_if<Attr::List>(&names->value);
    for (const Attr& item : items ? *items : Attr::List{*names}) {
      const auto* name = std::get_if<std::string>(&item.value);
      if (!name) fail_at(function_.location, "output_names must be a list of names in quotes");
      function_.output_names.push_back(*name);
    }
  }
  Body whole = braced_body();
  whole.variables = std::move(head.variables);
  function_.body = std::move(graph_).schedule(whole);
  return std::move(function_);
}

/// Leaves the parameters and the type parameters in scope.
node::Lambda FunctionParser::signature(Body& body, Attrs& attributes) {
  node::Lambda lambda{.type_parameters = parse_type_parameters(lexer_)};
  types_.variables.insert(types_.variables.end(), lambda.type_parameters.begin(),
                          lambda.type_parameters.end());
  std::unordered_set<std::string> seen;
  lexer_.expect("(");
  lexer_.list_until(")", [&] {
    if (!lexer_.at(Kind::Identifier) || lexer_.peek_second().text != "=") {
      const Location place = lexer_.location();
      parameter(lambda, body);
      const std::string& name = function_.values[body.variables.back().id].name;
      if (!seen.insert(name).second) fail_at(place, "there are two parameters named %{}", name);
      return;
    }
    const std::string_view name = lexer_.next().text;
    lexer_.next();
    // The others steer TVM's own compiler.
    if (name != "exported" && name != "output_names" && name != "stream_step") return lexer_.skip_item();
    attributes.set(name, types_.attribute());
  });
  if (lexer_.accept("->")) lambda.result_type = types_.type();
  return lambda;
}

std::pair<std::string, Type> FunctionParser::new_variable() {
  std::string name = names_.parse_definition(lexer_);
  if (lexer_.accept("{")) {  // TVM's placement on a device
    lexer_.list_until("}", [&] { lexer_.skip_item(); });
  }
  return {std::move(name), lexer_.accept(":") ? types_.type() : Type()};
}

void FunctionParser::parameter(node::Lambda& lambda, Body& body) {
  const auto [name, annotation] = new_variable();
  const Value value = function_.add_value({}, name);
  names_.bind(name, {value});
  lambda.parameters.push_back({value, annotation});
  body.variables.push_back(value);
}

Graph::Body FunctionParser::braced_body() {
  lexer_.expect("{");
  Body inner = body();
  if (!lexer_.accept("}")) lexer_.fail_expecting("';' or '}'");
  return inner;
}

Graph::Body FunctionParser::body(bool sequences) {
  const size_t outer = names_.mark();
  Body body;
  while (true) {
    if (lexer_.at("let")) {
      let(body);
    } else if (lexer_.at(Kind::Local) && lexer_.peek_second().text == "=") {
      const std::string name = names_.parse_definition(lexer_);
      lexer_.next();
      const Value value = expression();
      if (function_.values[value.id].name.empty()) function_.values[value.id].name = name;
      names_.bind_shared(name, value);
      lexer_.expect(";");
    } else if (lexer_.at("dim") && lexer_.peek_second().kind == Kind::Identifier) {
      body.statements.push_back(size_definition());
    } else if (lexer_.at("check") && !linker_.declares_constructor("check")) {
      body.statements.push_back(check());
    } else {
      const Location location = lexer_.location();
      body.result = expression();
      if (!sequences || !lexer_.accept(";")) break;
      body.statements.push_back(annotated(body.result, {}, "", location));
    }
  }
  names_.leave(outer);
  return body;
}

/// The value as a statement's own: one that is named already may have its place elsewhere.
Value FunctionParser::annotated(Value value, const Type& annotation, const std::string& name,
                                const Location& location) {
  if (annotation || !function_.values[value.id].name.empty()) value = add(node::Alias{}, {value}, location);
  function_.values[value.id] = {annotation, name};
  return value;
}

void FunctionParser::let(Body& body) {
  refuse_in_constant();
  if (std::vector<std::string> names = functions_ahead(); !names.empty()) {
    return let_functions(body, std::move(names));
  }
  lexer_.next();
  if (lexer_.at("(") || lexer_.at("_")) return let_tuple(body);
  const Location location = lexer_.location();
  const auto [name, annotation] = new_variable();
  lexer_.expect("=");
  const Value value = annotated(expression(), annotation, name, location);
  lexer_.expect(";");
  body.statements.push_back(value);
  names_.bind(name, {value});
}

/// The names in the `let %name = fn ... { ... };` statements that come next.
std::vector<std::string> FunctionParser::functions_ahead() const {
  std::vector<std::string> names;
  Lexer ahead = lexer_;
  // Brackets are known to balance.
  const auto skip_to = [&](std::string_view wanted) {
    for (int depth = 0; depth > 0 || !ahead.at(wanted); ahead.next()) {
      if (ahead.at("(") || ahead.at("[") || ahead.at("{")) ++depth;
      if (ahead.at(";") || ((ahead.at(")") || ahead.at("]") || ahead.at("}")) && --depth < 0)) return false;
    }
    return true;
  };
  while (ahead.accept("let") && ahead.at(Kind::Local)) {
    const Token name = ahead.next();
    if (!skip_to("=") || !ahead.accept("=") || !ahead.accept("fn") || !skip_to("{")) break;
    ahead.jump_to(outline_.closing_braces.at(ahead.peek().offset) + 1);
    if (!ahead.accept(";")) break;
    names.push_back(name_of(name));
  }
  return names;
}

void FunctionParser::let_functions(Body& body, std::vector<std::string> names) {
  const int run = static_cast<int>(runs_.size());
  const int count = static_cast<int>(names.size());
  for (int i = 0; i < count; ++i) names_.bind_ahead(names[i], {.run = run, .member = i});
  runs_.push_back({std::move(names)});
  Body group;
  std::vector<Value> members;
  for (int i = 0; i < count; ++i) {
    runs_[run].current = i;
    lexer_.expect("let");
    const Location location = lexer_.location();
    const auto [name, annotation] = new_variable();
    lexer_.expect("=");
    const Value self = function_.add_value({}, name);
    names_.bind(name, {self});
    lambda(self);
    lexer_.expect(";");

    const bool grouped = static_cast<bool>(runs_[run].maker);
    std::vector<Value>& statements = grouped ? group.statements : body.statements;
    statements.push_back(self);
    if (annotation) statements.push_back(annotated(self, annotation, name, location));
    if (!grouped) {
      names_.bind(name, {statements.back()});
      continue;
    }
    members.push_back(statements.back());
    names_.bind(name, {.run = run, .member = i});
    if (i == runs_[run].last) {
      group.result = add(node::Tuple{}, std::exchange(members, {}), location);
      close_group(runs_[run], std::exchange(group, {}), location, body);
    }
  }
  runs_.pop_back();
}

void FunctionParser::close_group(Run& run, Body group, const Location& location, Body& body) {
  const Value maker = std::exchange(run.maker, {});
  body.statements.push_back(graph_.add({maker, node::Lambda{}, {}, location}, {std::move(group)}));
  const Value all = add(node::Apply{}, {maker}, location);
  for (int i = run.first; i <= run.last; ++i) {
    const Value member = add(node::Project{i - run.first}, {all}, location);
    body.statements.push_back(annotated(member, {}, run.names[i], location));
    names_.bind(run.names[i], {member});
  }
}

Value FunctionParser::variable() {
  const Location location = lexer_.location();
  const LocalNames::Meaning meaning = names_.parse_use(lexer_);
  if (meaning.value) return meaning.value;
  Run& run = runs_[meaning.run];
  if (!run.maker) {
    run.maker = function_.add_value({}, "functions");
    run.first = run.current;
  }
  run.last = std::max(run.last, meaning.member);
  return add(node::Project{meaning.member - run.first}, {add(node::Apply{}, {run.maker}, location)},
             location);
}

/// `dim n = axis_length(%x, 0);`, `dim n = size_from(%count);` or `dim k = integer_from(%offset);`
Value FunctionParser::size_definition() {
  lexer_.expect("dim");
  const std::string name(lexer_.next().text);
  lexer_.expect("=");
  const Location location = lexer_.location();
  if (!lexer_.at("axis_length") && !lexer_.at("size_from") && !lexer_.at("integer_from")) {
    lexer_.fail_expecting("axis_length, size_from or integer_from");
  }
  const std::string_view kind = lexer_.next().text;
  lexer_.expect("(");
  const Value source = expression();
  const Dim symbol = kind == "integer_from" ? Dim::integer(name) : Dim::size(name);
  Node definition = node::ScalarValue{symbol};
  if (kind == "axis_length") {
    lexer_.expect(",");
    definition =
        node::AxisLength{symbol, static_cast<int>(std::clamp<int64_t>(parse_integer(lexer_), -999, 999))};
  }
  lexer_.expect(")");
  lexer_.expect(";");
  types_.rename_size(name, symbol);
  return add(std::move(definition), {source}, location);
}

/// `check(condition, "text", size, ...);`
Value FunctionParser::check() {
  const Location location = lexer_.location_of(lexer_.next());
  lexer_.expect("(");
  const Dim condition = types_.dim();
  lexer_.expect(",");
  const Value statement = add(node::Check{{condition, message_until_close()}}, {}, location);
  lexer_.expect(";");
  return statement;
}

Message FunctionParser::message_until_close() {
  Message message;
  lexer_.list_until(")", [&] {
    if (lexer_.at(Kind::String)) return message.append(unquote(lexer_.next().text));
    message.append(types_.dim());
  });
  return message;
}

Value FunctionParser::lambda(Value self) {
  const Lexer::Nesting nesting(lexer_);
  const Location location = lexer_.location();
  lexer_.expect("fn");
  const size_t outer_names = names_.mark();
  const size_t outer_variables = types_.variables.size();
  Body head;
  Attrs unused;
  node::Lambda lambda = signature(head, unused);
  std::vector<Body> bodies;
  bodies.push_back(braced_body());
  bodies[0].variables = std::move(head.variables);
  names_.leave(outer_names);
  types_.variables.resize(outer_variables);
  return graph_.add({self, std::move(lambda), {}, location}, std::move(bodies));
}

Value FunctionParser::add(Node node, std::vector<Value> args, const Location& location,
                          std::vector<Body> bodies) {
  return graph_.add({{}, std::move(node), std::move(args), location}, std::move(bodies));
}

}  // namespace relay::compiler::text
