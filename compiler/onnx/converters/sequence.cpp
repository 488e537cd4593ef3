// Sequences and optionals. Where it is known how one was built, its operators vanish.

#include <algorithm>
#include <numeric>

#include "compiler/ir/walk.h"
#include "compiler/onnx/branches.h"
#include "compiler/onnx/concatenate.h"
#include "compiler/onnx/containers.h"
#include "compiler/onnx/converter.h"
#include "compiler/onnx/loop.h"
#include "compiler/onnx/ranks.h"
#include "compiler/onnx/sizes.h"
#include "compiler/onnx/unify.h"

namespace relay::compiler::onnx {
namespace {

/// Longer sequences are built by a loop.
constexpr int64_t kMostUnrolled = 256;

Var sequence_input(const NodeCall& call, size_t index) {
  const Var x = call.input(index);
  if (!is_container(x.type(), Container::Sequence)) {
    fail("input {} must be a sequence, but is {}", index, to_string(x.type()));
  }
  return x;
}

Var empty_sequence(const NodeCall& call) {
  return empty_container(call.b, container_type(call.module, Container::Sequence, {}));
}

Var push(const NodeCall& call, Var sequence, Var item) {
  const Type type =
      unify(call.module, sequence.type(), container_type(call.module, Container::Sequence, item.type()));
  if (!type) {
    fail("cannot put {} in a sequence of {}: its tensors must have one element type", to_string(item.type()),
         to_string(content_type(sequence.type())));
  }
  return filled_container(type, {coerce(sequence, type), coerce(item, content_type(type))});
}

/// The sequence without its last tensor, and that tensor.
Vars pop(Var sequence) { return open_container(sequence, "the sequence is too short"); }

const IndexedSequence* as_indexed(const NodeCall& call, Value sequence) {
  const auto found = call.indexed->find(sequence.id);
  return found != call.indexed->end() ? &found->second : nullptr;
}

Dim length_of(const NodeCall& call, Var sequence) {
  if (const IndexedSequence* indexed = as_indexed(call, sequence)) return indexed->length;
  if (const auto items = known_items(sequence)) return items->size();
  const Vars start = {sequence, call.var(call.b.from_dim(0))};
  const LoopResult result =
      build_node_loop(call, {}, is_filled(sequence), start, [&](const Dim& trip, const Vars& state) {
        const Var rest = pop(state[0])[0];
        return Trip{{rest, call.var(call.b.from_dim(trip + 1))}, {}, is_filled(rest)};
      });
  return call.b.to_size(result.state[1]);
}

/// Applies `step` to the state `count` times, without a loop if that is a small constant.
Vars repeat(const NodeCall& call, const Dim& count, Vars state,
            const std::function<Vars(const Dim&, const Vars&)>& step) {
  if (const auto known = count.constant(); known && *known <= kMostUnrolled) {
    for (int64_t i = 0; i < *known; ++i) state = step(i, state);
    return state;
  }
  return build_node_loop(call, count, {}, state,
                         [&](const Dim& trip, const Vars& now) { return Trip{step(trip, now)}; })
      .state;
}

/// Moves `count` tensors, one by one, from the end of `from` to the end of `to`. Gives both.
Vars transfer(const NodeCall& call, const Dim& count, Var from, Var to) {
  if (!content_type(from.type())) return {from, to};
  return repeat(call, count, {from, to}, [&](const Dim&, const Vars& state) {
    const Vars popped = pop(state[0]);
    return Vars{popped[0], push(call, state[1], popped[1])};
  });
}

Var reversed(const NodeCall& call, Var sequence, const Dim& length) {
  return transfer(call, length, sequence, empty_sequence(call))[1];
}

/// How many tensors lie from a position to the end. At least `least` must.
Dim distance_to_end(const NodeCall& call, Var sequence, Var position, int64_t least) {
  const Dim index = position.to_dim();
  const Dim length = length_of(call, sequence);
  call.b.require(index >= -length && index <= length - least, "position {} is outside a sequence of {}",
                 index, length);
  return select(index < 0, -index, length - index);
}

/// Applies `change` to the sequence without its last `count` tensors, then puts those back.
Var change_before(const NodeCall& call, Var sequence, const Dim& count,
                  const std::function<Var(Var)>& change) {
  const Vars parts = transfer(call, count, sequence, empty_sequence(call));
  return transfer(call, count, parts[1], change(parts[0]))[1];
}

Var sequence_at(const NodeCall& call) {
  const Var sequence = sequence_input(call, 0);
  const Dim skipped = distance_to_end(call, sequence, call.input(1), 1) - 1;
  if (const IndexedSequence* indexed = as_indexed(call, sequence))
    return indexed->at(call.b.named(max(indexed->length - 1 - skipped, 0)));
  return pop(repeat(call, skipped, {sequence},
                    [](const Dim&, const Vars& state) { return Vars{pop(state[0])[0]}; })[0])[1];
}

Var sequence_insert(const NodeCall& call) {
  const Var sequence = sequence_input(call, 0);
  const Dim after = call.optional(2) ? distance_to_end(call, sequence, call.input(2), 0) : 0;
  return change_before(call, sequence, after, [&](Var front) { return push(call, front, call.input(1)); });
}

Var sequence_erase(const NodeCall& call) {
  const Var sequence = sequence_input(call, 0);
  const Dim after = call.optional(1) ? distance_to_end(call, sequence, call.input(1), 1) - 1 : 0;
  return change_before(call, sequence, after, [](Var front) { return pop(front)[0]; });
}

/// Whether the tensor is a 1 spread over a shape, as in PyTorch's `repeat_interleave`.
bool is_all_ones(Var x) {
  const Binding* made = x.builder().definition(x);
  return made != nullptr && as_op(*made, CoreOp::Broadcast) != nullptr &&
         x.builder().known_integers(made->args[0]) == std::vector<int64_t>{1};
}

IndexedSequence parts_of_one_length(Var x, int axis, const Dim& size) {
  const Dim length = x.dim(axis);
  x.builder().require(size > 0, "cannot split into parts of {}", size);
  return {ceil_div(length, size), [=](const Dim& index) {
            return x.slice(axis, index * size,
                           floor_mod(length, size) == 0 ? size : min(size, length - index * size));
          }};
}

IndexedSequence listed_parts(Var x, int axis, Var list) {
  Builder& b = x.builder();
  const Dim length = x.dim(axis);
  const auto require_total = [&](const Dim& total) {
    b.require(equal(total, length), "the parts do not add up to the axis, of {}", length);
  };
  expect_integer(list.dtype(), "the parts");
  if (is_all_ones(list)) {
    require_total(list.size());
    return parts_of_one_length(x, axis, 1);
  }
  const Var sizes = list.flattened().cast(DType::Int64);
  if (const auto count = sizes.size().constant(); count && *count <= kMostUnrolled && b.known_dims(sizes)) {
    // Known sizes need no kernel, and stay known.
    const Shape parts = as_sizes(b, list_entries(sizes));
    Shape begins = {0};
    for (const Dim& part : parts) {
      b.require(part <= length, "the parts are longer than the axis, of {}", length);
      begins.push_back(begins.back() + part);
    }
    require_total(begins.back());
    return {*count,
            [=](const Dim& index) { return x.slice(axis, entry_at(begins, index), entry_at(parts, index)); }};
  }
  // Checked one by one, since their sum could wrap around.
  const Var is_wrong = (sizes < sizes.number(0.0)).call("logical_or", {sizes.number(length) < sizes});
  b.require(equal(is_wrong.cast(DType::Int64).reduce("sum", {0}).to_dim(), 0),
            "each part must be from 0 to the length of the axis, {}", length);
  require_total(sizes.reduce("sum", {0}).to_dim());
  const Var begins = sizes.call("cumsum", {}, {{"axis", 0}, {"exclusive", true}});
  return {sizes.size(), [=](const Dim& index) {
            Builder& builder = x.builder();
            return x.slice(axis, builder.to_size(begins.pick(0, index)),
                           builder.to_size(sizes.pick(0, index)));
          }};
}

Var split_to_sequence(const NodeCall& call) {
  const Var x = call.input(0);
  const int axis = x.axis(call.integer("axis", 0));
  const Var split = call.optional(1);
  IndexedSequence parts = split && split.rank() > 0
                              ? listed_parts(x, axis, split)
                              : parts_of_one_length(x, axis, split ? split.to_dim() : 1);
  if (!call.flag("keepdims", true) && !split)
    parts.at = [=](const Dim& index) { return x.pick(axis, index); };
  const Var sequence = repeat(
      call, parts.length, {empty_sequence(call)},
      [&](const Dim& index, const Vars& state) { return Vars{push(call, state[0], parts.at(index))}; })[0];
  if (!known_items(sequence)) call.indexed->emplace(Value(sequence).id, std::move(parts));
  return sequence;
}

Var concat_from_sequence(const NodeCall& call) {
  const Var sequence = sequence_input(call, 0);
  const int64_t axis = call.integer("axis");
  const auto prepared = [&](Var item) { return call.flag("new_axis") ? item.unsqueeze(axis) : item; };
  const auto first_part = [&](Var item) { return map_ranks(call.module, item, prepared); };
  const auto extended = [&](Var whole, Var item) {
    return map_ranks(call.module, whole, [&](Var front) {
      return map_ranks(call.module, item,
                       [&](Var back) { return concat_skipping_empty(call, {front, prepared(back)}, axis); });
    });
  };
  if (auto items = known_items(sequence)) {
    std::ranges::transform(*items, items->begin(), with_known_rank);
    if (std::ranges::any_of(*items, has_open_rank, &Var::type))
      return std::accumulate(items->begin() + 1, items->end(), first_part(items->front()), extended);
    std::ranges::transform(*items, items->begin(), prepared);
    return concat_skipping_empty(call, *items, axis);
  }
  const Dim length = length_of(call, sequence);
  const Vars first = pop(reversed(call, sequence, length));
  return repeat(call, length - 1, {first[0], first_part(first[1])}, [&](const Dim&, const Vars& state) {
    const Vars next = pop(state[0]);
    return Vars{next[0], extended(state[1], next[1])};
  })[1];
}

/// The state is the inputs, with each sequence reversed, and then the outputs.
Vars sequence_map(const NodeCall& call) {
  const Graph& body = call.graph("body");
  const Dim length = length_of(call, sequence_input(call, 0));
  const size_t count = call.inputs.size();
  Vars start = call.inputs_from(0);
  for (Var& input : start) {
    if (!is_container(input.type(), Container::Sequence)) continue;
    const Dim other = length_of(call, input);
    call.b.require(equal(other, length), "cannot map over sequences of {} and {} tensors", length, other);
    input = reversed(call, input, length);
  }
  start.resize(count + body.outputs.size(), empty_sequence(call));
  return part(repeat(call, length, start,
                     [&](const Dim&, Vars state) {
                       Vars arguments = part(state, 0, count);
                       for (size_t i = 0; i < count; ++i) {
                         if (!is_container(state[i].type(), Container::Sequence)) continue;
                         const Vars popped = pop(state[i]);
                         state[i] = popped[0];
                         arguments[i] = popped[1];
                       }
                       const Vars outputs = call.run_graph(body, arguments);
                       for (size_t i = 0; i < outputs.size(); ++i)
                         state[count + i] = push(call, state[count + i], outputs[i]);
                       return state;
                     }),
              count);
}

Var make_optional(const NodeCall& call) {
  const Var content = call.optional(0);
  const Type type = container_type(call.module, Container::Optional, content ? content.type() : Type());
  return content ? filled_container(type, {content}) : empty_container(call.b, type);
}

}  // namespace

void add_sequence_converters(Converters& table) {
  table["SequenceEmpty"] = empty_sequence;
  table["SequenceConstruct"] = [](const NodeCall& call) {
    Var sequence = empty_sequence(call);
    for (const Var item : call.inputs_from(0)) sequence = push(call, sequence, item);
    return sequence;
  };
  table["SequenceLength"] = [](const NodeCall& call) {
    return call.var(call.b.from_dim(length_of(call, sequence_input(call, 0))));
  };
  table["SequenceAt"] = sequence_at;
  table["SequenceInsert"] = sequence_insert;
  table["SequenceErase"] = sequence_erase;
  table["SplitToSequence"] = split_to_sequence;
  table["ConcatFromSequence"] = concat_from_sequence;
  table["SequenceMap"] = sequence_map;

  // From opset 18, these two take a plain value as an optional that holds it.
  table["OptionalHasElement"] = [](const NodeCall& call) {
    const Var x = call.optional(0);
    return x && is_container(x.type(), Container::Optional)
               ? is_filled(x)
               : call.var(call.b.integer(DType::Bool, x ? 1 : 0));
  };
  table["OptionalGetElement"] = [](const NodeCall& call) {
    const Var x = call.input(0);
    return is_container(x.type(), Container::Optional) ? open_container(x, "the optional is empty")[0] : x;
  };
  table["Optional"] = make_optional;
}

}  // namespace relay::compiler::onnx
