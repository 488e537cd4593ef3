// Linear attention, as a loop over the steps. Its state is a matrix (key depth, value depth) for each batch
// entry and value head. Several query heads may share one state, or several states one query and key.

#include "compiler/ir/loop.h"
#include "compiler/ops/common.h"
#include "compiler/ops/layers/attention.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler {
namespace {

/// (batch, steps, heads, depth), with each head `times` times in a row.
Var repeat_heads(Var x, int64_t times) {
  return times == 1 ? x : x.call("repeat", {}, {{"repeats", times}, {"axis", 2}});
}

Value linear_attention(Builder& b, const Values& args, const Attrs& attrs) {
  const auto operand = [&](size_t index, int rank, std::string_view what) {
    const Var x = index < 3 ? Var(b, args[index]) : optional_operand(b, args, index);
    if (!x) return x;
    expect_rank(x.shape(), rank, what);
    expect_float(x.dtype(), what);
    return x.widened();
  };
  Var query = operand(0, 4, "queries");
  Var key = operand(1, 4, "keys");
  const Var value = operand(2, 4, "values");
  const Var past = operand(3, 4, "a state");
  const Var log_decay = operand(4, 4, "a decay");
  const Var rate = operand(5, 3, "a rate");
  const DType dtype = b.dtype(args[0]);
  const DType state_dtype = past ? b.dtype(args[3]) : dtype;

  const int64_t key_heads = fixed_length(key.dim(2), "the number of key heads");
  const int64_t heads = fixed_length(value.dim(2), "the number of value heads");
  const Dim group = heads_per_group(b, fixed_length(query.dim(2), "the number of query heads"), key_heads);
  if (key_heads == 0 || heads == 0 || heads % key_heads != 0 || (heads != key_heads && group != 1)) {
    fail_shapes(
        "cannot take {} query, {} key and {} value heads\neither queries or values may have a multiple of "
        "the keys' heads",
        to_string(query.dim(2)), key_heads, heads);
  }
  query = repeat_heads(query, heads / key_heads);
  key = repeat_heads(key, heads / key_heads);
  const Var decay = log_decay ? log_decay.call("exp") : Var();
  const Dim batch = query.dim(0);
  const Dim steps = query.dim(1);
  for (const Var x : {key, value, decay, rate}) {
    if (x)
      b.require(equal(x.dim(1), steps), "needs inputs of one length, not of {} and {} steps", steps,
                x.dim(1));
  }
  const Shape state_shape = {key.dim(0), heads, key.dim(3), value.dim(3)};
  const Var initial = past ? past.cast(query.dtype()) : full(b, query.dtype(), state_shape, 0);
  const Shape output_shape = {batch, steps, heads * group, value.dim(3)};
  const bool with_states = attrs.flag("with_states");
  if (past) {
    b.require(same_shape(past.shape(), state_shape), "needs a state of shape {}, not {}", state_shape,
              past.shape());
  }

  if (steps == 0) {
    Values results = {full(b, dtype, output_shape, 0), initial.cast(state_dtype)};
    if (with_states) results.push_back(full(b, state_dtype, joined({batch, 0}, part(state_shape, 1)), 0));
    return b.tuple(results);
  }
  const LoopResult loop =
      build_loop(b, steps, {}, {initial.reshape(state_shape)}, [&](const Dim& step, const Vars& carried) {
        Var state = decay ? carried[0] * decay.pick(1, step).unsqueeze(3) : carried[0];
        const Var keys = key.pick(1, step);
        Var values = value.pick(1, step).unsqueeze(2);
        if (rate)
          values = (values - matmul(keys.unsqueeze(2), state)) * rate.pick(1, step).unsqueeze(2).unsqueeze(3);
        state = (state + keys.unsqueeze(3) * values).reshape(state_shape);
        const Var queries = query.pick(1, step).reshape({batch, heads, group, query.dim(3)});
        Vars rows = {matmul(queries, state).reshape({batch, heads * group * value.dim(3)})};
        if (with_states) rows.push_back(state.cast(state_dtype));
        return Trip{{state}, rows};
      });
  const auto scale = attrs.has("scale") ? std::optional(attrs.number("scale")) : std::nullopt;
  const Var output = loop.stacks[0].transpose({1, 0, 2}) * score_scale(query, query.dim(3), scale);
  Values results = {output.cast(dtype).reshape(output_shape), loop.state[0].cast(state_dtype)};
  if (with_states) results.push_back(loop.stacks[1].move_axis(0, 1));
  return b.tuple(results);
}

}  // namespace

void define_linear_attention_ops(OpTable& ops) {
  ops.add("nn.linear_attention", 3, 6)
      .describes("query, key, value[, state, decay, rate]",
                 "Adds the outer product of each step's key and value to a state, which the step's query "
                 "reads, and gives (outputs, last state).")
      .warns(
          "The operands are (batch, steps, heads, depth), where `nn.attention` has the heads before the "
          "steps.")
      .attr("scale", std::nullopt)
      .attr("with_states", false)
      .decomposes(linear_attention);
}

}  // namespace relay::compiler
