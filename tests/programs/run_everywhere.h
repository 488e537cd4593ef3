#pragma once

#include <string>
#include <vector>

#include "compiler/ir/module.h"
#include "vm/virtual_machine.h"

namespace relay::compiler {

struct TestInput {
  std::string name;
  NDArray value;
  /// Whether it is bound when the program is compiled.
  bool is_weight = false;
};

/// Relay text, which errors name test.relay, and a value for each parameter of its @main.
struct TestProgram {
  std::string text;
  std::vector<TestInput> inputs;
};

NDArray int32(int32_t value);
NDArray floats(const std::vector<float>& values);

/// What the program gives, such as "(1, Cons(2.5, Nil))", or its error.
///
/// It runs in the interpreter, at -O0, and at -O3 from a saved file; its parsed and its optimised form are
/// also printed and read back. If one of these disagrees, the text starts with "MISMATCH" and tells how.
/// They must all print the same lines, apart from floats. Those of the -O3 run go to `options.print`.
std::string run_everywhere(const TestProgram& program, const RunOptions& options = {});
std::string run_everywhere(const std::string& text, const std::vector<NDArray>& arguments = {},
                           const RunOptions& options = {});

/// The typed module, with the weights bound.
Module load_with_weights(const TestProgram& program);

}  // namespace relay::compiler
