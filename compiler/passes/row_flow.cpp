#include "compiler/passes/row_flow.h"

#include <algorithm>

#include "compiler/ir/expand.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

class RowTracer {
 public:
  RowTracer(const Function& function, const Binding& binding, const RowAxis& place)
      : call_(*binding.as<node::OpCall>()),
        result_(function.type_of(binding.result).as<TensorType>()->shape),
        place_(place) {
    for (const Value arg : binding.args) operands_.push_back(*function.type_of(arg).as<TensorType>());
  }

  std::optional<OperandRows> trace(const Dim& rows) const {
    const Op& op = *call_.op;
    if (is_op(op, CoreOp::Reshape)) return through_reshape(rows);
    if (is_op(op, CoreOp::Transpose))
      return OperandRows{at_axis(static_cast<int>(call_.attrs.integers("axes")[place_.axis]))};
    if (is_op(op, CoreOp::MatMul)) return through_product();
    if (is_op(op, CoreOp::Softmax, CoreOp::Concat)) return unless_named_by("axis");
    if (is_op(op, CoreOp::Reduce)) return unless_named_by("axes");
    if (is_op(op, CoreOp::Slice)) return through_slice();
    if (is_op(op, CoreOp::Broadcast) || (op.is_elementwise && !may_fail()) || has_one_scale())
      return through_broadcasting();
    return std::nullopt;
  }

 private:
  RowAxis at_axis(int axis) const { return {axis, place_.outer, place_.inner}; }
  int rank() const { return static_cast<int>(result_.size()); }

  bool may_fail() const {
    return has_node(expand(*call_.op, operands_, call_.attrs).element, ExprKind::Check);
  }

  bool has_one_scale() const {
    return is_op(*call_.op, CoreOp::Quantize, CoreOp::Dequantize) &&
           acts_on_each_element(*call_.op, call_.attrs) && call_.attrs.integer("block_size") == 0 &&
           product(operands_[1].shape) == 1 && product(operands_[2].shape) == 1;
  }

  std::optional<OperandRows> unless_named_by(std::string_view attr) const {
    for (const int64_t axis : call_.attrs.integers(attr)) {
      if (normalize_axis(axis, rank()) == place_.axis) return std::nullopt;
    }
    const auto has_same_length = [&](const TensorType& operand) {
      return operand.shape[place_.axis] == result_[place_.axis];
    };
    if (!std::ranges::all_of(operands_, has_same_length)) return std::nullopt;
    return OperandRows(operands_.size(), place_);
  }

  std::optional<OperandRows> through_slice() const {
    const int axis = place_.axis;
    if (call_.attrs.dims("begin")[axis] != 0 || call_.attrs.dims("step")[axis] != 1 ||
        operands_[0].shape[axis] != result_[axis])
      return std::nullopt;
    return OperandRows{place_};
  }

  std::optional<OperandRows> through_broadcasting() const {
    OperandRows found;
    for (const TensorType& operand : operands_) {
      const int axis = place_.axis - (rank() - operand.rank());
      if (axis < 0 || operand.shape[axis] == 1) {
        found.emplace_back();
      } else if (operand.shape[axis] == result_[place_.axis]) {
        found.emplace_back(at_axis(axis));
      } else {
        return std::nullopt;  // Only the run can tell whether it is repeated.
      }
    }
    return found;
  }

  /// The right operand stays whole, so that weights can still be packed.
  std::optional<OperandRows> through_product() const {
    if (place_.axis == rank() - 1) return std::nullopt;
    if (place_.axis == rank() - 2) return OperandRows{at_axis(operands_[0].rank() - 2), std::nullopt};
    auto found = through_broadcasting();
    return found && !(*found)[1] ? found : std::nullopt;
  }

  /// Looks for an axis of the operand that is a run of the result's factors, with the rows among them.
  std::optional<OperandRows> through_reshape(const Dim& rows) const {
    Shape all = result_;
    all.insert(all.erase(all.begin() + place_.axis), {place_.outer, rows, place_.inner});
    const std::span<const Dim> factors = all;
    const std::span<const Dim> from = operands_[0].shape;
    const size_t middle = place_.axis + 1;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Dim before = product(from.first(axis));
      const Dim after = product(from.subspan(axis + 1));
      size_t first = 0;
      size_t end = factors.size();
      while (first <= middle && product(factors.first(first)) != before) ++first;
      while (end > middle && product(factors.subspan(end)) != after) --end;
      if (first > middle || end == middle || product(factors.subspan(first, end - first)) != from[axis])
        continue;
      return OperandRows{RowAxis{static_cast<int>(axis), product(factors.subspan(first, middle - first)),
                                 product(factors.subspan(middle + 1, end - middle - 1))}};
    }
    return std::nullopt;
  }

  const node::OpCall& call_;
  const Shape& result_;
  const RowAxis& place_;
  std::vector<TensorType> operands_;
};

}  // namespace

std::optional<OperandRows> rows_of_operands(const Function& function, const Binding& binding,
                                            const RowAxis& place, const Dim& rows) {
  const auto* call = binding.as<node::OpCall>();
  if (call == nullptr || !call->op->compute) return std::nullopt;
  return RowTracer(function, binding, place).trace(rows);
}

}  // namespace relay::compiler
