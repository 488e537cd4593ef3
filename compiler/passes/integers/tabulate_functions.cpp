#include <numeric>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

constexpr int64_t kByteValues = 256;

/// Each value of a byte, in the order of their bits.
NDArray all_bytes(DType dtype) {
  NDArray bytes = NDArray::empty(dtype, {kByteValues});
  std::iota(bytes.data_as<uint8_t>(), bytes.data_as<uint8_t>() + kByteValues, uint8_t{0});
  return bytes;
}

class FunctionTabulator : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// A tensor, each element of which depends only on the byte at its place in `root`.
  struct Tabulated {
    Value root;
    NDArray table;
    /// Whether computing it takes longer than looking it up.
    bool is_costly = false;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    Value result = copy(binding, args);
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr || !acts_on_each_element(*call->op, call->attrs) || b.constant_of(result))
      return result;
    const std::optional<Tabulated> found = tabulate(binding, args, b.shape(result));
    if (!found) return result;
    if (found->is_costly && is_op(*call->op, CoreOp::Quantize, CoreOp::FlipSign) &&
        core::is_byte(b.dtype(result)))
      result = b.call(op_of(CoreOp::LookUp), {found->root, b.constant(found->table)});
    tabulated_.emplace(result.id, *found);
    return result;
  }

  std::optional<Tabulated> function_of_byte(Value x) const {
    if (const auto found = tabulated_.find(x.id); found != tabulated_.end()) return found->second;
    if (!core::is_byte(b.dtype(x))) return std::nullopt;
    return Tabulated{x, all_bytes(b.dtype(x))};
  }

  std::optional<Tabulated> tabulate(const Binding& binding, const Values& args, const Shape& shape) {
    Tabulated whole;
    std::vector<NDArray> inputs;
    for (const Value arg : args) {
      if (const NDArray constant = b.constant_of(arg)) {
        if (constant.size() != 1) return std::nullopt;
        inputs.push_back(constant.reshaped({}));
        continue;
      }
      const std::optional<Tabulated> part = function_of_byte(arg);
      if (!part || b.shape(arg) != shape || (whole.root && whole.root != part->root)) return std::nullopt;
      whole = {part->root, {}, whole.is_costly || part->is_costly};
      inputs.push_back(part->table);
    }
    if (!whole.root) return std::nullopt;
    Values operands;
    for (NDArray& input : inputs) operands.push_back(b.constant(std::move(input)));
    // The builder folds so small a call, unless it fails for some byte.
    const Op& op = *binding.as<node::OpCall>()->op;
    if (is_op(op, CoreOp::Quantize, CoreOp::Dequantize) &&
        (b.rank(operands[1]) != 0 || b.rank(operands[2]) != 0 ||
         attrs_of(binding).integer("block_size") != 0))
      return std::nullopt;
    whole.table = b.constant_of(copy(binding, operands));
    whole.is_costly |= is_costly(op, args);
    return whole.table ? std::optional(whole) : std::nullopt;
  }

  bool is_costly(const Op& op, const Values& args) const {
    using enum CoreOp;
    if (is_op(op, Quantize)) return number_of({b, args[1]}) != 1;
    return !is_op(op, Dequantize, FlipSign, Cast, Add, Subtract, Multiply, Relu, Maximum, Minimum);
  }

  /// By new value.
  std::unordered_map<int, Tabulated> tabulated_;
};

}  // namespace

void tabulate_functions(Module& module) {
  rewrite_module<FunctionTabulator>(module, [](const Function&, const Binding& binding) {
    return as_op(binding, CoreOp::Quantize) != nullptr;
  });
}

}  // namespace relay::compiler::integers
