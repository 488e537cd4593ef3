#pragma once

#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::text {

/// One `if (condition) { then } else` of a chain.
struct ChainLink {
  /// Its result is the condition. No other block uses its values.
  Block test;
  Block then;
  Location location;
};

/// How deep `join_chain` may nest the arm of this number, in a chain of so many links.
int nesting_of_arm(size_t arm, size_t links);

/// The chain as a block, whose last binding has the value `result`. Passes recurse on nesting, so a long
/// chain first finds the number of its arm, and then goes to that arm by halves. The conditions still run in
/// order, and an arm in tail position stays there.
Block join_chain(Function& function, std::vector<ChainLink> links, Block otherwise, Value result);

}  // namespace relay::compiler::text
