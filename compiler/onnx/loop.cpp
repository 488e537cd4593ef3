#include "compiler/onnx/loop.h"

#include <algorithm>

#include "compiler/onnx/branches.h"
#include "compiler/onnx/ranks.h"
#include "compiler/onnx/unify.h"

namespace relay::compiler::onnx {
namespace {

using Body = std::function<Trip(const Dim&, const Vars&)>;
using Types = std::vector<Type>;

/// The body is built for each rank of a state, and one that gains an axis on every trip could have any.
constexpr size_t kMaxStateRanks = 12;

bool is_true(Var condition) {
  return !condition || condition.builder().known_integers(condition) == std::vector<int64_t>{1};
}

/// What holds on every trip. Lengths are `?`, or use only symbols from outside the loop.
struct Invariant {
  Types state;
  Types rows;
  bool always_proceeds = false;
};

Types erased(Types types) {
  for (Type& type : types) type = erase_symbols(type);
  return types;
}

Vars refined(Builder& b, std::span<const Value> values, const Types& types) {
  Vars vars;
  for (size_t i = 0; i < types.size(); ++i)
    vars.emplace_back(b, b.refine(values[i], types[i], "the loop's state"));
  return vars;
}

/// The type, with `?` for each length that uses a symbol newer than `marker`.
TensorType seen_from_outside(TensorType type, const Dim& marker) {
  for (Dim& dim : type.shape) {
    std::vector<Dim> symbols;
    collect_symbols(dim, symbols);
    if (std::ranges::any_of(symbols, [&](const Dim& s) { return s.atom()->id > marker.atom()->id; })) {
      dim = Dim::any();
    }
  }
  return type;
}

/// `wider`, without the ranks that it adds to `state` past the limit.
Type within_rank_limit(Module& module, const Type& state, const Type& wider) {
  std::vector<TensorType> cases = rank_cases(wider);
  if (cases.size() <= kMaxStateRanks) return wider;
  for (size_t i = cases.size(); i-- > 0 && cases.size() > kMaxStateRanks;) {
    if (!has_case(state, cases[i].rank())) cases.erase(cases.begin() + static_cast<ptrdiff_t>(i));
  }
  return open_rank_type(module, cases);
}

Var as_state(Var value, const Type& type) {
  if (!has_open_rank(type)) return coerce(value, type);
  return with_open_rank(value, type,
                        fmt::format("a loop's state may have at most {} different ranks", kMaxStateRanks));
}

/// Builds one trip from `state` and drops it, to see what it gives.
Invariant try_trip(Builder& b, Module& module, const Types& state, const Body& body) {
  const Dim marker = Dim::size();
  Invariant next;
  Types parameters = erased(state);
  parameters.emplace_back(TensorType{DType::Int64, {}});
  b.block([&] {
    return b.lambda(parameters, {}, [&](Value, const Values& values) {
      const Trip trip = body(b.to_size(values.back()), refined(b, values, state));
      for (size_t i = 0; i < state.size(); ++i) {
        next.state.push_back(unify(module, state[i], trip.state[i].type()));
        if (!next.state.back()) {
          fail("the loop's state {} starts as {} and becomes {}; only its shape may change", i,
               to_string(state[i]), to_string(trip.state[i].type()));
        }
        next.state.back() = within_rank_limit(module, state[i], next.state.back());
      }
      for (const Var row : trip.rows)
        next.rows.push_back(has_open_rank(row.type()) ? row.type()
                                                      : seen_from_outside(b.tensor_type(row), marker));
      next.always_proceeds = is_true(trip.proceed);
      return b.tuple({});
    });
  });
  return next;
}

Invariant find_invariant(Builder& b, Module& module, const Vars& initial, const Body& body) {
  Types state;
  for (const Var value : initial) state.push_back(value.type());
  while (true) {
    Invariant next = try_trip(b, module, state, body);
    if (next.state == state) return next;
    state = std::move(next.state);
  }
}

Type stack_type(Module& module, const Type& row, const Dim& count) {
  std::vector<TensorType> cases = rank_cases(row);
  for (TensorType& tensor : cases) tensor.shape = joined({count}, tensor.shape);
  return has_open_rank(row) ? open_rank_type(module, cases) : cases.front();
}

/// What no trip gives. Where only a trip could tell a row's shape, its declared shape does, as in ONNX
/// Runtime.
Var empty_stack(Builder& b, const Type& row, const Declaration* declaration) {
  const std::vector<TensorType> cases = rank_cases(row);
  TensorType chosen = cases.front();
  if (declaration != nullptr && declaration->type.shape) {
    const auto& declared = *declaration->type.shape;
    const auto same_rank = std::ranges::find(cases, std::ssize(declared), &TensorType::rank);
    if (same_rank != cases.end()) chosen = *same_rank;
    for (size_t axis = 0; same_rank != cases.end() && axis < declared.size(); ++axis) {
      if (chosen.shape[axis].is_any() && declared[axis].length >= 0)
        chosen.shape[axis] = declared[axis].length;
    }
  }
  std::ranges::replace_if(chosen.shape, &Dim::is_any, 0);
  return full(b, chosen.dtype, joined({0}, chosen.shape), 0);
}

Var appended(Var stack, Var row) {
  const Dim count = stack.dim(0);
  const Shape earlier = sub_shape(stack.shape(), 1, stack.rank());
  for (int axis = 0; axis < row.rank(); ++axis) {
    stack.builder().require(equal(count, 0) || equal(earlier[axis], row.dim(axis)),
                            "a scan output has the shape {} on one trip and {} on the next", earlier,
                            row.shape());
  }
  return concat({stack.reshape(joined({count}, row.shape())), row.unsqueeze(0)}, 0);
}

/// If the row's rank is open, the first trip settles the stack's.
Var appended(Module& module, Var stack, const Dim& trip, Var row) {
  if (!has_open_rank(stack.type())) return appended(stack, row);
  const Var longer = map_ranks(module, row, [&](Var tensor) {
    return branch(module, {stack.builder(), equal(trip, 0)}, [&](bool is_first) {
      if (is_first) return Vars{tensor.unsqueeze(0)};
      return Vars{appended(
          with_rank(stack, tensor.rank() + 1, "a scan output changes its rank between trips"), tensor)};
    })[0];
  });
  return coerce(longer, stack.type());
}

}  // namespace

LoopResult build_loop(Builder& b, Module& module, const std::optional<Dim>& limit, Var start,
                      const Vars& initial, const Body& body, std::span<const Declaration> declared_rows) {
  if (limit == Dim(1) && is_true(start)) {
    Trip only = body(0, initial);
    for (Var& row : only.rows) row = map_ranks(module, row, [](Var tensor) { return tensor.unsqueeze(0); });
    return {only.state, only.rows};
  }

  // The closure carries the state and the stacks, then takes the trip's number and whether to make it.
  const Invariant invariant = find_invariant(b, module, initial, body);
  const size_t state_count = initial.size();
  Types carried = invariant.state;
  Values arguments;
  for (size_t i = 0; i < state_count; ++i) arguments.push_back(coerce(initial[i], carried[i]));
  for (size_t i = 0; i < invariant.rows.size(); ++i) {
    const Declaration* declaration = i < declared_rows.size() ? &declared_rows[i] : nullptr;
    carried.push_back(stack_type(module, invariant.rows[i], Dim::any()));
    arguments.push_back(coerce(empty_stack(b, invariant.rows[i], declaration), carried.back()));
  }
  Types parameters = erased(carried);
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
      const Vars current = refined(b, values, carried);
      const Trip trip = body(number, Vars(current.begin(), current.begin() + std::ssize(initial)));
      Values next;
      for (size_t i = 0; i < state_count; ++i) next.push_back(as_state(trip.state[i], carried[i]));
      for (size_t i = 0; i < trip.rows.size(); ++i)
        next.push_back(appended(module, current[state_count + i], number, trip.rows[i]));
      next.push_back(b.from_dim(number + 1));
      next.push_back(trip.proceed ? trip.proceed : b.integer(DType::Bool, 1));
      return b.apply(self, next);
    });
    Block done =
        b.block([&] { return b.tuple(Values(values.begin(), values.begin() + std::ssize(carried))); });
    return b.branch(wanted, std::move(again), std::move(done));
  });

  if (limit && is_true(start) && invariant.always_proceeds) {
    for (size_t i = 0; i < invariant.rows.size(); ++i)
      carried[state_count + i] = stack_type(module, invariant.rows[i], max(*limit, 0));
  }
  const Vars results = refined(b, b.fields(b.apply(loop, arguments)), carried);
  const auto first_stack = results.begin() + std::ssize(initial);
  return {{results.begin(), first_stack}, {first_stack, results.end()}};
}

}  // namespace relay::compiler::onnx
