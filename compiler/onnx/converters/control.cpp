// Loop and Scan. `If` is part of the graph's importer.

#include "compiler/onnx/branches.h"
#include "compiler/onnx/containers.h"
#include "compiler/onnx/converter.h"
#include "compiler/onnx/loop.h"

namespace relay::compiler::onnx {
namespace {

void check_body(const Graph& body, size_t inputs, size_t least_outputs) {
  if (body.inputs.size() < inputs || body.outputs.size() < least_outputs) {
    fail("the body has {} inputs and {} outputs, but needs {} and at least {}", body.inputs.size(),
         body.outputs.size(), inputs, least_outputs);
  }
}

Var as_condition(Var x) {
  if (x.dtype() != DType::Bool) fail("a condition must be bool, but is {}", to_string(x.dtype()));
  return x.scalar();
}

/// Some bodies declare the trip's number and the condition as vectors of one element.
Var with_declared_rank(Var scalar, const Declaration& declaration) {
  return declaration.type.shape && declaration.type.shape->size() == 1 ? scalar.unsqueeze(0) : scalar;
}

Vars loop(const NodeCall& call) {
  const Graph& body = call.graph("body");
  const Vars initial = call.inputs_from(2);
  check_body(body, initial.size() + 2, initial.size() + 1);
  const auto limit = call.optional(0) ? std::optional(call.input(0).to_dim()) : std::nullopt;
  const Var start = call.optional(1) ? as_condition(call.input(1)) : Var();
  Vars state_after_trip;
  const auto make_trip = [&](const Dim& trip, const Vars& state) {
    const Vars counters = {with_declared_rank(call.var(call.b.from_dim(trip)), body.inputs[0]),
                           with_declared_rank(call.var(call.b.integer(DType::Bool, 1)), body.inputs[1])};
    const Vars outputs = call.run_graph(body, joined(counters, state));
    state_after_trip = part(outputs, 1, state.size() + 1);
    return Trip{state_after_trip, part(outputs, state.size() + 1),
                map_ranks(call.module, outputs[0], as_condition)};
  };
  LoopResult result = build_node_loop(call, limit, start, initial, make_trip,
                                      std::span(body.outputs).subspan(initial.size() + 1));
  // A state that starts as an optional is carried as one, but the node's output has the type of the body's.
  const auto is_optional = [](Var value) { return is_container(value.type(), Container::Optional); };
  for (size_t i = 0; i < initial.size(); ++i) {
    const bool ends_plain =
        !is_optional(state_after_trip[i]) && body.outputs[1 + i].type.kind != DeclaredType::Kind::Optional;
    if (ends_plain && is_optional(result.state[i]))
      result.state[i] =
          open_container(result.state[i], "the loop made no trip, and its optional state is empty")[0];
  }
  return joined(result.state, result.stacks);
}

/// Scans `sequences` along their first axes, for `steps` steps.
LoopResult scan_first_axes(const NodeCall& call, const Vars& initial, const Vars& sequences,
                           std::string_view directions_attribute, const Dim& steps) {
  const Graph& body = call.graph("body");
  check_body(body, initial.size() + sequences.size(), initial.size());
  const std::vector<int64_t> is_reversed = call.integers(directions_attribute, sequences.size(), 0);
  for (const Var sequence : sequences) {
    call.b.require(equal(sequence.dim(0), sequences[0].dim(0)), "cannot scan inputs of {} and {} steps",
                   sequences[0].dim(0), sequence.dim(0));
  }
  return build_node_loop(call, steps, {}, initial, [&](const Dim& step, const Vars& state) {
    Vars arguments = state;
    for (size_t i = 0; i < sequences.size(); ++i) {
      const Var x = sequences[i];
      // A body that never runs still gives the shapes of its outputs.
      arguments.push_back(x.dim(0) == 0 ? full(call.b, x.dtype(), part(x.shape(), 1), 0)
                                        : x.pick(0, is_reversed[i] ? steps - 1 - step : step));
    }
    const Vars outputs = call.run_graph(body, arguments);
    return Trip{part(outputs, 0, state.size()), part(outputs, state.size())};
  });
}

size_t state_count(const NodeCall& call, const Vars& inputs) {
  const int64_t scanned = call.positive("num_scan_inputs");
  if (scanned > std::ssize(inputs)) fail("cannot scan {} of {} inputs", scanned, inputs.size());
  return inputs.size() - scanned;
}

/// Opset 8: every input has a batch axis first, and each entry of the batch may have its own length.
Vars batched_scan(const NodeCall& call) {
  const Vars inputs = call.inputs_from(1);
  const size_t states = state_count(call, inputs);
  const Dim batch = inputs.back().dim(0);
  const Dim longest = inputs.back().dim(1);
  for (const Var x : inputs)
    call.b.require(equal(x.dim(0), batch), "the inputs have batches of {} and {}", batch, x.dim(0));
  return build_node_loop(
             call, batch, {}, {},
             [&](const Dim& entry, const Vars&) {
               Vars entries;
               for (const Var x : inputs) entries.push_back(x.pick(0, entry));
               const Dim steps =
                   call.optional(0) ? call.input(0).reshape({batch}).pick(0, entry).to_dim() : longest;
               call.b.require(steps >= 0 && steps <= longest, "a sequence cannot have {} of {} steps", steps,
                              longest);
               LoopResult result = scan_first_axes(call, part(entries, 0, states), part(entries, states),
                                                   "directions", steps);
               for (Var& stack : result.stacks) {
                 stack = map_ranks(call.module, stack, [&](Var rows) {
                   const Shape none(rows.rank(), 0);
                   return call.var(core::pad(call.b, rows, none, with_length(none, 0, longest - rows.dim(0)),
                                             "constant", rows.number(0.0)));
                 });
               }
               return Trip{{}, joined(result.state, result.stacks)};
             })
      .stacks;
}

Vars scan(const NodeCall& call) {
  if (call.opset < 9) return batched_scan(call);
  const Vars inputs = call.inputs_from(0);
  const size_t states = state_count(call, inputs);
  Vars sequences = part(inputs, states);
  const std::vector<int64_t> input_axes = call.integers("scan_input_axes", sequences.size(), 0);
  for (size_t i = 0; i < sequences.size(); ++i) sequences[i] = sequences[i].move_axis(input_axes[i], 0);
  auto [state, stacks] =
      scan_first_axes(call, part(inputs, 0, states), sequences, "scan_input_directions", sequences[0].dim(0));
  const std::vector<int64_t> output_axes = call.integers("scan_output_axes", stacks.size(), 0);
  const std::vector<int64_t> is_reversed = call.integers("scan_output_directions", stacks.size(), 0);
  for (size_t i = 0; i < stacks.size(); ++i) {
    stacks[i] = map_ranks(call.module, stacks[i], [&](Var rows) {
      return (is_reversed[i] ? rows.reverse(0) : rows).move_axis(0, output_axes[i]);
    });
  }
  return joined(state, stacks);
}

}  // namespace

void add_control_converters(Converters& table) {
  table["Loop"] = loop;
  table["Scan"] = scan;
}

}  // namespace relay::compiler::onnx
