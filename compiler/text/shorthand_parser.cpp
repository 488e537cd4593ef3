// FunctionParser: what TVM's text lacks, and a program written by hand wants.

#include "compiler/text/function_parser.h"

namespace relay::compiler::text {

using Shorthand = node::Shorthand;

Value FunctionParser::item() {
  if (!lexer_.at("...")) return expression();
  const Location location = lexer_.location_of(lexer_.next());
  const Value spread = add(Shorthand{Shorthand::Kind::Spread}, {expression()}, location);
  spreads_.insert(spread.id);
  return spread;
}

FunctionParser::LetPattern FunctionParser::let_pattern(std::unordered_set<std::string>& seen) {
  const Lexer::Nesting nesting(lexer_);
  LetPattern pattern{lexer_.location()};
  const auto variable = [&] {
    const Location place = lexer_.location();
    std::tie(pattern.name, pattern.annotation) = new_variable();
    if (!seen.insert(pattern.name).second) fail_at(place, "this pattern names %{} twice", pattern.name);
  };
  if (lexer_.accept("_")) return pattern;
  if (!lexer_.accept("(")) {
    variable();
    return pattern;
  }
  pattern.is_tuple = true;
  lexer_.list_until(")", [&] {
    if (pattern.has_rest) fail_at(lexer_.location(), "nothing can follow the ... in a pattern");
    pattern.has_rest = lexer_.accept("...");
    if (!pattern.has_rest) {
      pattern.fields.push_back(let_pattern(seen));
    } else if (lexer_.at(Token::Kind::Local)) {
      variable();
    }
  });
  return pattern;
}

void FunctionParser::bind_pattern(const LetPattern& pattern, Value value, Body& body) {
  const Value whole = value;
  if (pattern.is_tuple) {
    const auto kind = pattern.has_rest ? Shorthand::Kind::UnpackWithRest : Shorthand::Kind::Unpack;
    value = add(Shorthand{kind, pattern.fields.size()}, {whole}, pattern.location);
    if (pattern.name.empty() || pattern.annotation) body.statements.push_back(value);
  }
  if (!pattern.name.empty()) {
    body.statements.push_back(annotated(value, pattern.annotation, pattern.name, pattern.location));
    names_.bind(pattern.name, {body.statements.back()});
  }
  for (int i = 0; i < std::ssize(pattern.fields); ++i)
    bind_pattern(pattern.fields[i], add(node::Project{i}, {whole}, pattern.fields[i].location), body);
}

void FunctionParser::let_tuple(Body& body) {
  std::unordered_set<std::string> seen;
  const LetPattern pattern = let_pattern(seen);
  lexer_.expect("=");
  const Value value = expression();
  lexer_.expect(";");
  if (!pattern.is_tuple) return body.statements.push_back(annotated(value, {}, "", pattern.location));
  bind_pattern(pattern, value, body);
}

Value FunctionParser::logic(Value left, bool is_and, int level, const Location& location) {
  std::vector<Body> right(1);
  // A listing writes the right side as a block, which reads back as that alone.
  const auto is_whole_block = [&] {
    return Lexer(outline_.source, outline_.closing_braces.at(lexer_.peek().offset) + 1).at(";");
  };
  right[0] = !is_in_constant_ && lexer_.at("{") && is_whole_block() ? braced_body()
                                                                    : Body{.result = infix(level + 1)};
  return add(Shorthand{is_and ? Shorthand::Kind::And : Shorthand::Kind::Or}, {left}, location,
             std::move(right));
}

Value FunctionParser::print(const Location& location) {
  lexer_.expect("(");
  std::string label;
  if (lexer_.at(Token::Kind::String)) {
    label = unquote(lexer_.next().text);
    lexer_.expect(",");
  }
  std::vector<Value> values;
  lexer_.list_until(")", [&] { values.push_back(expression()); });
  const Value shown = values.size() == 1 ? values[0] : add(node::Tuple{}, values, location);
  return add(node::Print{std::move(label)}, {shown}, location);
}

/// A constant is a shared node of each function that uses it.
Value FunctionParser::constant(const Declaration& declaration) {
  if (const auto known = constants_.find(&declaration); known != constants_.end()) return known->second;
  const bool was_in_constant = std::exchange(is_in_constant_, true);
  Value value;
  types_.read_definition(declaration, [&] { value = expression(); });
  is_in_constant_ = was_in_constant;
  if (function_.values[value.id].name.empty()) function_.values[value.id].name = declaration.name;
  return constants_[&declaration] = value;
}

void FunctionParser::refuse_in_constant() const {
  if (is_in_constant_)
    fail_at(lexer_.location(),
            "a constant can hold only literals, operators, tuples, constructors and other constants");
}

}  // namespace relay::compiler::text
