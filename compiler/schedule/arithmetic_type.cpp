#include "compiler/schedule/arithmetic_type.h"

#include "compiler/schedule/schedule.h"

namespace relay::compiler {

DType arithmetic_type(const Kernel& kernel) {
  const Kernel& first = *stages_in(kernel).front();
  if (is_contraction(first)) {
    const auto* product = std::get_if<ProductSchedule>(first.schedule.get());
    if (product != nullptr && product->block_kernel) return DType::Int8;
    const MicroKernel* micro = micro_kernel_of(*first.schedule);
    if (micro != nullptr && micro->rounds) return DType::BFloat16;
    return size_of(first.buffers[0].dtype) == 1 ? DType::Int8 : first.buffers[0].dtype;
  }
  DType type = kernel.outputs().empty() ? DType::Int64 : kernel.outputs()[0].dtype;
  for_each_expr(kernel, [&](const Expr& expr) {
    for_each_node(expr, [&](const Expr& node) {
      if (is_float(node.dtype()) && type != DType::Float64)
        type = node.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
    });
  });
  return type;
}

}  // namespace relay::compiler
