#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

/// `log_chances` is (batch, classes, others...).
Var likelihood_loss(const NodeCall& call, Var log_chances) {
  Var target = call.input(1).cast(DType::Int64);
  const Var zero = log_chances.number(0.0);
  Var counted;
  if (call.has("ignore_index")) {
    counted = target.call("not_equal", {target.number(Dim(call.integer("ignore_index")))});
    target = where(counted, target, target.number(0.0));
  }
  Var weight = call.optional(2) ? call.input(2, 1).widened().take(target, 0)
                                : log_chances.number(1.0).broadcast_to(target.shape());
  Var loss = -log_chances.call("gather", {target.unsqueeze(1)}, {{"axis", 1}}).squeeze(1) * weight;
  if (counted) {
    loss = where(counted, loss, zero);
    weight = where(counted, weight, zero);
  }
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const Axes all = axis_range(0, loss.rank());
  if (reduction != "none") loss = loss.reduce("sum", all, false);
  if (reduction == "mean") loss = loss / weight.reduce("sum", all, false);
  return loss.cast(call.input(0).dtype());
}

}  // namespace

void add_loss_converters(Converters& table) {
  table["NegativeLogLikelihoodLoss"] = [](const NodeCall& call) {
    return likelihood_loss(call, call.input(0).widened());
  };
  table["SoftmaxCrossEntropyLoss"] = [](const NodeCall& call) {
    const Var log_chances = call.input(0).widened().call("nn.log_softmax", {}, {{"axis", 1}});
    return Vars{likelihood_loss(call, log_chances), log_chances.cast(call.input(0).dtype())};
  };
}

}  // namespace relay::compiler::onnx
