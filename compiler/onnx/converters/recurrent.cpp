// RNN, GRU and LSTM. The inputs of all steps are projected by one product before the loop; each step then has
// one product for all its gates.

#include <algorithm>
#include <cctype>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/loop.h"

namespace relay::compiler::onnx {
namespace {

using Activation = std::function<Var(Var)>;

/// Hands out the node's `activation_alpha` or `activation_beta` values, to the activations that take one.
struct Coefficients {
  std::vector<double> values;
  size_t used = 0;

  double next(double fallback) { return used < values.size() ? values[used++] : fallback; }
};

Activation activation_named(std::string name, Coefficients& alphas, Coefficients& betas) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto op = [](const char* op_name, const Attrs& attrs = {}) {
    return [=](Var x) { return x.call(op_name, {}, attrs); };
  };
  if (name == "sigmoid") return op("sigmoid");
  if (name == "tanh") return op("tanh");
  if (name == "relu") return op("nn.relu");
  if (name == "softsign") return op("onnx.softsign");
  if (name == "softplus") return op("onnx.softplus");
  if (name == "leakyrelu") return op("nn.leaky_relu", {{"alpha", alphas.next(0.01)}});
  if (name == "thresholdedrelu") return op("onnx.thresholded_relu", {{"alpha", alphas.next(1)}});
  if (name == "elu") return op("onnx.elu", {{"alpha", alphas.next(1)}});
  if (name == "hardsigmoid")
    return op("onnx.hard_sigmoid", {{"alpha", alphas.next(0.2)}, {"beta", betas.next(0.5)}});
  if (name == "affine")
    return [alpha = alphas.next(1), beta = betas.next(0)](Var x) { return x * alpha + beta; };
  if (name == "scaledtanh") {
    return [alpha = alphas.next(1), beta = betas.next(1)](Var x) { return (x * beta).call("tanh") * alpha; };
  }
  fail("the activation '{}' is unknown", name);
}

/// One direction's parameters.
struct Cell {
  const NodeCall& call;
  Dim hidden;
  /// (hidden, gates * hidden)
  Var recurrence;
  /// Only where it cannot be added before the loop.
  Var recurrence_bias;
  Var peepholes;
  std::span<const Activation> activations;
  std::optional<double> clip;
  /// A GRU's `linear_before_reset`, and an LSTM's `input_forget`.
  bool resets_last = false;
  bool couples_gates = false;

  Var gate(Var all, int index) const { return all.slice(-1, hidden * index, hidden); }

  Var activate(int which, Var x) const {
    if (clip) x = minimum(maximum(x, x.number(-*clip)), x.number(*clip));
    return activations[which](x);
  }
};

Vars plain_step(const Cell& cell, Var projected, const Vars& state) {
  return {cell.activate(0, projected + matmul(state[0], cell.recurrence))};
}

Vars gru_step(const Cell& cell, Var projected, const Vars& state) {
  const Var previous = state[0];
  Var recurrent =
      matmul(previous, cell.resets_last ? cell.recurrence : cell.recurrence.slice(1, 0, cell.hidden * 2));
  if (cell.recurrence_bias) recurrent = recurrent + cell.recurrence_bias;
  const Var update = cell.activate(0, cell.gate(projected, 0) + cell.gate(recurrent, 0));
  const Var reset = cell.activate(0, cell.gate(projected, 1) + cell.gate(recurrent, 1));
  const Var recalled = cell.resets_last ? reset * cell.gate(recurrent, 2)
                                        : matmul(reset * previous, cell.gate(cell.recurrence, 2));
  const Var candidate = cell.activate(1, cell.gate(projected, 2) + recalled);
  return {(update.number(1.0) - update) * candidate + update * previous};
}

Vars lstm_step(const Cell& cell, Var projected, const Vars& state) {
  const Var gates = matmul(state[0], cell.recurrence) + projected;
  const auto opening = [&](int index, Var memory) {
    const Var sum = cell.gate(gates, index);
    return cell.activate(0, cell.peepholes ? sum + cell.gate(cell.peepholes, index) * memory : sum);
  };
  const Var input = opening(0, state[1]);
  const Var forget = cell.couples_gates ? input.number(1.0) - input : opening(2, state[1]);
  const Var memory = forget * state[1] + input * cell.activate(1, cell.gate(gates, 3));
  return {opening(1, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  int gates;
  int states;
  std::vector<std::string> activations;
  Vars (*step)(const Cell& cell, Var projected, const Vars& state);
};

std::vector<Activation> activations_of(const NodeCall& call, const Kind& kind, size_t directions) {
  std::vector<std::string> names = call.texts("activations");
  if (names.empty()) names = joined(kind.activations, kind.activations);
  if (names.size() < kind.activations.size() * directions) fail("the node names too few activations");
  Coefficients alphas{call.numbers("activation_alpha")};
  Coefficients betas{call.numbers("activation_beta")};
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(activation_named(name, alphas, betas));
  return activations;
}

/// The node's `sequence_lens` as a column, or null.
Var checked_lengths(const NodeCall& call, const Dim& steps, const Dim& batch) {
  if (!call.optional(4)) return {};
  const Var lengths = call.input(4).reshape({batch, 1});
  const Var wide = lengths.cast(DType::Int64);
  const Var is_wrong = (wide < wide.number(0.0)).call("logical_or", {wide.number(steps) < wide});
  call.b.require(equal(is_wrong.cast(DType::Int64).reduce("sum", {0, 1}).to_dim(), 0),
                 "each of 'sequence_lens' must be from 0 to the number of steps, {}", steps);
  return lengths;
}

/// Runs over (steps, batch, gates * hidden). An entry of the batch past its length keeps its state, and gives
/// zeros. One of no length ends with a state of zeros, as in ONNX Runtime.
LoopResult run_direction(const Cell& cell, const Kind& kind, Var projected, Var lengths, const Vars& initial,
                         bool is_reversed) {
  const NodeCall& call = cell.call;
  const Dim steps = projected.dim(0);
  if (steps == 0) {
    const Var zeros = full(call.b, projected.dtype(), initial[0].shape(), 0);
    return {Vars(initial.size(), zeros), {full(call.b, zeros.dtype(), joined({0}, zeros.shape()), 0)}};
  }
  LoopResult result = build_node_loop(call, steps, {}, initial, [&](const Dim& trip, const Vars& state) {
    const Dim step = is_reversed ? steps - 1 - trip : trip;
    Vars next = kind.step(cell, projected.pick(0, step), state);
    Var row = next[0];
    if (lengths) {
      const Var is_active = lengths.number(step) < lengths;
      row = where(is_active, row, row.number(0.0));
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_active, next[i], state[i]);
    }
    return Trip{next, call.wants_output(0) ? Vars{row} : Vars()};
  });
  const bool has_initial_state = call.optional(5) || (kind.states > 1 && call.optional(6));
  if (has_initial_state && (lengths || !provably(steps > 0))) {
    const Var taken = lengths ? lengths : call.var(call.b.from_dim(steps));
    for (Var& state : result.state) state = where(taken.number(0.0) < taken, state, state.number(0.0));
  }
  if (is_reversed && call.wants_output(0)) result.stacks[0] = result.stacks[0].reverse(0);
  return result;
}

Vars recurrent(const NodeCall& call, const Kind& kind) {
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const auto swapped = [&](Var x) { return call.flag("layout") ? x.transpose({1, 0, 2}) : x; };
  const Var x = swapped(call.input(0, 3)).widened();
  const Dim hidden = call.input(2, 3).dim(2);
  const Dim declared = call.has("hidden_size") ? call.integer("hidden_size") : hidden;
  call.b.require(equal(declared, hidden), "'hidden_size' is {}, but R has {} columns", declared, hidden);
  const Dim width = hidden * kind.gates;
  const auto checked = [&](Var input, const Shape& shape, std::string_view name) {
    return call.var(call.b.refine(input.widened(), TensorType{x.dtype(), shape}, name));
  };
  const auto parameter = [&](size_t index, const Shape& shape, std::string_view name) {
    return call.optional(index) ? checked(call.input(index), joined({directions}, shape), name) : Var();
  };
  const Var weights = checked(call.input(1), {directions, width, x.dim(2)}, "W");
  const Var recurrence = parameter(2, {width, hidden}, "R");
  const Var biases = parameter(3, {width * 2}, "B");
  const Var peepholes = kind.step == lstm_step ? parameter(7, {hidden * 3}, "P") : Var();
  const Var lengths = checked_lengths(call, x.dim(0), x.dim(1));
  const Shape state_shape = {directions, x.dim(1), hidden};
  const std::vector<Activation> activations = activations_of(call, kind, directions);

  // The output, then each state; in each, one part per direction.
  std::vector<Vars> parts(1 + kind.states);
  for (int way = 0; way < directions; ++way) {
    Cell cell{call, hidden, recurrence.pick(0, way).transpose({1, 0})};
    cell.activations = std::span(activations).subspan(way * kind.activations.size());
    if (call.has("clip")) cell.clip = call.number("clip");
    cell.resets_last = kind.step == gru_step && call.integer("linear_before_reset", 0) != 0;
    cell.couples_gates = kind.step == lstm_step && call.flag("input_forget");
    if (peepholes) cell.peepholes = peepholes.pick(0, way);
    Var projected = matmul(x, weights.pick(0, way).transpose({1, 0}));
    if (biases) {
      const Var input_bias = biases.pick(0, way).slice(0, 0, width);
      const Var recurrence_bias = biases.pick(0, way).slice(0, width, width);
      if (cell.resets_last) cell.recurrence_bias = recurrence_bias;
      projected = projected + (cell.recurrence_bias ? input_bias : input_bias + recurrence_bias);
    }
    Vars initial;
    for (int i = 0; i < kind.states; ++i) {
      initial.push_back(
          call.optional(5 + i)
              ? checked(swapped(call.input(5 + i, 3)), state_shape, "an initial state").pick(0, way)
              : full(call.b, x.dtype(), part(state_shape, 1), 0));
    }
    const LoopResult result =
        run_direction(cell, kind, projected, lengths, initial, way == 1 || direction == "reverse");
    if (call.wants_output(0)) parts[0].push_back(result.stacks[0].unsqueeze(1));
    for (int i = 0; i < kind.states; ++i) parts[1 + i].push_back(result.state[i].unsqueeze(0));
  }

  const DType dtype = call.input(0).dtype();
  Vars outputs(1);
  if (call.wants_output(0))
    outputs[0] = concat(parts[0], 1).move_axis(2, call.flag("layout") ? 0 : 2).cast(dtype);
  for (int i = 0; i < kind.states; ++i) outputs.push_back(swapped(concat(parts[1 + i], 0)).cast(dtype));
  return outputs;
}

}  // namespace

void add_recurrent_converters(Converters& table) {
  table["RNN"] = [](const NodeCall& call) { return recurrent(call, {1, 1, {"Tanh"}, plain_step}); };
  table["GRU"] = [](const NodeCall& call) { return recurrent(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); };
  table["LSTM"] = [](const NodeCall& call) {
    return recurrent(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
  };
}

}  // namespace relay::compiler::onnx
