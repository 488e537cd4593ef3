#pragma once

// Builds code once for each case that the run may meet: the branches of an `If`, or the ranks of a value.

#include <functional>

#include "compiler/ir/var.h"

namespace relay::compiler::onnx {

struct Condition {
  Condition(Builder& b, const Dim& condition);
  /// From a bool tensor of one element.
  explicit Condition(Var condition);

  Var value;
  Dim holds;
};

/// Thrown where the cases give different ranks to a result that must have one.
struct BranchesDiffer {};

struct BranchRules {
  /// Whether an error shows that its case cannot run, so that the run should fail only if it gets there. Any
  /// other error is passed on.
  std::function<bool(const Error& error)> rules_out = blames_shapes;
  /// For each result, whether it must have one rank. Otherwise, or if this is empty, its rank may be open.
  std::vector<bool> needs_one_rank;
};

/// The results of `body`, which is built for each value that the condition may have.
Vars branch(Module& module, const Condition& condition, const std::function<Vars(bool holds)>& body,
            const BranchRules& rules = {});

/// The results of `body`, which is built for each tensor that a value of open rank may hold. Any other value
/// is given to it as it is.
Vars for_each_rank(Module& module, Var value, const std::function<Vars(Var tensor)>& body,
                   const BranchRules& rules = {});
Var map_ranks(Module& module, Var value, const std::function<Var(Var tensor)>& body);

/// One side of a branch.
struct Arm {
  Block block;
  Vars results;
};

Arm build_arm(Builder& b, const std::function<Vars()>& body);
Vars join_arms(Module& module, Var condition, Arm then, Arm otherwise);

/// What `decide` throws. The graph's importer catches it, and converts the node again for each answer.
struct Undecided {
  Dim condition;
};

/// The value of a condition on the lengths of a node's inputs, for a converter whose ranks depend on it.
bool decide(const Builder& b, const Dim& condition);

}  // namespace relay::compiler::onnx
