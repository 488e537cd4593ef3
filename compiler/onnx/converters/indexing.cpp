// Operators that choose or place elements by data.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

std::string reduction_of(const NodeCall& call) {
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  return std::string(reduction == "none" ? "update" : reduction);
}

Var scatter_elements(const NodeCall& call) {
  return call.input(0).call("scatter_elements", {call.input(1), call.input(2)},
                            {{"axis", call.integer("axis", 0)}, {"reduction", reduction_of(call)}});
}

Var tensor_scatter(const NodeCall& call) {
  const Var cache = call.input(0);
  const Var update = call.input(1, cache.rank());
  const int axis = cache.axis(call.integer("axis", -2));
  Var positions = iota(call.b, update.dim(axis)).along(axis, cache.rank());
  if (call.optional(2)) positions = positions + call.input(2, 1).along(0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular")
    positions = positions.call("floor_mod", {positions.number(cache.dim(axis))});
  return cache.call("scatter_elements", {positions.broadcast_to(update.shape()), update}, {{"axis", axis}});
}

Var flattened(Var x) { return x.reshape({x.size()}); }

Var compress(const NodeCall& call) {
  const Var x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  return x.take(call.input(1, 1).call("argwhere").squeeze(1), call.integer("axis", 0));
}

Var non_zero(const NodeCall& call) {
  const Var x = call.input(0).rank() == 0 ? flattened(call.input(0)) : call.input(0);
  return x.call("argwhere").cast(DType::Int64).transpose({1, 0});
}

}  // namespace

void add_indexing_converters(Converters& table) {
  table["Gather"] = [](const NodeCall& call) {
    return call.input(0).take(call.input(1), call.integer("axis", 0));
  };
  table["GatherElements"] = [](const NodeCall& call) {
    return call.input(0).call("gather", {call.input(1)}, {{"axis", call.integer("axis", 0)}});
  };
  table["GatherND"] = [](const NodeCall& call) {
    return call.input(0).call("gather_nd", {call.input(1).move_axis(-1, 0)},
                              {{"batch_dims", call.integer("batch_dims", 0)}});
  };
  table["Scatter"] = scatter_elements;
  table["ScatterElements"] = scatter_elements;
  table["ScatterND"] = [](const NodeCall& call) {
    return call.input(0).call("scatter_nd", {call.input(1).move_axis(-1, 0), call.input(2)},
                              {{"mode", reduction_of(call)}});
  };
  table["TensorScatter"] = tensor_scatter;
  table["ReverseSequence"] = [](const NodeCall& call) {
    return call.input(0).call(
        "reverse_sequence", {call.input(1)},
        {{"seq_axis", call.integer("time_axis", 0)}, {"batch_axis", call.integer("batch_axis", 1)}});
  };
  table["Compress"] = compress;
  table["NonZero"] = non_zero;
}

}  // namespace relay::compiler::onnx
