#include "compiler/passes/layer_weights.h"

#include "compiler/ir/op.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {

NDArray float_weights_of(const Builder& b, Value operand) {
  if (b.dtype(operand) != DType::Float32) return {};
  const Binding* cast = made_by(b, operand, CoreOp::Cast);
  const NDArray stored = b.constant_of(cast != nullptr ? cast->args[0] : operand);
  return stored && is_float(stored.dtype()) ? stored : NDArray();
}

bool is_look_up_in_table(const Binding& take, const Shape& table) {
  constexpr int64_t kMinTableRows = 256;
  constexpr int64_t kMinTableColumns = 32;
  return table.size() == 2 && normalize_axis(attrs_of(take).integer("axis"), 2) == 0 &&
         table[0].constant() >= kMinTableRows && table[1].constant() >= kMinTableColumns;
}

}  // namespace relay::compiler
