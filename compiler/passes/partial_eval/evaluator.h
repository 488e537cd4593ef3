#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_set>

#include "compiler/ir/rewriter.h"
#include "compiler/passes/partial_eval/code.h"
#include "compiler/passes/partial_eval/store.h"

namespace relay::compiler::partial_eval {

class Evaluator;

/// One evaluation of some code's body. It lasts as long as the closures that it makes, which look their
/// surroundings up in it.
class Activation final : public Rewriter {
 public:
  /// `outer` is the activation that made a closure. `frame` goes into the locations of what is built.
  Activation(Evaluator& evaluator, const Code& code, const Activation* outer,
             std::shared_ptr<const InlinedCall> frame);

  /// `is_tail` says that the result is also that of the function or closure being built.
  Value evaluate(const Values& args, bool is_tail);

  using Rewriter::map;
  using Rewriter::mapped;
  using Rewriter::or_failure;

 private:
  Value rewrite(const Binding& binding, const Values& args) override;
  Value evaluate_block(const Block& block, bool is_tail);
  Value evaluate_branch(const node::If& branch, Value condition, bool is_tail);
  Value evaluate_match(const node::Match& match, Value subject, bool is_tail);
  Value evaluate_clause(const Clause& clause, const Values& variables, bool is_tail);
  Value evaluate_lambda(const node::Lambda& lambda);
  Value evaluate_call(const Binding& binding, const Values& args, bool is_tail);
  /// Gives a value the sizes that the source knew `old` to have.
  Value with_sizes_of(Value old, Value value);

  Evaluator& evaluator_;
  const Code& code_;
  std::shared_ptr<const InlinedCall> frame_;
  const Binding* tail_ = nullptr;
};

/// A function that a call is known to reach.
struct Callee {
  const Code* code = nullptr;
  /// For a global function.
  FunctionId function = -1;
  /// For a closure: its value, and the activation that made it.
  Value closure;
  const Activation* outer = nullptr;
};

/// How many more bindings may be copied, and how many evaluated on trial, in the whole module.
struct Fuel {
  int64_t copies = 0;
  int64_t trials = 0;
};

/// Builds one function anew, and decides what becomes of each call in it. Everything that is evaluated is
/// also built, closures and writes too, so it is always right to leave a call as it is.
class Evaluator {
 public:
  /// The arguments must outlive the evaluator.
  Evaluator(const Module& module, CodeTable& codes, Fuel& fuel) : b(module), codes(codes), fuel_(fuel) {}

  Function evaluate_function(FunctionId function);

  Value call(const Callee& callee, Values args, bool is_tail);
  std::optional<Callee> callee_of(Value closure) const;
  Value call_unknown(Value closure, Values args);
  Value make_closure(const Code& code, const Activation& outer, std::shared_ptr<const InlinedCall> frame);

  /// Evaluates a block that is sure to run.
  Value enter(const std::function<Value()>& body);
  /// Evaluates one of the blocks that the run chooses among, and adds what it writes to `writes`.
  Value enter_arm(Store::Writes& writes, const std::function<Value()>& body);

  /// These tell a trial what it has cost, and what it has gained.
  void note_built(const Binding& binding, Value result);
  void note_matched(Value subject);

  Builder b;
  CodeTable& codes;
  Store store;

 private:
  enum class Copy : uint8_t { Inlined, Unrolled, Specialised };

  /// A call whose callee's body is being evaluated.
  struct OpenCall {
    Callee callee;
    Copy copy;
    int nesting;
    std::shared_ptr<const InlinedCall> frame;
  };

  /// An unrolling that is built only to see whether it ends soon and leaves little code.
  struct Trial {
    int64_t steps_left;
    int64_t work_left;
    /// The values before this one are older than the trial.
    Value first;
    std::unordered_set<int> matched;
  };
  struct TrialFails {};

  /// What an exception or the end of a block must put back.
  struct Position {
    int depth = 0;
    int nesting = 0;
    bool is_unrolling = false;
    /// The type that the result of the function being built must have, if a tail call could come back to it.
    Type promise;
  };
  class Restore;

  /// A callee, and the arguments that a copy of it is made for.
  using LoopKey = std::vector<int>;

  bool can_copy(const Code& code) const;
  bool is_worth_copying(const Code& code, const Values& args, const std::vector<bool>& counted) const;
  bool keeps_tail_calls(const Code& code) const;
  int count_open(const std::function<bool(const OpenCall&)>& counts) const;
  Value call_plainly(const Callee& callee, Values args);
  Value call_recursive(const Callee& callee, const Values& args, bool is_tail);
  Value inline_call(const Callee& callee, const Values& args, bool is_tail, Copy copy);
  bool unrolls_well(const Callee& callee, const Values& args);
  Value specialise(const Callee& callee, const Values& args, const LoopKey& key);
  Value build_lambda(const Code& code, std::span<const Type> parameters, const Type& result_type,
                     const std::function<Value(Value self, const Values& parameters)>& body);
  Activation& activate(const Callee& callee, std::shared_ptr<const InlinedCall> frame);
  void charge(int64_t steps, int64_t work);

  Fuel& fuel_;
  std::deque<Activation> activations_;
  std::unordered_map<int, Callee> closures_;
  std::vector<OpenCall> open_calls_;
  /// The specialised copies in scope, and the order of their making.
  std::map<LoopKey, Value> loops_;
  std::vector<LoopKey> loop_order_;
  std::optional<Trial> trial_;
  Position at_;
};

}  // namespace relay::compiler::partial_eval
