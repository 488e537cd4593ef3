#include "compiler/ir/expand.h"

#include <algorithm>

#include "compiler/ir/core_op.h"
#include "compiler/ir/kernel_call.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {

Indices point_at(std::span<const Dim> loops) {
  Indices indices;
  for (const Dim& symbol : loops) indices.emplace_back(symbol.extent() == 1 ? Dim(0) : symbol);
  return indices;
}

std::optional<int> Expansion::viewed_input(std::span<const TensorType> inputs) const {
  if (is_reshape) return 0;
  if (!element.defined() || element->kind != ExprKind::Load) return std::nullopt;
  const Shape& shape = inputs[element->slot].shape;
  if (product(shape) != tensor->size()) return std::nullopt;
  const bool in_order =
      identical(flat_offset(element->operands, shape), flat_offset(point_at(loops), tensor->shape));
  return in_order ? std::optional(element->slot) : std::nullopt;
}

bool is_wide_concat(const Op& op, size_t inputs) {
  constexpr size_t kMaxFusedParts = 16;
  return inputs > kMaxFusedParts && is_op(op, CoreOp::Concat);
}

Tensor compose(const Op& op, std::vector<Tensor> inputs, const Attrs& attrs) {
  TensorCall call = {std::move(inputs), attrs};
  return op.compute(call);
}

Expansion expand(const Op& op, std::span<const TensorType> inputs, const Attrs& attrs) {
  Expansion result;
  TensorCall call = {.attrs = attrs};
  LoopBuilder loops;
  for (const TensorType& input : inputs) call.inputs.push_back(loops.input(input.dtype, input.shape));
  if (op.loop_nest) {
    op.loop_nest(call, loops);
    Kernel& kernel = result.kernel.emplace(std::move(loops).finish(op.name));
    // An empty tensor's other axes may be of any length, and would size the loops and the temporaries.
    const auto is_empty = [](const Buffer& buffer) { return std::ranges::count(buffer.shape, Dim(0)) != 0; };
    if (std::ranges::all_of(kernel.buffers, is_empty)) kernel.body = LoopNest{};
    result.type = output_type(kernel);
  } else {
    const Tensor& tensor = result.tensor.emplace(op.compute(call));
    expect_possible_rank(tensor.shape.size());
    result.type = TensorType{tensor.dtype, tensor.shape};
    result.is_reshape = is_op(op, CoreOp::Reshape);
    result.loops = index_symbols(tensor.shape);
    if (!is_wide_concat(op, inputs.size()) || constant_shape(tensor.shape))
      result.element = tensor.at(point_at(result.loops));
  }
  result.requirements = std::move(call.requirements);
  return result;
}

}  // namespace relay::compiler
