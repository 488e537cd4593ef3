#pragma once

#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::text {

/// A function as its text gives it: a graph of expressions, in which only statements have a place yet.
class Graph {
 public:
  /// What stands between braces.
  struct Body {
    /// Parameters and pattern variables.
    std::vector<Value> variables;
    /// These run in order, used or not.
    std::vector<Value> statements;
    Value result;
  };

  explicit Graph(Function& function) : function_(function) {}

  /// Adds an expression, after all that it uses. Its result is made if it has none. `bodies` are its blocks,
  /// in order; an Alias may have one, in parentheses, which gives its argument and is no scope of its own.
  Value add(Binding binding, std::vector<Body> bodies = {});

  /// The function's body. Each expression that a statement or the result needs stands in the innermost block
  /// that covers its uses, just before the first of them. The rest are dropped.
  Block schedule(const Body& body) &&;

 private:
  struct Item {
    Binding binding;
    std::vector<Body> bodies;
    int scope = -1;
    /// Whether it is a statement or a variable, which cannot move.
    bool fixed = false;
    bool is_expression = false;
    bool visited = false;
    int first_inner_scope = 0;
  };
  struct Scope {
    int parent;
    int depth;
    Block block;
  };

  void place(Item& item);
  void place_body(const Body& body, int scope, const Location& user);
  void note_use(Value value, int scope, const Location& user);
  void emit_needs_of(const Body& body);
  void emit(Item& item);

  Function& function_;
  /// By value.
  std::vector<Item> items_;
  std::vector<Value> order_;
  std::vector<Scope> scopes_;
};

}  // namespace relay::compiler::text
