#pragma once

#include <vector>

#include "compiler/ir/module.h"
#include "compiler/text/else_if.h"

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
    /// Whether it is the `if` after an `else`, with no braces around it.
    bool is_else_if = false;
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
  /// The end of a chain of `else if`s.
  struct Chain {
    /// From the last.
    std::vector<ChainLink> links;
    Block otherwise;
    /// How deep blocks nest within `otherwise`, and then within each link.
    std::vector<int> heights;
  };
  struct Scope {
    int parent = 0;
    /// An ancestor, so chosen that any other is reached in a logarithmic number of steps.
    int far_ancestor = 0;
    int depth = 0;
    Block block;
    /// How deep blocks nest within `block`.
    int height = 0;
    /// The `if` that it ends with, if it is an `else if` and its other values serve only the condition.
    Value next_link;
    /// In place of `block`, once `next_link` is emitted.
    Chain chain;
  };

  int add_scope(int parent);
  int common_scope(int a, int b) const;
  void end_chains_at_shared_values();
  void place(Item& item);
  void place_body(const Body& body, int scope, const Location& user);
  void note_use(Value value, int scope, const Location& user);
  void emit_needs_of(const Body& body);
  void emit(Item& item);
  void emit_if(Item& item);
  void note_height(const Item& item, int height);

  Function& function_;
  /// By value.
  std::vector<Item> items_;
  std::vector<Value> order_;
  std::vector<Scope> scopes_;
};

}  // namespace relay::compiler::text
