#include <algorithm>
#include <charconv>

#include "compiler/ir/op.h"
#include "compiler/text/function_parser.h"
#include "compiler/text/literal.h"
#include "compiler/text/tensor_literal.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler::text {
namespace {

using Kind = Token::Kind;

struct InfixOperator {
  std::string_view symbol;
  std::string_view name;
  /// Higher binds tighter.
  int level;
};

constexpr InfixOperator kInfixOperators[] = {
    {"||", "", 0},    {"&&", "", 1},           {"==", "equal", 2},   {"!=", "not_equal", 2},
    {"<", "less", 3}, {"<=", "less_equal", 3}, {">", "greater", 3},  {">=", "greater_equal", 3},
    {"+", "add", 4},  {"-", "subtract", 4},    {"*", "multiply", 5}, {"/", "divide", 5},
};
constexpr int kPrefixLevel = 6;

void expect_count(size_t given, size_t expected, std::string_view name, std::string_view noun,
                  const Location& location) {
  if (given == expected) return;
  fail_at(location, "{} takes {} {}{}, but is given {}", name, expected, noun, expected == 1 ? "" : "s",
          given);
}

bool declares(const Op& op, std::string_view attribute) {
  return op.defaults.find(attribute) || std::ranges::count(op.required, attribute) > 0;
}

}  // namespace

Value FunctionParser::expression() { return infix(0); }

Value FunctionParser::infix(int level) {
  const Lexer::Nesting nesting(lexer_);
  Value left;
  if (lexer_.at("!") || (lexer_.at("-") && !at_literal(lexer_))) {
    const Token sign = lexer_.next();
    left = add_operator(sign.text == "!" ? "logical_not" : "negative", {infix(kPrefixLevel)},
                        lexer_.location_of(sign));
  } else {
    left = postfix();
  }
  while (lexer_.at(Kind::Symbol)) {
    const auto* op = std::ranges::find(kInfixOperators, lexer_.peek().text, &InfixOperator::symbol);
    if (op == std::end(kInfixOperators) || op->level < level) break;
    const Location location = lexer_.location_of(lexer_.next());
    left = op->name.empty() ? logic(left, op->symbol == "&&", op->level, location)
                            : add_operator(op->name, {left, infix(op->level + 1)}, location);
  }
  return left;
}

Value FunctionParser::add_operator(std::string_view name, std::vector<Value> args, const Location& location) {
  const Op* op = find_op(name);
  if (!op) linker_.note_unknown_operator(name, location);
  return add(node::OpCall{op}, std::move(args), location);
}

Value FunctionParser::postfix() {
  const Location start = lexer_.location();
  Value value = primary();
  while (true) {
    if (lexer_.at("(")) {
      refuse_in_constant();
      std::vector<Value> args = arguments();
      args.insert(args.begin(), value);
      value = add(node::Apply{}, std::move(args), start);
    } else if (lexer_.accept(".")) {
      // In `%t.0.1` the next token is the number 0.1.
      const std::string_view text = lexer_.peek().text;
      const Location location = lexer_.location();
      if (lexer_.at(Kind::Identifier) || lexer_.at(Kind::String)) {
        std::string name = lexer_.next().kind == Kind::String ? unquote(text) : std::string(text);
        value = add(node::Shorthand{.kind = node::Shorthand::Kind::NamedOutput, .name = std::move(name)},
                    {value}, location);
        continue;
      }
      int index = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
      if (!lexer_.at(Kind::Number) || error != std::errc())
        lexer_.fail_expecting("the number of a field, or an output's name");
      lexer_.take_prefix(end - text.data());
      value = add(node::Project{index}, {value}, location);
    } else {
      return value;
    }
  }
}

std::vector<Value> FunctionParser::arguments(bool may_spread) {
  std::vector<Value> args;
  lexer_.expect("(");
  lexer_.list_until(")", [&] { args.push_back(may_spread ? item() : expression()); });
  return args;
}

Value FunctionParser::primary() {
  if (lexer_.at(Kind::Local) || lexer_.at("fn") || lexer_.at("{")) refuse_in_constant();
  if (lexer_.at(Kind::Local)) return variable();
  if (lexer_.at(Kind::Global)) return global();
  if (at_literal(lexer_) || lexer_.at("[")) {
    const Location location = lexer_.location();
    return add(parse_constant(lexer_), {}, location);
  }
  if (lexer_.at("(")) return parenthesised();
  if (lexer_.at("fn")) return lambda({});
  if (lexer_.at("if")) return conditional();
  if (lexer_.at("match")) return match();
  if (lexer_.at("meta")) {
    const MetaReference reference = parse_meta_reference(lexer_);
    return add(node::Constant{linker_.metadata(reference.location).constant(reference)}, {},
               reference.location);
  }
  if (lexer_.at("{") || lexer_.at("let")) {
    const Location location = lexer_.location();
    return sequence(lexer_.at("{") ? braced_body() : body(false), location);
  }
  if (!lexer_.at(Kind::Identifier) || lexer_.at("else")) lexer_.fail_expecting("a value");
  return identifier();
}

Value FunctionParser::sequence(Body body, const Location& location) {
  if (body.statements.empty()) return body.result;
  return add(node::Alias{}, {}, location, {std::move(body)});
}

Value FunctionParser::parenthesised() {
  const Location location = lexer_.location_of(lexer_.next());
  if (lexer_.accept(")")) return add(node::Tuple{}, {}, location);
  std::vector<Value> fields;
  if (!lexer_.at("...")) {
    fields.push_back(sequence(body(), location));
    if (lexer_.accept(")")) return fields[0];
    if (!lexer_.accept(",")) lexer_.fail_expecting("',' or ')'");
  }
  lexer_.list_until(")", [&] { fields.push_back(item()); });
  return add(node::Tuple{}, std::move(fields), location);
}

Value FunctionParser::conditional() {
  struct Link {
    Location location;
    Value condition;
    Body then;
  };
  std::vector<Link> chain;
  while (lexer_.at("if")) {
    const Location location = lexer_.location_of(lexer_.next());
    lexer_.expect("(");
    const Value condition = expression();
    lexer_.expect(")");
    chain.push_back({location, condition, braced_body()});
    lexer_.expect("else");
  }
  Body rest = braced_body();
  for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
    const Value choice =
        add(node::If{}, {link->condition}, link->location, {std::move(link->then), std::move(rest)});
    rest = {.result = choice, .is_else_if = true};
  }
  return rest.result;
}

Value FunctionParser::match() {
  const Location location = lexer_.location_of(lexer_.next());
  node::Match match{.complete = !lexer_.accept("?")};
  const Value subject = lexer_.at("(") ? parenthesised() : expression();
  std::vector<Body> bodies;
  lexer_.expect("{");
  while (!lexer_.accept("}")) {
    const size_t outer = names_.mark();
    Body head;
    match.clauses.push_back({pattern(head)});
    lexer_.expect("=>");
    const bool braced = lexer_.at("{");
    Body clause = braced ? braced_body() : body();
    clause.variables = std::move(head.variables);
    clause.statements.insert(clause.statements.begin(), head.statements.begin(), head.statements.end());
    bodies.push_back(std::move(clause));
    names_.leave(outer);
    if (!lexer_.accept(",") && !braced && !lexer_.at("}")) lexer_.fail_expecting("',' or '}'");
  }
  if (bodies.empty()) fail_at(location, "a match needs at least one clause");
  return add(std::move(match), {subject}, location, std::move(bodies));
}

Pattern FunctionParser::pattern(Body& body) {
  const Lexer::Nesting nesting(lexer_);
  if (lexer_.accept("_")) return {};
  if (lexer_.at(Kind::Local)) return variable_pattern(body);
  Pattern whole{Pattern::Kind::Tuple};
  const auto fields = [&] { lexer_.list_until(")", [&] { whole.fields.push_back(pattern(body)); }); };
  if (lexer_.accept("(")) {
    fields();
    return whole;
  }
  const Location location = lexer_.location();
  const std::string_view name = lexer_.expect(Kind::Identifier, "a pattern").text;
  const std::optional<ConstructorId> constructor = linker_.find_constructor(name, location);
  if (!constructor) fail_at(location, "there is no constructor named {0}\na variable is written %{0}", name);
  whole.kind = Pattern::Kind::Constructor;
  whole.constructor = *constructor;
  if (lexer_.accept("(")) fields();
  expect_count(whole.fields.size(), linker_.module().constructor(*constructor).fields.size(), name, "field",
               location);
  return whole;
}

Pattern FunctionParser::variable_pattern(Body& body) {
  const Location location = lexer_.location();
  const auto [name, annotation] = new_variable();
  if (!body.variables.empty() && names_.was_bound_since(name, body.variables[0])) {
    fail_at(location, "this pattern names %{} twice", name);
  }
  const Value value = function_.add_value({}, name);
  body.variables.push_back(value);
  if (annotation) body.statements.push_back(annotated(value, annotation, name, location));
  names_.bind(name, {annotation ? body.statements.back() : value});
  return {Pattern::Kind::Variable, value};
}

Value FunctionParser::global() {
  const Location location = lexer_.location();
  if (const Declaration* declared = linker_.find_constant(name_of(lexer_.peek()), location)) {
    lexer_.next();
    return constant(*declared);
  }
  refuse_in_constant();
  const FunctionId function = linker_.function(name_of(lexer_.next()), location);
  if (!lexer_.at("(")) return add(node::FunctionRef{function}, {}, location);
  return add(node::Call{function}, arguments(), location);
}

Value FunctionParser::identifier() {
  const Location location = lexer_.location();
  const std::string_view name = lexer_.next().text;
  if (!linker_.declares_constructor(name)) {
    if (const std::optional<Value> value = built_in(name, location)) return *value;
    if (const Op* op = find_op(name)) return operator_call(op, location);
  }
  if (const std::optional<ConstructorId> constructor = linker_.find_constructor(name, location)) {
    return construction(*constructor, location);
  }
  if (!lexer_.at("(")) {
    fail_at(location, "there is no constructor named {0}\na variable is written %{0}, a function @{0}", name);
  }
  linker_.note_unknown_operator(name, location);
  return operator_call(nullptr, location);
}

std::vector<std::string> built_in_names() {
  return {"ref",         "ref_read",   "ref_write",     "stream",     "stream_controls",
          "copy_stream", "cut_stream", "stream_length", "random_key", "call_tir",
          "fail",        "print",      "map_tuple"};
}

std::optional<Value> FunctionParser::built_in(std::string_view name, const Location& location) {
  static const std::vector<std::string> kNames = built_in_names();
  if (std::ranges::count(kNames, name) == 0) return std::nullopt;
  refuse_in_constant();
  const auto call = [&](Node node, size_t count) {
    std::vector<Value> args = arguments(false);
    expect_count(args.size(), count, name, "argument", location);
    return add(std::move(node), std::move(args), location);
  };
  if (name == "ref") return call(node::RefNew{}, 1);
  if (name == "ref_read") return call(node::RefRead{}, 1);
  if (name == "ref_write") return call(node::RefWrite{}, 2);
  if (name == "stream") return call(node::Stream{}, 2);
  if (name == "stream_controls") return call(node::StreamControls{}, 1);
  if (const auto* control = std::ranges::find(kStreamControls, name); control != std::end(kStreamControls)) {
    std::vector<Value> args = arguments(false);
    expect_count(args.size(), name == "cut_stream" ? 2 : 1, name, "argument", location);
    const Value controls = add(node::StreamControls{}, {args[0]}, location);
    args[0] =
        add(node::Project{static_cast<int>(control - std::begin(kStreamControls))}, {controls}, location);
    if (args.size() == 2)
      args[1] = add(node::OpCall{find_op("cast"), {{"dtype", DType::Int64}}}, {args[1]}, location);
    return add(node::Apply{}, std::move(args), location);
  }
  if (name == "random_key") return call(node::RandomKey{}, 0);
  if (name == "call_tir") return call_tir(location);
  if (name == "print") return print(location);
  if (name == "map_tuple") return call(node::Shorthand{node::Shorthand::Kind::MapTuple}, 2);
  lexer_.expect("(");
  return add(node::Fail{message_until_close()}, {}, location);
}

Value FunctionParser::construction(ConstructorId constructor, const Location& location) {
  const size_t count = linker_.module().constructor(constructor).fields.size();
  if (!lexer_.at("(") && count > 0) return as_function(node::Construct{constructor}, count, location);
  std::vector<Value> fields = lexer_.at("(") ? arguments() : std::vector<Value>();
  const auto is_spread = [&](Value field) { return spreads_.contains(field.id); };
  if (std::ranges::none_of(fields, is_spread))
    expect_count(fields.size(), count, linker_.module().constructor(constructor).name, "field", location);
  return add(node::Construct{constructor}, std::move(fields), location);
}

Value FunctionParser::as_function(Node node, size_t count, const Location& location) {
  node::Lambda lambda;
  Body body;
  for (size_t i = 0; i < count; ++i) {
    body.variables.push_back(function_.add_value());
    lambda.parameters.push_back({body.variables.back()});
  }
  body.result = add(std::move(node), body.variables, location);
  return add(std::move(lambda), {}, location, {std::move(body)});
}

/// `op` is null if it is unknown.
Value FunctionParser::operator_call(const Op* op, const Location& location) {
  node::OpCall call{op};
  if (!lexer_.accept("(")) return as_function(std::move(call), op->min_inputs, location);
  std::vector<Value> args;
  // TVM prints expressions and devices among the attributes, which we read as None and may not declare.
  const auto set = [&](std::string_view name, const Attr& value) {
    if (op && (!value.is_none() || declares(*op, name))) call.attrs.set(name, value);
  };
  lexer_.list_until(")", [&] {
    if (lexer_.at(Kind::Identifier) && lexer_.peek_second().text == "=") {
      const Token name = lexer_.next();
      lexer_.next();
      if (!op) return lexer_.skip_item();
      if (call.attrs.find(name.text)) fail_at(lexer_.location_of(name), "{} is given twice", name.text);
      return set(name.text, types_.attribute());
    }
    if (lexer_.at("meta")) {
      Lexer ahead = lexer_;
      if (const MetaReference reference = parse_meta_reference(ahead); reference.kind.ends_with("Attrs")) {
        const Attrs attrs = linker_.metadata(reference.location).attributes(reference);
        for (const auto& [name, value] : attrs.entries()) set(name, value);
        return lexer_.jump_to(ahead.peek().offset);
      }
    }
    args.push_back(item());
  });
  return add(std::move(call), std::move(args), location);
}

/// `call_tir(@kernel, (inputs...), out_type, size=value, ...)`
Value FunctionParser::call_tir(const Location& location) {
  lexer_.expect("(");
  const Token name = lexer_.expect(Kind::Global, "a kernel, such as @scale");
  node::CallTir call{linker_.kernel(name_of(name), lexer_.location_of(name))};
  const std::vector<Dim>& sizes = call.kernel->sizes;
  call.sizes.assign(sizes.size(), Dim::any());
  lexer_.expect(",");
  if (!lexer_.at("(")) lexer_.fail_expecting("the kernel's inputs, in parentheses");
  std::vector<Value> inputs = arguments();
  if (!lexer_.at(")")) lexer_.expect(",");

  Body body;
  lexer_.list_until(")", [&] {
    const Location place = lexer_.location();
    const bool is_named = lexer_.at(Kind::Identifier) && lexer_.peek_second().text == "=";
    const std::string_view key = is_named ? lexer_.next().text : "out_type";
    if (is_named) lexer_.next();
    if (key == "out_type") {
      if (!is_named && (call.out_type || lexer_.at(Kind::Local) || at_literal(lexer_))) {
        fail_at(place, "give each extra size by name, as in n=4");
      }
      if (call.out_type) fail_at(place, "out_type is given twice");
      call.out_type = types_.type();
      return;
    }
    const auto size = std::ranges::find(sizes, key, [](const Dim& symbol) { return symbol.atom()->name; });
    if (size == sizes.end()) {
      fail_at(place, "{} has no size named {}\nits sizes are {}", name.text, key, to_string(sizes));
    }
    Dim& given = call.sizes[size - sizes.begin()];
    if (!given.is_any()) fail_at(place, "{} is given twice", key);
    if (!lexer_.at(Kind::Local)) {
      given = types_.dim();
      return;
    }
    given = size->bounds().low >= 0 ? Dim::size(std::string(key)) : Dim::integer(std::string(key));
    body.statements.push_back(add(node::ScalarValue{given}, {expression()}, place));
  });
  body.result = add(std::move(call), std::move(inputs), location);
  return sequence(std::move(body), location);
}

}  // namespace relay::compiler::text
