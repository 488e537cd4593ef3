#pragma once

#include <unordered_map>
#include <unordered_set>

#include <optional>
#include <string>
#include <vector>

#include "compiler/text/graph.h"
#include "compiler/text/linker.h"
#include "compiler/text/local_names.h"
#include "compiler/text/type_parser.h"

namespace relay::compiler::text {

/// Reads one global function. function_parser.cpp has signatures and statements; expression_parser.cpp
/// expressions; shorthand_parser.cpp the rest.
class FunctionParser {
 public:
  FunctionParser(Linker& linker, const Outline& outline, const Declaration& declaration);

  Function parse() &&;
  /// The value of a top-level constant.
  Value constant(const Declaration& declaration);

 private:
  using Body = Graph::Body;

  /// Consecutive `let`s of functions, which may call each other. The members from the first that names a
  /// later one to the last so named form a group. A group becomes one recursive closure, its maker, which
  /// returns all the members in a tuple; each reaches the others by calling it. So no closure holds a cycle
  /// of references.
  struct Run {
    std::vector<std::string> names;
    int current = 0;
    /// The open group, if `maker` is set.
    Value maker;
    int first = 0;
    int last = 0;
  };

  /// The left side of `let (%a, _, ...%rest) =`. A tuple's name is that of its rest.
  struct LetPattern {
    Location location;
    std::string name;
    Type annotation;
    bool is_tuple = false;
    bool has_rest = false;
    std::vector<LetPattern> fields;
  };

  // Signatures, statements and scopes.
  node::Lambda signature(Body& body, Attrs& attributes);
  /// `%name` and its annotation, if any.
  std::pair<std::string, Type> new_variable();
  void parameter(node::Lambda& lambda, Body& body);
  Body braced_body();
  /// Without `sequences`, it ends at its first plain expression and leaves a `;` after that unread.
  Body body(bool sequences = true);
  void let(Body& body);
  std::vector<std::string> functions_ahead() const;
  void let_functions(Body& body, std::vector<std::string> names);
  void close_group(Run& run, Body group, const Location& location, Body& body);
  Value annotated(Value value, const Type& annotation, const std::string& name, const Location& location);
  Value variable();
  Value lambda(Value self);
  Value size_definition();
  Value check();
  Message message_until_close();

  // Expressions.
  Value expression();
  Value infix(int level);
  Value postfix();
  Value primary();
  Value parenthesised();
  /// Statements and a result, as one value.
  Value sequence(Body body, const Location& location);
  Value conditional();
  Value match();
  Pattern pattern(Body& body);
  Pattern variable_pattern(Body& body);
  Value global();
  Value identifier();
  std::optional<Value> built_in(std::string_view name, const Location& location);
  Value construction(ConstructorId constructor, const Location& location);
  Value operator_call(const Op* op, const Location& location);
  Value call_tir(const Location& location);
  std::vector<Value> arguments(bool may_spread = true);
  /// A closure that passes its `count` parameters to `node`.
  Value as_function(Node node, size_t count, const Location& location);
  // Shorthands.
  /// An argument or a field, which may be a spread.
  Value item();
  LetPattern let_pattern(std::unordered_set<std::string>& seen);
  void bind_pattern(const LetPattern& pattern, Value value, Body& body);
  void let_tuple(Body& body);
  /// The right side of `&&` or `||`, and the whole.
  Value logic(Value left, bool is_and, int level, const Location& location);
  Value print(const Location& location);
  void refuse_in_constant() const;

  Value add(Node node, std::vector<Value> args, const Location& location, std::vector<Body> bodies = {});
  Value add_operator(std::string_view name, std::vector<Value> args, const Location& location);

  Linker& linker_;
  const Outline& outline_;
  Lexer lexer_;
  TypeParser types_;
  Function function_;
  Graph graph_;
  LocalNames names_;
  std::vector<Run> runs_;
  std::unordered_map<const Declaration*, Value> constants_;
  std::unordered_set<int> spreads_;
  bool is_in_constant_ = false;
};

/// The names that are called as operators are, and mean something else.
std::vector<std::string> built_in_names();

}  // namespace relay::compiler::text
