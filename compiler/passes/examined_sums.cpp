#include "compiler/passes/examined_sums.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {
namespace {

/// How much a small error in a value can matter to the program. Each level includes those before it.
enum class Scrutiny : uint8_t {
  None,
  NearZero,  // it is magnified where the value is near zero, as by a root or a division
  Exact,     // it can change a decision, as in a comparison
};

void raise(Scrutiny& level, Scrutiny least) { level = std::max(level, least); }

bool contains_node(const Expr& whole, const Expr& part) {
  bool found = false;
  for_each_node(whole, [&](const Expr& node) { found = found || identical(node, part); });
  return found;
}

/// Whether it chooses between two functions of x by comparing x with a constant, as leaky ReLU does. Such
/// pieces meet, so the choice does not matter where it is close.
bool is_piecewise_activation(const Expr& select) {
  const Expr& condition = select->operands[0];
  if (condition->kind != ExprKind::Less && condition->kind != ExprKind::LessEqual) return false;
  const size_t side = condition->operands[0].is_constant() ? 1 : 0;
  const Expr& x = condition->operands[side];
  return condition->operands[1 - side].is_constant() && contains_node(select->operands[1], x) &&
         contains_node(select->operands[2], x);
}

/// The scrutiny of one of a node's operands, given that of the node.
Scrutiny scrutiny_of_operand(const Expr& node, size_t operand, Scrutiny own) {
  using enum ExprKind;
  if (is_comparison(node->kind)) {
    const bool tests_for_nan = identical(node->operands[0], node->operands[1]);
    return tests_for_nan ? Scrutiny::None : Scrutiny::Exact;
  }
  // These take their operand away from zero, or add it to many others.
  const Scrutiny smoothed = own == Scrutiny::Exact ? own : Scrutiny::None;
  switch (node->kind) {
    case Cast: return is_float(node.dtype()) ? own : Scrutiny::Exact;
    case Bitcast:
    case Floor:
    case Ceil:
    case Trunc:
    case RoundEven:
    case Remainder: return Scrutiny::Exact;
    case Sqrt:
    case Log:
    case Log2:
    case Log10:
    case Power: return std::max(own, Scrutiny::NearZero);
    case Divide: return operand == 1 ? std::max(own, Scrutiny::NearZero) : own;
    case Exp:
    case Sigmoid: return smoothed;
    case Reduce: return node->reduction == Reduction::Sum ? smoothed : own;
    default: return own;
  }
}

/// Passes scrutiny from an expression's value back to the buffers and the sum that it reads.
class ExprScrutiny {
 public:
  explicit ExprScrutiny(std::span<Scrutiny> inputs) : inputs_(inputs) {}

  /// Gives the scrutiny of the Accumulator.
  Scrutiny trace(const Expr& expr, Scrutiny level) && {
    visit(expr, level);
    return sum_;
  }

 private:
  void visit(const Expr& node, Scrutiny level) {
    const auto [seen, is_new] = seen_.try_emplace(node->fingerprint, level);
    if (!is_new && seen->second >= level) return;
    seen->second = level;
    if (node->kind == ExprKind::Accumulator) raise(sum_, level);
    if (node->kind == ExprKind::Load) raise(inputs_[node->slot], level);
    const size_t first = node->kind == ExprKind::Select && is_piecewise_activation(node) ? 1 : 0;
    for (size_t i = first; i < node->operands.size(); ++i)
      visit(node->operands[i], scrutiny_of_operand(node, i, level));
  }

  std::span<Scrutiny> inputs_;
  Scrutiny sum_ = Scrutiny::None;
  std::unordered_map<Fingerprint, Scrutiny, Fingerprint::Hash> seen_;
};

/// Visits a function's bindings from last to first.
class SumMarker {
 public:
  explicit SumMarker(const Function& function) : levels_(function.values.size()) {}

  void mark(Block& block, Scrutiny of_result) {
    raise(levels_[block.result.id], of_result);
    for (Binding& binding : std::views::reverse(block.bindings)) {
      const Scrutiny own = binding.result ? levels_[binding.result.id] : Scrutiny::None;
      const bool is_closure = binding.as<node::Lambda>() != nullptr;
      for_each_block(binding, [&](Block& inner) { mark(inner, is_closure ? Scrutiny::Exact : own); });
      std::vector<Scrutiny> inputs(binding.args.size());
      if (auto* call = std::get_if<node::CallTir>(&binding.node)) {
        trace_kernel(*call, own, inputs);
      } else if (binding.as<node::AxisLength>() == nullptr) {
        // What a callee or a reader of a reference does with a value is not followed.
        const bool passes_on = binding.as<node::OpCall>() || binding.as<node::Tuple>() ||
                               binding.as<node::Project>() || binding.as<node::Construct>();
        std::ranges::fill(inputs, passes_on ? own : Scrutiny::Exact);
      }
      for (size_t i = 0; i < inputs.size(); ++i) raise(levels_[binding.args[i].id], inputs[i]);
    }
  }

 private:
  static void trace_kernel(node::CallTir& call, Scrutiny own, std::span<Scrutiny> inputs) {
    const auto trace = [&](const Expr& expr, Scrutiny level) {
      return ExprScrutiny(inputs).trace(expr, level);
    };
    const Kernel& kernel = *call.kernel;
    if (const auto* map = std::get_if<MapKernel>(&kernel.body)) {
      trace(map->value, own);
    } else if (const auto* product = std::get_if<MatMulKernel>(&kernel.body)) {
      trace(product->epilogue.value, own);
    } else if (const auto* attention = std::get_if<AttentionKernel>(&kernel.body)) {
      trace(attention->score, Scrutiny::None);
      trace(attention->epilogue.value, own);
    } else if (const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body)) {
      Scrutiny of_sums = trace(convolution->epilogue.value, own);
      if (of_sums != Scrutiny::None) {
        auto marked = std::make_shared<Kernel>(kernel);
        std::get<ConvolutionKernel>(marked->body).sums_are_examined = true;
        // A filter on each channel alone, such as a blur or a shift, mixes too little to hide anything.
        if (convolution->groups == convolution->input_channels) raise(inputs[0], of_sums);
        call.kernel = std::move(marked);
      }
    } else {
      std::ranges::fill(inputs, std::holds_alternative<ConcatKernel>(kernel.body) ? own : Scrutiny::Exact);
    }
  }

  std::vector<Scrutiny> levels_;
};

}  // namespace

void mark_examined_sums(Module& module) {
  std::vector<bool> is_called(module.functions.size());
  for (Function& function : module.functions) {
    for_each_callee(function, [&](FunctionId callee) {
      // A model that the host calls hands its fallback's results straight back.
      if (!function.has_loose_inputs || !module.functions[callee].is_fallback) is_called[callee] = true;
    });
  }
  for (size_t i = 0; i < module.functions.size(); ++i) {
    Function& function = module.functions[i];
    SumMarker(function).mark(function.body, is_called[i] ? Scrutiny::Exact : Scrutiny::None);
  }
}

}  // namespace relay::compiler
