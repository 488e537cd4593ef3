#include "compiler/onnx/loop.h"

#include <algorithm>

#include "compiler/onnx/branches.h"
#include "compiler/onnx/ranks.h"
#include "compiler/onnx/unify.h"

namespace relay::compiler::onnx {
namespace {

/// The body is built for each rank of a state, and one that gains an axis on every trip could have any.
constexpr size_t kMaxStateRanks = 12;

/// `wider`, without the ranks that it adds to `state` past the limit.
Type within_rank_limit(Module& module, const Type& state, const Type& wider) {
  std::vector<TensorType> cases = rank_cases(wider);
  if (cases.size() <= kMaxStateRanks) return wider;
  for (size_t i = cases.size(); i-- > 0 && cases.size() > kMaxStateRanks;) {
    if (!has_case(state, cases[i].rank())) cases.erase(cases.begin() + static_cast<ptrdiff_t>(i));
  }
  return open_rank_type(module, cases);
}

/// Where only a trip could tell a row's shape, its declared shape does, as in ONNX Runtime.
TensorType row_as_declared(const Type& row, const Declaration* declaration) {
  const std::vector<TensorType> cases = rank_cases(row);
  if (declaration == nullptr || !declaration->type.shape) return cases.front();
  const auto& declared = *declaration->type.shape;
  const auto same_rank = std::ranges::find(cases, std::ssize(declared), &TensorType::rank);
  if (same_rank == cases.end()) return cases.front();
  TensorType chosen = *same_rank;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    if (chosen.shape[axis].is_any() && declared[axis].length >= 0) chosen.shape[axis] = declared[axis].length;
  }
  return chosen;
}

class NodeLoopTyping final : public LoopTyping {
 public:
  NodeLoopTyping(Module& module, std::span<const Declaration> declared_rows)
      : module_(module), declared_rows_(declared_rows) {}

  Type common_type(const Type& before, const Type& after) const override {
    const Type both = unify(module_, before, after);
    return both ? within_rank_limit(module_, before, both) : both;
  }

  Var carried_as(Var value, const Type& type) const override {
    if (!has_open_rank(type)) return coerce(value, type);
    return with_open_rank(value, type,
                          fmt::format("a loop's state may have at most {} different ranks", kMaxStateRanks));
  }

  Type stack_type(const Type& row, const Dim& count) const override {
    if (!has_open_rank(row)) return LoopTyping::stack_type(row, count);
    std::vector<TensorType> cases = rank_cases(row);
    for (TensorType& tensor : cases) tensor.shape = joined({count}, tensor.shape);
    return open_rank_type(module_, cases);
  }

  Var empty_stack(Builder& b, size_t index, const Type& row) const override {
    const Declaration* declaration = index < declared_rows_.size() ? &declared_rows_[index] : nullptr;
    return LoopTyping::empty_stack(b, index, row_as_declared(row, declaration));
  }

  Var stack_of_one(Var row) const override {
    return map_ranks(module_, row, [](Var tensor) { return tensor.unsqueeze(0); });
  }

  /// If the row's rank is open, the first trip settles the stack's.
  Var appended(Var stack, const Dim& trip, Var row) const override {
    if (!has_open_rank(stack.type())) return LoopTyping::appended(stack, trip, row);
    const Var longer = map_ranks(module_, row, [&](Var tensor) {
      return branch(module_, {stack.builder(), equal(trip, 0)}, [&](bool is_first) {
        if (is_first) return Vars{tensor.unsqueeze(0)};
        const Var earlier =
            with_rank(stack, tensor.rank() + 1, "a scan output changes its rank between trips");
        return Vars{LoopTyping::appended(earlier, trip, tensor)};
      })[0];
    });
    return coerce(longer, stack.type());
  }

 private:
  Module& module_;
  std::span<const Declaration> declared_rows_;
};

}  // namespace

LoopResult build_node_loop(const NodeCall& call, const std::optional<Dim>& limit, Var start,
                           const Vars& initial, const LoopBody& body,
                           std::span<const Declaration> declared_rows) {
  return build_loop(call.b, limit, start, initial, body, NodeLoopTyping(call.module, declared_rows));
}

}  // namespace relay::compiler::onnx
