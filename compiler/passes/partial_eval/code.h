#pragma once

// What the partial evaluator learns of a module before it starts.

#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::partial_eval {

/// A global function, or the text of a closure.
struct Code {
  /// The function itself, or the one that the closure stands in.
  const Function* function = nullptr;
  /// A closure's own value, or none.
  Value self;
  std::span<const Parameter> parameters;
  Type result_type;
  const Block* body = nullptr;

  /// Its bindings, at any depth.
  int64_t size = 0;
  /// Those that do work, with the small callees and those used once inlined.
  int64_t inlined_size = 0;
  /// How deep its blocks nest.
  int nesting = 0;
  /// By code outside its own recursion.
  int uses = 0;
  bool makes_calls = false;
  bool is_recursive = false;
  /// Stands for all the functions that call one another with this one.
  const Code* group = nullptr;

  /// Whether every call of it is worth inlining.
  bool is_always_inlined() const;
};

class CodeTable {
 public:
  /// `module` must outlive the table, unchanged.
  explicit CodeTable(const Module& module);
  CodeTable(const CodeTable&) = delete;
  CodeTable& operator=(const CodeTable&) = delete;

  const Code& of(FunctionId function) const { return functions_[function]; }
  const Code& of(const node::Lambda& lambda) const { return closures_.at(&lambda); }

  /// For each parameter of recursive code, whether the recursion only passes it on.
  const std::vector<bool>& invariants(const Code& code);

 private:
  void measure(Code& code, const Block& block, int nesting, const std::vector<int>& uses,
               std::unordered_map<int, Code*>& visible);

  std::vector<Code> functions_;
  std::unordered_map<const node::Lambda*, Code> closures_;
  std::unordered_map<const Code*, std::vector<bool>> invariants_;
};

/// The functions that a function calls or refers to, once for each time that it does.
std::vector<FunctionId> callees_of(const Function& function);

/// The binding whose result is the block's, if the block does nothing after it.
const Binding* last_action(const Block& block);

}  // namespace relay::compiler::partial_eval
