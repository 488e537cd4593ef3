#include "compiler/passes/fold_constants.h"

#include <algorithm>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/op.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/share.h"

namespace relay::compiler {
namespace {

/// A result may always have this many elements, however small its inputs.
constexpr int64_t kFreeElements = int64_t{1} << 16;

/// Null if a size is unknown.
std::optional<int64_t> elements_in(const Type& type) {
  const auto* tuple = type.as<TupleType>();
  if (tuple == nullptr) {
    const auto shape = constant_shape(type.as<TensorType>()->shape);
    return shape ? std::optional(element_count(*shape)) : std::nullopt;
  }
  int64_t total = 0;
  for (const Type& field : tuple->fields) {
    const auto count = elements_in(field);
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

/// Evaluates each call once, so that two bodies of a model go on sharing their weights.
class Evaluations {
 public:
  const std::vector<NDArray>& outputs_of(const node::OpCall& call, const std::vector<NDArray>& inputs) {
    Fingerprint key = fingerprint_of(call.attrs).add(call.op->name);
    for (const NDArray& input : inputs) key.add(identity_of(input));
    if (!done_.contains(key)) done_.emplace(key, Done{inputs, evaluate_op(*call.op, inputs, call.attrs)});
    return done_.at(key).outputs;
  }

 private:
  struct Done {
    /// Kept, so that their addresses stay their own.
    std::vector<NDArray> inputs;
    std::vector<NDArray> outputs;
  };

  std::unordered_map<Fingerprint, Done, Fingerprint::Hash> done_;
};

class Folder : public Rewriter {
 public:
  Folder(const Function& source, Builder& builder, Evaluations& evaluations)
      : Rewriter(source, builder), evaluations_(evaluations) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const Value built = copy(binding, args);
    const Binding* made = binding.as<node::OpCall>() != nullptr ? b.definition(built) : nullptr;
    const auto* call = made != nullptr ? made->as<node::OpCall>() : nullptr;
    if (call == nullptr) return built;

    std::vector<NDArray> inputs;
    int64_t read = 0;
    for (const Value arg : made->args) {
      if (!inputs.emplace_back(b.constant_of(arg))) return built;
      read += inputs.back().size();
    }
    std::vector<Dim> symbols;
    collect_symbols(call->attrs, symbols);
    const auto written = elements_in(b.type(built));
    // A fused broadcast costs nothing, and a stored one costs a load.
    const int64_t allowed = is_op(*call->op, CoreOp::Broadcast) ? 0 : std::max(read, kFreeElements);
    if (!symbols.empty() || !written || *written > allowed) return built;

    Values results;
    try {
      for (const NDArray& output : evaluations_.outputs_of(*call, inputs))
        results.push_back(b.constant(output));
    } catch (const Error&) {
      return built;  // It fails at run time, if the run gets here.
    }
    return results.size() == 1 ? results[0] : b.tuple(std::move(results));
  }

  Evaluations& evaluations_;
};

}  // namespace

void fold_constants(Module& module) {
  // The builder has folded the operators whose operands and results are all scalars.
  const auto may_fold = [](const Function& function, const Binding& binding) {
    if (binding.as<node::OpCall>() == nullptr) return false;
    const auto count = elements_in(function.type_of(binding.result));
    const auto is_large = [&](Value arg) { return elements_in(function.type_of(arg)) > 1; };
    return count && (*count != 1 || std::ranges::any_of(binding.args, is_large));
  };
  Evaluations evaluations;
  rewrite_module<Folder>(module, may_fold, evaluations);
}

}  // namespace relay::compiler
