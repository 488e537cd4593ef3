// RNN, GRU and LSTM. The inputs of all steps are projected by one product before the loop; each step then has
// one product for all its gates.

#include "compiler/ir/loop.h"
#include "compiler/ops/common.h"
#include "compiler/ops/optional_operands.h"
#include "compiler/ops/quantized/quantized.h"

namespace relay::compiler {
namespace {

/// The positions of the operands. An LSTM has two initial states.
enum RecurrentOperand : uint8_t {
  kData,
  kWeights,
  kRecurrence,
  kBiases,
  kLengths,
  kInitialState,
  kPeepholes = 7
};

using GateFunction = std::function<Var(Var)>;

/// Hands out the values of `alphas` or `betas` to the activations that take one.
struct Coefficients {
  std::vector<double> values;
  size_t used = 0;

  double next(double fallback) { return used < values.size() ? values[used++] : fallback; }
};

GateFunction activation_named(const std::string& name, Coefficients& alphas, Coefficients& betas) {
  const auto op = [](const char* op_name, const Attrs& attrs = {}) {
    return [=](Var x) { return x.call(op_name, {}, attrs); };
  };
  if (name == "sigmoid") return op("sigmoid");
  if (name == "tanh") return op("tanh");
  if (name == "relu") return op("nn.relu");
  if (name == "softsign") return op("onnx.softsign");
  if (name == "softplus") return op("onnx.softplus");
  if (name == "leaky_relu") return op("nn.leaky_relu", {{"alpha", alphas.next(0.01)}});
  if (name == "thresholded_relu") return op("onnx.thresholded_relu", {{"alpha", alphas.next(1)}});
  if (name == "elu") return op("onnx.elu", {{"alpha", alphas.next(1)}});
  if (name == "hard_sigmoid")
    return op("onnx.hard_sigmoid", {{"alpha", alphas.next(0.2)}, {"beta", betas.next(0.5)}});
  if (name == "affine")
    return [alpha = alphas.next(1), beta = betas.next(0)](Var x) { return x * alpha + beta; };
  if (name == "scaled_tanh") {
    return [alpha = alphas.next(1), beta = betas.next(1)](Var x) { return (x * beta).call("tanh") * alpha; };
  }
  fail("has no activation \"{}\"", name);
}

/// One direction's parameters.
struct Cell {
  Dim hidden;
  /// (hidden, gates * hidden)
  Var recurrence;
  /// Only where it cannot be added before the loop.
  Var recurrence_bias;
  Var peepholes;
  std::span<const GateFunction> activations;
  std::optional<double> clip;
  /// Whether a GRU applies its reset gate after the product, and whether an LSTM forgets as much as it takes
  /// in.
  bool resets_last = false;
  bool couples_gates = false;
  bool quantizes_inputs = false;

  Var project(Var x, Var weights) const {
    if (!quantizes_inputs) return matmul(x, weights);
    const auto [levels, scale, zero_point] = quantize_dynamically(x);
    return matmul(levels.call("dequantize", {scale, zero_point}), weights);
  }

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
  const Var gates = cell.project(state[0], cell.recurrence) + projected;
  const auto opening = [&](int index, Var memory) {
    const Var sum = cell.gate(gates, index);
    return cell.activate(0, cell.peepholes ? sum + cell.gate(cell.peepholes, index) * memory : sum);
  };
  const Var input = opening(0, state[1]);
  const Var forget = cell.couples_gates ? input.number(1.0) - input : opening(2, state[1]);
  const Var memory = forget * state[1] + input * cell.activate(1, cell.gate(gates, 3));
  return {opening(1, memory) * cell.activations[2](memory), memory};
}

struct CellKind {
  int gates;
  int states;
  std::vector<std::string> activations;
  Vars (*step)(const Cell& cell, Var projected, const Vars& state);
};

std::vector<std::string> activation_names(const Attrs& attrs) {
  if (!attrs.has("activations")) return {};
  const auto* items = std::get_if<Attr::List>(&attrs.get("activations").value);
  if (items == nullptr) return {attrs.text("activations")};
  std::vector<std::string> names;
  for (const Attr& item : *items) {
    const auto* name = std::get_if<std::string>(&item.value);
    if (name == nullptr) fail("needs activations to be a list of names");
    names.push_back(*name);
  }
  return names;
}

/// The kind's activations, for each direction in turn.
std::vector<GateFunction> activations_of(const Attrs& attrs, const CellKind& kind, size_t directions) {
  std::vector<std::string> names = activation_names(attrs);
  if (names.empty()) names = joined(kind.activations, kind.activations);
  const size_t needed = kind.activations.size() * directions;
  if (names.size() < needed) fail("needs {} activations, not {}", needed, names.size());
  Coefficients alphas{attrs.numbers("alphas")};
  Coefficients betas{attrs.numbers("betas")};
  std::vector<GateFunction> activations;
  for (const std::string& name : names) activations.push_back(activation_named(name, alphas, betas));
  return activations;
}

/// The lengths as a column, or null.
Var checked_lengths(Var lengths, const Dim& steps, const Dim& batch) {
  if (!lengths) return {};
  expect_integer(lengths.dtype(), "sequence_lens");
  lengths = lengths.reshape({batch, 1});
  const Var wide = lengths.cast(DType::Int64);
  const Var is_wrong = (wide < wide.number(0.0)).call("logical_or", {wide.number(steps) < wide});
  lengths.builder().require(equal(is_wrong.cast(DType::Int64).reduce("sum", {0, 1}).to_dim(), 0),
                            "needs each of sequence_lens to be from 0 to the number of steps, {}", steps);
  // A narrower type might not hold the number of a step.
  return size_of(lengths.dtype()) < 4 ? wide : lengths;
}

/// One direction's run over the sequences.
struct Sweep {
  /// (steps, batch, gates * hidden)
  Var projected;
  Var lengths;
  Vars initial;
  bool starts_from_zeros;
  bool is_reversed;
  bool with_outputs;
};

/// An entry of the batch past its length keeps its state, and gives zeros. One of no length ends with a state
/// of zeros, as in ONNX Runtime.
LoopResult run_sweep(const Cell& cell, const CellKind& kind, const Sweep& sweep) {
  Builder& b = sweep.projected.builder();
  const Var lengths = sweep.lengths;
  const Dim steps = sweep.projected.dim(0);
  if (steps == 0) {
    const Var zeros = full(b, sweep.projected.dtype(), sweep.initial[0].shape(), 0);
    return {Vars(sweep.initial.size(), zeros), {full(b, zeros.dtype(), joined({0}, zeros.shape()), 0)}};
  }
  LoopResult result = build_loop(b, steps, {}, sweep.initial, [&](const Dim& trip, const Vars& state) {
    const Dim step = sweep.is_reversed ? steps - 1 - trip : trip;
    Vars next = kind.step(cell, sweep.projected.pick(0, step), state);
    Var row = next[0];
    if (lengths) {
      const Var is_active = lengths.number(step) < lengths;
      row = where(is_active, row, row.number(0.0));
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_active, next[i], state[i]);
    }
    return Trip{next, sweep.with_outputs ? Vars{row} : Vars()};
  });
  if (!sweep.starts_from_zeros && (lengths || !provably(steps > 0))) {
    const Var taken = lengths ? lengths : Var(b, b.from_dim(steps));
    for (Var& state : result.state) state = where(taken.number(0.0) < taken, state, state.number(0.0));
  }
  if (sweep.is_reversed && sweep.with_outputs) result.stacks[0] = result.stacks[0].reverse(0);
  return result;
}

Value recurrent(Builder& b, const Values& args, const Attrs& attrs, const CellKind& kind) {
  attrs.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::string& direction = attrs.text("direction");
  const int directions = direction == "bidirectional" ? 2 : 1;
  expect_rank(b.shape(args[kData]), 3, "data");
  expect_float(b.dtype(args[kData]), "data");
  expect_rank(b.shape(args[kWeights]), 3, "weights");
  expect_rank(b.shape(args[kRecurrence]), 3, "recurrent weights");
  const Var x = Var(b, args[kData]).widened();
  const Dim hidden = b.shape(args[kRecurrence])[2];
  const Dim width = hidden * kind.gates;
  // Each of these operands has a part of `shape` for each direction.
  const auto operand = [&](size_t index, const Shape& shape, std::string_view what) {
    const Var given = optional_operand(b, args, index);
    if (!given) return given;
    return x.with(b.refine(given.widened(), TensorType{x.dtype(), joined({directions}, shape)}, what));
  };
  const Var weights = operand(kWeights, {width, x.dim(2)}, "W");
  const Var recurrence = operand(kRecurrence, {width, hidden}, "R");
  const Var biases = operand(kBiases, {width * 2}, "B");
  const Var peepholes = operand(kPeepholes, {hidden * 3}, "P");
  const Var lengths = checked_lengths(optional_operand(b, args, kLengths), x.dim(0), x.dim(1));
  const Shape state_shape = {x.dim(1), hidden};
  Vars states;
  for (int i = 0; i < kind.states; ++i)
    states.push_back(operand(kInitialState + i, state_shape, "an initial state"));
  const std::vector<GateFunction> activations = activations_of(attrs, kind, directions);
  const bool with_outputs = attrs.flag("with_outputs");

  // The outputs, then each state; in each, one part per direction.
  std::vector<Vars> parts(1 + kind.states);
  for (int way = 0; way < directions; ++way) {
    Cell cell{hidden, recurrence.pick(0, way).transpose({1, 0})};
    cell.activations = std::span(activations).subspan(way * kind.activations.size());
    if (attrs.has("clip")) cell.clip = attrs.number("clip");
    cell.resets_last = kind.step == gru_step && attrs.flag("linear_before_reset");
    cell.couples_gates = kind.step == lstm_step && attrs.flag("input_forget");
    cell.quantizes_inputs = kind.step == lstm_step && attrs.flag("quantize_inputs");
    if (peepholes) cell.peepholes = peepholes.pick(0, way);

    Sweep sweep = {.projected = cell.project(x, weights.pick(0, way).transpose({1, 0})),
                   .lengths = lengths,
                   .starts_from_zeros = !states.front() && !states.back(),
                   .is_reversed = way == 1 || direction == "reverse",
                   .with_outputs = with_outputs};
    if (biases) {
      const Var input_bias = biases.pick(0, way).slice(0, 0, width);
      const Var recurrence_bias = biases.pick(0, way).slice(0, width, width);
      if (cell.resets_last) cell.recurrence_bias = recurrence_bias;
      sweep.projected = sweep.projected + (cell.resets_last ? input_bias : input_bias + recurrence_bias);
    }
    for (const Var state : states)
      sweep.initial.push_back(state ? state.pick(0, way) : full(b, x.dtype(), state_shape, 0));

    const LoopResult result = run_sweep(cell, kind, sweep);
    if (with_outputs) parts[0].push_back(result.stacks[0].unsqueeze(1));
    for (int i = 0; i < kind.states; ++i) parts[1 + i].push_back(result.state[i].unsqueeze(0));
  }

  const DType dtype = b.dtype(args[kData]);
  Values results = {with_outputs ? concat(parts[0], 1).cast(dtype) : b.tuple({})};
  for (int i = 0; i < kind.states; ++i) results.push_back(concat(parts[1 + i], 0).cast(dtype));
  return b.tuple(results);
}

Op& add_recurrent(OpTable& ops, const char* name, int most_operands, const CellKind& kind) {
  return ops.add(name, 3, most_operands)
      .attr("direction", "forward")
      .attr("activations", std::nullopt)
      .attr("alphas", std::nullopt)
      .attr("betas", std::nullopt)
      .attr("clip", std::nullopt)
      .attr("with_outputs", true)
      .decomposes([kind](Builder& b, const Values& args, const Attrs& attrs) {
        return recurrent(b, args, attrs, kind);
      });
}

}  // namespace

void define_recurrent_ops(OpTable& ops) {
  add_recurrent(ops, "nn.rnn", kInitialState + 1, {1, 1, {"tanh"}, plain_step})
      .describes("data, W, R[, B, sequence_lens, hidden]",
                 "Runs ONNX's RNN over (steps, batch, features), and gives (outputs, hidden).");
  add_recurrent(ops, "nn.gru", kInitialState + 1, {3, 1, {"sigmoid", "tanh"}, gru_step})
      .describes("data, W, R[, B, sequence_lens, hidden]",
                 "Runs ONNX's GRU over (steps, batch, features), and gives (outputs, hidden).")
      .warns(
          "The gates are in the order update, reset, candidate. PyTorch's weights have reset first, and need "
          "`linear_before_reset=True`.")
      .attr("linear_before_reset", false);
  add_recurrent(ops, "nn.lstm", kPeepholes + 1, {4, 2, {"sigmoid", "tanh", "tanh"}, lstm_step})
      .describes("data, W, R[, B, sequence_lens, hidden, cell, P]",
                 "Runs ONNX's LSTM over (steps, batch, features), and gives (outputs, hidden, cell).")
      .warns(
          "The gates are in the order input, output, forget, candidate. PyTorch's order is input, forget, "
          "candidate, output.")
      .attr("input_forget", false)
      .attr("quantize_inputs", false);
}

}  // namespace relay::compiler
