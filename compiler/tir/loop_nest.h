#pragma once

// Statements: the body of a user's kernel, or of an operator that is no plain rule per element.

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/tir/expr.h"

namespace relay::compiler {

struct Buffer {
  std::string name;
  DType dtype;
  Shape shape;
};

struct Statement;
using Statements = std::vector<Statement>;

/// Parallel and Vector promise that the turns are independent. Either may still run serially.
enum class LoopKind : uint8_t { Serial, Parallel, Vector };

/// Runs with the symbol `index` from 0 to `extent` - 1. The extent is evaluated once.
struct ForLoop {
  LoopKind kind;
  Dim index;
  Expr extent;
  Statements body;
};

struct WhileLoop {
  Expr condition;
  Statements body;
};

struct Conditional {
  Expr condition;
  Statements then;
  Statements otherwise;
};

/// The indices follow the rule of a Load.
struct Store {
  int buffer;
  std::vector<Expr> indices;
  Expr value;
};

struct Assignment {
  int variable;
  Expr value;
};

struct Assertion {
  Expr condition;
  std::string message;
};

struct Statement {
  std::variant<ForLoop, WhileLoop, Conditional, Store, Assignment, Assertion> node;
};

/// Calls `visit` on each statement, before those inside it.
void for_each_statement(const Statements& statements, const std::function<void(const Statement&)>& visit);

struct LocalVariable {
  std::string name;
  DType dtype;
};

/// An expression is evaluated anew by each statement that holds it. Variables are private to each turn of a
/// parallel loop, and start it with the value that they had before the loop.
struct LoopNest {
  struct Temporary {
    Buffer buffer;
    /// Made inside a parallel loop, so that each worker has its own.
    bool per_worker = false;
  };

  /// An output that starts with the elements of an input, in that input's memory if nothing else can see it.
  /// Both are slots. The body reads and writes only the output.
  struct Update {
    int input;
    int output;
  };

  std::vector<Update> updates;
  /// Whether it never looks for a cancellation, and makes all its checks before its first store.
  bool is_all_or_nothing = false;
  /// Their slots follow the kernel's buffers. Their shapes depend on the kernel's sizes alone.
  std::vector<Temporary> temporaries;
  std::vector<LocalVariable> variables;
  Statements body;
};

}  // namespace relay::compiler
