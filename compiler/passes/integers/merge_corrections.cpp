#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

class CorrectionMerger : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// An int32 tensor as `sums + constant`. Integers wrap, so the order of the terms does not matter.
  struct Corrected {
    Var sums;
    Var constant;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    const bool subtracts = as_op(binding, CoreOp::Subtract) != nullptr;
    if ((!subtracts && as_op(binding, CoreOp::Add) == nullptr) || b.dtype(args[0]) != DType::Int32)
      return copy(binding, args);
    const Var x(b, args[0]);
    const Var term(b, args[1]);
    if (!is_constant_expression(term) || is_constant_expression(x)) return copy(binding, args);

    Corrected next = {x, subtracts ? -term : term};
    if (const auto found = corrected_.find(args[0].id); found != corrected_.end()) {
      const auto& [sums, constant] = found->second;
      const Var total = constant + next.constant;
      // A row and a column would make a whole matrix.
      if (total.size() == constant.size() || total.size() == term.size()) next = {sums, total};
    }
    const Value result = Value(next.sums) == args[0] ? copy(binding, args) : next.sums + next.constant;
    corrected_.emplace(result.id, next);
    return result;
  }

  /// By new value.
  std::unordered_map<int, Corrected> corrected_;
};

}  // namespace

void merge_corrections(Module& module) { rewrite_module<CorrectionMerger>(module, is_integer_contraction); }

}  // namespace relay::compiler::integers
