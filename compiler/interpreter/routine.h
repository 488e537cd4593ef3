#pragma once

// What the interpreter runs: the IR's own bindings, linked in the order they run, with a slot of the frame
// for each value and symbol.

#include <deque>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

struct Routine;
struct Step;

struct Operand {
  int slot;
  /// Whether the frame needs the value no more after this use.
  bool is_last_use;
};

/// A branch or a clause.
struct Arm {
  const Step* first;
  /// The slots of the pattern's variables, in order.
  std::vector<int> variables;
};

struct Step {
  const Function* function = nullptr;
  /// A block whose last binding is not its result ends with an added Alias, which passes the result on.
  const Binding* binding = nullptr;
  /// The binding's arguments or what its closure captures, then the values of `symbols`.
  std::vector<Operand> operands;
  std::vector<Dim> symbols;
  int result = 0;
  /// Null if the step's value is the routine's result, which makes a call a tail call.
  const Step* next = nullptr;
  std::vector<Arm> arms;
  const Routine* closure = nullptr;
  /// Of an operator and its attributes.
  Fingerprint fingerprint;
};

/// A global function, or a closure's body.
struct Routine {
  std::span<const Parameter> parameters;
  const Step* first = nullptr;
  /// The arguments arrive in the first slots.
  int slot_count = 0;
  std::vector<int> captures;
  /// The slot in which a recursive closure finds itself, or -1.
  int self = -1;
};

/// The routines of a module, which must outlive them.
struct Routines {
  explicit Routines(const Module& module);

  /// The global functions come first, in their order.
  std::deque<Routine> all;
  std::deque<Step> steps;
};

}  // namespace relay::compiler
