#include "compiler/ir/loop.h"

#include <algorithm>

#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// What holds on every trip. Lengths are `?`, or use only symbols from outside the loop.
struct LoopInvariant {
  std::vector<Type> state;
  std::vector<Type> rows;
  bool always_proceeds = false;
};

bool surely_holds(Var condition) {
  return !condition || condition.builder().known_integers(condition) == std::vector<int64_t>{1};
}

std::vector<Type> without_symbols(std::vector<Type> types) {
  for (Type& type : types) type = erase_symbols(type);
  return types;
}

Vars with_types(Builder& b, std::span<const Value> values, std::span<const Type> types) {
  Vars vars;
  for (size_t i = 0; i < types.size(); ++i)
    vars.emplace_back(b, b.refine(values[i], types[i], "the loop's state"));
  return vars;
}

/// The type, with `?` for each length that uses a symbol newer than `marker`.
Type seen_from_outside(const Type& type, const Dim& marker) {
  return map_dims(type, [&](const Dim& dim) {
    std::vector<Dim> symbols;
    collect_symbols(dim, symbols);
    const auto is_newer = [&](const Dim& symbol) { return symbol.atom()->id > marker.atom()->id; };
    return std::ranges::any_of(symbols, is_newer) ? Dim::any() : dim;
  });
}

/// Builds one trip from `state` and drops it, to see what it gives.
LoopInvariant try_trip(Builder& b, const std::vector<Type>& state, const LoopBody& body,
                       const LoopTyping& typing) {
  const Dim marker = Dim::size();
  LoopInvariant next;
  std::vector<Type> parameters = without_symbols(state);
  parameters.emplace_back(TensorType{DType::Int64, {}});
  b.block([&] {
    return b.lambda(parameters, {}, [&](Value, const Values& values) {
      const Trip trip = body(b.to_size(values.back()), with_types(b, values, state));
      for (size_t i = 0; i < state.size(); ++i) {
        next.state.push_back(typing.common_type(state[i], trip.state[i].type()));
        if (!next.state.back()) {
          fail("the loop's state {} starts as {} and becomes {}; only its shape may change", i,
               to_string(state[i]), to_string(trip.state[i].type()));
        }
      }
      for (const Var row : trip.rows) next.rows.push_back(seen_from_outside(row.type(), marker));
      next.always_proceeds = surely_holds(trip.proceed);
      return b.tuple({});
    });
  });
  return next;
}

LoopInvariant find_invariant(Builder& b, const Vars& initial, const LoopBody& body,
                             const LoopTyping& typing) {
  std::vector<Type> state;
  for (const Var value : initial) state.push_back(value.type());
  while (true) {
    LoopInvariant next = try_trip(b, state, body, typing);
    if (next.state == state) return next;
    state = std::move(next.state);
  }
}

Shape stacked_shape(const Dim& count, Shape row) {
  row.insert(row.begin(), count);
  return row;
}

}  // namespace

Type LoopTyping::common_type(const Type& before, const Type& after) const { return join(before, after); }

Var LoopTyping::carried_as(Var value, const Type&) const { return value; }

Type LoopTyping::stack_type(const Type& row, const Dim& count) const {
  const auto* tensor = row.as<TensorType>();
  if (tensor == nullptr) fail("needs a tensor, not {}", to_string(row));
  return TensorType{tensor->dtype, stacked_shape(count, tensor->shape)};
}

Var LoopTyping::empty_stack(Builder& b, size_t, const Type& row) const {
  TensorType tensor = *row.as<TensorType>();
  std::ranges::replace_if(tensor.shape, &Dim::is_any, 0);
  return full(b, tensor.dtype, stacked_shape(0, tensor.shape), 0);
}

Var LoopTyping::stack_of_one(Var row) const { return row.unsqueeze(0); }

Var LoopTyping::appended(Var stack, const Dim&, Var row) const {
  const Dim count = stack.dim(0);
  const Shape earlier(stack.shape().begin() + 1, stack.shape().end());
  for (int axis = 0; axis < row.rank(); ++axis) {
    stack.builder().require(equal(count, 0) || equal(earlier[axis], row.dim(axis)),
                            "a scan output has the shape {} on one trip and {} on the next", earlier,
                            row.shape());
  }
  return concat({stack.reshape(stacked_shape(count, row.shape())), row.unsqueeze(0)}, 0);
}

LoopResult build_loop(Builder& b, const std::optional<Dim>& limit, Var start, const Vars& initial,
                      const LoopBody& body, const LoopTyping& typing) {
  if (limit == Dim(1) && surely_holds(start)) {
    Trip only = body(0, initial);
    for (Var& row : only.rows) row = typing.stack_of_one(row);
    return {only.state, only.rows};
  }

  // The closure carries the state and the stacks, then takes the trip's number and whether to make it.
  const LoopInvariant invariant = find_invariant(b, initial, body, typing);
  const size_t state_count = initial.size();
  std::vector<Type> carried = invariant.state;
  Values arguments;
  for (size_t i = 0; i < state_count; ++i) arguments.push_back(typing.carried_as(initial[i], carried[i]));
  for (size_t i = 0; i < invariant.rows.size(); ++i) {
    carried.push_back(typing.stack_type(invariant.rows[i], Dim::any()));
    arguments.push_back(typing.carried_as(typing.empty_stack(b, i, invariant.rows[i]), carried.back()));
  }
  std::vector<Type> parameters = without_symbols(carried);
  const Type result_type = TupleType{parameters};
  parameters.emplace_back(TensorType{DType::Int64, {}});
  parameters.emplace_back(TensorType{DType::Bool, {}});
  arguments.push_back(b.from_dim(0));
  arguments.push_back(start ? start : b.integer(DType::Bool, 1));

  const Value loop = b.lambda(parameters, result_type, [&](Value self, const Values& values) {
    const Dim number = b.to_size(values[carried.size()]);
    Var wanted(b, values.back());
    if (limit) wanted = wanted.call("logical_and", {Var(b, b.from_dim(number)) < Var(b, b.from_dim(*limit))});
    Block again = b.block([&] {
      const Vars current = with_types(b, values, carried);
      const Trip trip = body(number, Vars(current.begin(), current.begin() + std::ssize(initial)));
      Values next;
      for (size_t i = 0; i < state_count; ++i) next.push_back(typing.carried_as(trip.state[i], carried[i]));
      for (size_t i = 0; i < trip.rows.size(); ++i)
        next.push_back(typing.appended(current[state_count + i], number, trip.rows[i]));
      next.push_back(b.from_dim(number + 1));
      next.push_back(trip.proceed ? trip.proceed : b.integer(DType::Bool, 1));
      return b.apply(self, next);
    });
    Block done =
        b.block([&] { return b.tuple(Values(values.begin(), values.begin() + std::ssize(carried))); });
    return b.branch(wanted, std::move(again), std::move(done));
  });

  if (limit && surely_holds(start) && invariant.always_proceeds) {
    for (size_t i = 0; i < invariant.rows.size(); ++i)
      carried[state_count + i] = typing.stack_type(invariant.rows[i], max(*limit, 0));
  }
  const Vars results = with_types(b, b.fields(b.apply(loop, arguments)), carried);
  const auto first_stack = results.begin() + std::ssize(initial);
  return {{results.begin(), first_stack}, {first_stack, results.end()}};
}

}  // namespace relay::compiler
