// Operators that combine updates with the elements that their indices name.

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

/// Scatters `updates` into `data` at the node's indices, by one of Relay's modes.
using Scatter = std::function<Var(Var data, Var updates, std::string_view mode)>;

/// Rounds down. Sums the high and the low 32 bits apart, so that nothing overflows.
Var scattered_integer_mean(const Scatter& scatter, Var data, Var updates, Var counts) {
  const DType wide = is_signed(data.dtype()) ? DType::Int64 : DType::UInt64;
  const Var count = counts.cast(wide);
  const Var base = count.number(0x1p32);
  const auto sum_of = [&](std::string_view op) {
    return scatter(data.cast(wide).call(op, {base}), updates.cast(wide).call(op, {base}), "add");
  };
  const Var high = sum_of("floor_divide");
  const Var rest = high.call("floor_mod", {count}) * base + sum_of("floor_mod");
  return high.call("floor_divide", {count}) * base + rest / count;
}

Var scattered_float_mean(const Scatter& scatter, Var data, Var updates, Var counts) {
  const auto mean_times = [&](double factor) {
    return scatter(data.cast(DType::Float64) * factor, updates.cast(DType::Float64) * factor, "add") /
           counts.cast(DType::Float64);
  };
  const Var mean = mean_times(1);
  if (data.dtype() != DType::Float64) return mean;
  // There is no wider type for a sum that overflows.
  return where(mean.call("isfinite"), mean, mean_times(0x1p-64) * 0x1p64);
}

Var scatter_node(const NodeCall& call, const Scatter& scatter) {
  const Var data = call.input(0);
  const Var updates = call.input(2);
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction != "mean") return scatter(data, updates, reduction == "none" ? "update" : reduction);

  // The original element counts once.
  expect_same_type(data.dtype(), updates.dtype(), "data and updates");
  if (data.dtype() == DType::Bool) fail("cannot average bool");
  const Var counts = scatter(full(call.b, DType::Int64, data.shape(), 1),
                             full(call.b, DType::Int64, updates.shape(), 1), "add");
  const auto mean = is_float(data.dtype()) ? scattered_float_mean : scattered_integer_mean;
  return mean(scatter, data, updates, counts).cast(data.dtype());
}

Var scatter_along_axis(const NodeCall& call) {
  return scatter_node(call, [&](Var data, Var updates, std::string_view mode) {
    return data.call("scatter_elements", {call.input(1), updates},
                     {{"axis", call.integer("axis", 0)}, {"reduction", std::string(mode)}});
  });
}

Var scatter_slices(const NodeCall& call) {
  return scatter_node(call, [&](Var data, Var updates, std::string_view mode) {
    return data.call("scatter_nd", {call.input(1).move_axis(-1, 0), updates}, {{"mode", std::string(mode)}});
  });
}

}  // namespace

void add_scatter_converters(Converters& table) {
  table["Scatter"] = scatter_along_axis;
  table["ScatterElements"] = scatter_along_axis;
  table["ScatterND"] = scatter_slices;
}

}  // namespace relay::compiler::onnx
