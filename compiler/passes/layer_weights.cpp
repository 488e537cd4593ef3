#include "compiler/passes/layer_weights.h"

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {

NDArray float_weights_of(const Builder& b, Value operand) {
  if (b.dtype(operand) != DType::Float32) return {};
  const Binding* cast = made_by(b, operand, CoreOp::Cast);
  const NDArray stored = b.constant_of(cast != nullptr ? cast->args[0] : operand);
  return stored && is_float(stored.dtype()) ? stored : NDArray();
}

}  // namespace relay::compiler
