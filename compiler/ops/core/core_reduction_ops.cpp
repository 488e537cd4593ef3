#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

/// The reduced axes stay, with length 1.
Tensor reduce_axes(TensorCall& call) {
  const Tensor x = call.inputs[0];
  constexpr int kMean = 4;
  const int kind = call.attrs.choice("kind", {"sum", "prod", "min", "max", "mean"});
  Reduction reduction = kind == kMean ? Reduction::Sum : static_cast<Reduction>(kind);
  if (x.dtype == DType::Bool && reduction == Reduction::Sum) reduction = Reduction::Max;
  if (x.dtype == DType::Bool && reduction == Reduction::Product) reduction = Reduction::Min;

  std::vector<int> axes;
  for (const int64_t axis : call.attrs.integers("axes")) axes.push_back(normalize_axis(axis, x.rank()));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail_shapes("cannot reduce one axis twice");
  Shape shape = x.shape;
  Shape extents;
  for (const int axis : axes) extents.push_back(std::exchange(shape[axis], 1));

  const DType wide = widened(x.dtype);
  return {x.dtype, shape, [=](const Indices& at) {
            const Expr total = reduce_box(reduction, extents, [&](const Indices& inner) {
              Indices source = at;
              for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = inner[i];
              return cast(wide, x.at(source));
            });
            if (kind != kMean) return total;
            return is_float(wide) || wide == DType::UInt64 ? total / cast(wide, product(extents))
                                                           : cast(DType::Int64, total) / product(extents);
          }};
}

Tensor softmax(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  if (!is_float(x.dtype)) fail("takes floats, not {}", to_string(x.dtype));
  return {x.dtype, x.shape, [=](const Indices& at) {
            const auto along = [&](const Expr& index) { return x.at(with_index(at, axis, index)); };
            const Expr greatest = reduce(Reduction::Max, x.shape[axis], along);
            // The minimum changes nothing, but allows a cheaper exp.
            const auto power = [&](const Expr& index) { return exp(min(along(index) - greatest, 0)); };
            return power(at[axis]) * (1 / reduce(Reduction::Sum, x.shape[axis], power));
          }};
}

bool evaluate_softmax(std::span<const NDArray> inputs, const Attrs& attrs, NDArray& result) {
  if (result.dtype() != DType::Float32) return false;
  const int axis = normalize_axis(attrs.integer("axis"), result.rank());
  const int64_t length = result.shape()[axis];
  const int64_t stride = element_count(result.shape().subspan(axis + 1));
  for (int64_t row = 0; row < result.size() / length; ++row) {
    const int64_t start = row / stride * length * stride + row % stride;
    const float* in = inputs[0].data_as<float>() + start;
    float* out = result.data_as<float>() + start;
    double greatest = -HUGE_VAL;
    double total = 0;
    for (int64_t i = 0; i < length; ++i) greatest = std::max<double>(greatest, in[i * stride]);
    for (int64_t i = 0; i < length; ++i) total += std::exp(in[i * stride] - greatest);
    for (int64_t i = 0; i < length; ++i)
      out[i * stride] = static_cast<float>(std::exp(in[i * stride] - greatest) / total);
  }
  return true;
}

}  // namespace

void define_core_reduction_ops(OpTable& ops) {
  ops.add("core.reduce", 1)
      .describes(
          "data",
          "Takes the \"sum\", \"prod\", \"min\", \"max\" or \"mean\" over `axes`, which stay with length 1.")
      .attr("kind")
      .attr("axes")
      .computes(reduce_axes);
  ops.add("core.softmax", 1)
      .describes("data", "Gives `exp(data)` divided by its sum along `axis`.")
      .attr("axis")
      .computes(softmax)
      .evaluates(evaluate_softmax);
}

}  // namespace relay::compiler
