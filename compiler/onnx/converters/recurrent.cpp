// RNN, GRU and LSTM.

#include <algorithm>
#include <cctype>

#include "compiler/onnx/quantized.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler::onnx {
namespace {

/// The operators' name for one of ONNX's activations, which ONNX Runtime takes in any case.
std::string activation_name(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "leakyrelu") return "leaky_relu";
  if (name == "thresholdedrelu") return "thresholded_relu";
  if (name == "hardsigmoid") return "hard_sigmoid";
  if (name == "scaledtanh") return "scaled_tanh";
  return name;
}

/// `attrs` are those that only `op` has.
Vars recurrent(const NodeCall& call, std::string_view op, Attrs attrs) {
  const bool is_batch_first = call.flag("layout");
  const auto swapped = [&](Var x) { return is_batch_first ? x.transpose({1, 0, 2}) : x; };
  const auto initial_state = [&](size_t index) {
    return call.optional(index) ? swapped(call.input(index, 3)) : Var();
  };
  Vars operands = {swapped(call.input(0, 3)), call.input(1),    call.input(2, 3),
                   call.optional(3),          call.optional(4), initial_state(5)};
  if (op == "nn.lstm") operands = joined(operands, {initial_state(6), call.optional(7)});

  const Dim hidden = call.input(2).dim(2);
  const Dim declared = call.has("hidden_size") ? call.integer("hidden_size") : hidden;
  call.b.require(equal(declared, hidden), "'hidden_size' is {}, but R has {} columns", declared, hidden);
  std::vector<std::string> activations = call.texts("activations");
  std::ranges::transform(activations, activations.begin(), activation_name);
  attrs.set("direction", std::string(call.choice("direction", {"forward", "reverse", "bidirectional"})));
  attrs.set("activations", activations);
  attrs.set("alphas", call.numbers("activation_alpha"));
  attrs.set("betas", call.numbers("activation_beta"));
  if (call.has("clip")) attrs.set("clip", call.number("clip"));
  attrs.set("with_outputs", call.wants_output(0));

  Vars outputs = to_vars(call.b, call.b.fields(call_leaving_out(call.b, op, operands, attrs)));
  if (is_batch_first && call.wants_output(0)) outputs[0] = outputs[0].move_axis(2, 0);
  for (size_t i = 1; i < outputs.size(); ++i) outputs[i] = swapped(outputs[i]);
  return outputs;
}

/// DynamicQuantizeLSTM's weights are (directions, depth, columns), with a scale and a zero point for each
/// direction, or for each column of each. The result is in LSTM's layout.
Var dequantized_gates(const NodeCall& call, size_t index, size_t scale_index) {
  const Var levels = call.input(index, 3);
  const auto spread = [&](size_t at, Var parameter) {
    const Dim columns = parameter.rank() == 2 ? levels.dim(2) : 1;
    call.b.require(equal(parameter.size(), levels.dim(0) * columns), "'{}' must have {} values, but has {}",
                   call.node.inputs[at], levels.dim(0) * columns, parameter.size());
    return parameter.reshape({levels.dim(0), 1, columns});
  };
  return levels
      .call("dequantize", {spread(scale_index, scale_input(call, scale_index)),
                           spread(scale_index + 1, call.input(scale_index + 1))})
      .transpose({0, 2, 1});
}

Vars dynamic_quantize_lstm(NodeCall call) {
  const Var weights = dequantized_gates(call, 1, 8);
  const Var recurrence = dequantized_gates(call, 2, 10);
  call.inputs[1] = weights;
  call.inputs[2] = recurrence;
  return recurrent(call, "nn.lstm", {{"input_forget", call.flag("input_forget")}, {"quantize_inputs", true}});
}

}  // namespace

void add_recurrent_converters(Converters& table) {
  table["RNN"] = [](const NodeCall& call) { return recurrent(call, "nn.rnn", {}); };
  table["GRU"] = [](const NodeCall& call) {
    return recurrent(call, "nn.gru", {{"linear_before_reset", call.integer("linear_before_reset", 0) != 0}});
  };
  table["com.microsoft.DynamicQuantizeLSTM"] = dynamic_quantize_lstm;
  table["LSTM"] = [](const NodeCall& call) {
    return recurrent(call, "nn.lstm", {{"input_forget", call.flag("input_forget")}});
  };
}

}  // namespace relay::compiler::onnx
