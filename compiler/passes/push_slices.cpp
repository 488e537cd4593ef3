#include "compiler/passes/push_slices.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/op.h"
#include "compiler/ir/var.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/row_flow.h"

namespace relay::compiler {
namespace {

/// A slice or a gather that wants few of the rows along one axis.
struct Pick {
  /// An operator that only the pick needs.
  struct Layer {
    const Binding* binding;
    RowAxis place;
    OperandRows operands;
  };

  const Binding* binding;
  int axis;
  Dim rows;
  Dim wanted;
  /// From the last to the first.
  std::vector<Layer> layers;

  bool saves_a_product() const {
    return std::ranges::any_of(layers,
                               [](const Layer& layer) { return as_op(*layer.binding, CoreOp::MatMul); });
  }
};

/// By the id of the pick's result.
using Picks = std::unordered_map<int, Pick>;

std::optional<Pick> as_pick(const Function& function, const Binding& binding) {
  const auto type = [&](Value value) -> const TensorType& {
    return *function.type_of(value).as<TensorType>();
  };
  const auto pick_along = [&](int axis, const Dim& wanted) -> std::optional<Pick> {
    const Dim& rows = type(binding.args[0]).shape[axis];
    if (rows == wanted || rows == 0 || estimate(wanted) > estimate(rows) / 2) return std::nullopt;
    return Pick{&binding, axis, rows, wanted};
  };
  if (const node::OpCall* take = as_op(binding, CoreOp::Take)) {
    const TensorType& indices = type(binding.args[1]);
    // An unknown number of indices may be far more than there are rows.
    if (!constant_shape(indices.shape) || indices.dtype == DType::UInt64) return std::nullopt;
    return pick_along(normalize_axis(take->attrs.integer("axis"), type(binding.args[0]).rank()),
                      product(indices.shape));
  }
  if (as_op(binding, CoreOp::Slice) == nullptr) return std::nullopt;
  // Of several axes, a batch's or a sequence's comes before the features'.
  const Shape& shape = type(binding.result).shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (auto pick = pick_along(static_cast<int>(axis), shape[axis])) return pick;
  }
  return std::nullopt;
}

/// Visits each binding once, from the last to the first, and works out what its readers want of it.
class PickFinder {
 public:
  explicit PickFinder(const Function& function)
      : function_(function), uses_(count_uses(function)), demands_(function.values.size()) {}

  Picks find() && {
    search(function_.body);
    std::erase_if(picks_, [](const auto& entry) { return !entry.second.saves_a_product(); });
    return std::move(picks_);
  }

 private:
  /// The rows that the first reader found wants, and how many readers want just those.
  struct Demand {
    Pick* pick = nullptr;
    const Block* block = nullptr;
    RowAxis place;
    int readers = 0;
  };

  void search(const Block& block) {
    for (const Binding& binding : std::views::reverse(block.bindings)) {
      for_each_block(binding, [&](const Block& inner) { search(inner); });
      std::optional<Pick> pick = as_pick(function_, binding);
      // A slice of features, as in a rotary embedding, is one more layer to the rows that pass it.
      const bool picks_rows =
          pick && pick->axis + 1 < function_.type_of(binding.args[0]).as<TensorType>()->rank();
      if ((!picks_rows && joins_a_pick(binding, block)) || !pick) continue;
      Pick& started = picks_.emplace(binding.result.id, *std::move(pick)).first->second;
      demand(binding.args[0], {&started, &block, {started.axis}});
    }
  }

  bool joins_a_pick(const Binding& binding, const Block& block) {
    if (!binding.result) return false;
    const Demand wanted = demands_[binding.result.id];
    if (wanted.block != &block || wanted.readers != uses_[binding.result.id]) return false;
    auto operands = rows_of_operands(function_, binding, wanted.place, wanted.pick->rows);
    if (!operands) return false;
    for (size_t i = 0; i < operands->size(); ++i) {
      if (const auto& place = (*operands)[i]) demand(binding.args[i], {wanted.pick, &block, *place});
    }
    wanted.pick->layers.push_back({&binding, wanted.place, *std::move(operands)});
    return true;
  }

  void demand(Value value, const Demand& wanted) {
    Demand& known = demands_[value.id];
    if (known.pick == nullptr) known = wanted;
    if (known.pick == wanted.pick && known.place == wanted.place) ++known.readers;
  }

  const Function& function_;
  std::vector<int> uses_;
  std::vector<Demand> demands_;
  Picks picks_;
};

/// Builds a pick's layers again at the pick, where its indices are known. The first copies are left dead.
class SlicePusher : public Rewriter {
 public:
  SlicePusher(const Function& source, Builder& builder, Picks picks)
      : Rewriter(source, builder), picks_(std::move(picks)) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto found = picks_.find(binding.result.id);
    if (found == picks_.end()) return copy(binding, args);
    const Pick& pick = found->second;
    for (const Pick::Layer& layer : std::views::reverse(pick.layers)) build_layer(pick, layer);
    come_from(binding);
    const Var rows(b, narrowed_.at(binding.args[0].id));
    return as_op(binding, CoreOp::Slice) != nullptr ? rest_of_slice(pick, rows) : rest_of_take(pick, rows);
  }

  void come_from(const Binding& binding) {
    b.set_location(binding.location);
    b.set_origin(binding.origin);
  }

  Attrs mapped_attrs(const Binding& call) const { return substitute(attrs_of(call), symbols()); }
  Dim size(const Dim& old) const { return substitute(old, symbols()); }

  Dim narrowed_length(const Pick& pick, const RowAxis& place) const {
    return size(place.outer * pick.wanted * place.inner);
  }

  void build_layer(const Pick& pick, const Pick::Layer& layer) {
    const Binding& binding = *layer.binding;
    come_from(*pick.binding);
    Values args;
    for (size_t i = 0; i < binding.args.size(); ++i) {
      const Value arg = binding.args[i];
      if (const auto& place = layer.operands[i]) {
        const auto done = narrowed_.find(arg.id);
        args.push_back(done != narrowed_.end() ? done->second : wanted_rows(pick, {b, mapped(arg)}, *place));
      } else {
        args.push_back(mapped(arg));
      }
    }
    const Op& op = *binding.as<node::OpCall>()->op;
    Attrs attrs = mapped_attrs(binding);
    if (is_op(op, CoreOp::Reshape, CoreOp::Broadcast, CoreOp::Slice)) {
      Shape shape = attrs.dims("shape");
      shape[layer.place.axis] = narrowed_length(pick, layer.place);
      attrs.set("shape", shape);
    }
    come_from(binding);
    narrowed_.emplace(binding.result.id, b.call(op, std::move(args), std::move(attrs)));
  }

  Value wanted_rows(const Pick& pick, Var whole, const RowAxis& place) {
    if (place == RowAxis{place.axis}) return wanted_rows(pick, whole, place.axis);
    Shape shape = whole.shape();
    Shape apart = shape;
    apart.insert(apart.erase(apart.begin() + place.axis),
                 {size(place.outer), size(pick.rows), size(place.inner)});
    shape[place.axis] = narrowed_length(pick, place);
    return wanted_rows(pick, whole.reshape(apart), place.axis + 1).reshape(shape);
  }

  /// This never fails: a bad index gives some row, and `rest_of_take` reports it.
  Var wanted_rows(const Pick& pick, Var whole, int axis) {
    const Attrs attrs = mapped_attrs(*pick.binding);
    const Shape zeros(whole.rank(), 0);
    if (as_op(*pick.binding, CoreOp::Slice) != nullptr) {
      Shape begin = zeros;
      Shape step(whole.rank(), 1);
      Shape shape = whole.shape();
      begin[axis] = attrs.dims("begin")[pick.axis];
      step[axis] = attrs.dims("step")[pick.axis];
      shape[axis] = size(pick.wanted);
      return whole.with(core::slice(b, whole, begin, step, shape));
    }
    if (const auto row = sure_row(pick)) return whole.slice(axis, *row, 1);
    Shape after = zeros;
    after[axis] = max(whole.dim(axis), 1) - whole.dim(axis);
    const Var not_empty =
        after == zeros ? whole : whole.with(core::pad(b, whole, zeros, after, "constant", {}));
    return not_empty.take(indices_of(pick).flattened(), axis, attrs.text("mode") == "clip" ? "clip" : "wrap");
  }

  Var indices_of(const Pick& take) { return {b, mapped(take.binding->args[1])}; }

  /// The one row that a gather wants, if it is known to exist.
  std::optional<Dim> sure_row(const Pick& take) {
    const auto known = b.known_dims(indices_of(take));
    if (!known || known->size() != 1) return std::nullopt;
    const Dim& index = known->front();
    const Dim rows = size(take.rows);
    const bool counts_back = provably(index < 0) && attrs_of(*take.binding).text("mode") != "clip";
    const Dim row = counts_back ? index + rows : index;
    return provably(row >= 0 && row < rows) ? std::optional(row) : std::nullopt;
  }

  Value rest_of_slice(const Pick& pick, Var rows) {
    const Attrs attrs = mapped_attrs(*pick.binding);
    Shape begin = attrs.dims("begin");
    Shape step = attrs.dims("step");
    begin[pick.axis] = 0;
    step[pick.axis] = 1;
    return core::slice(b, rows, begin, step, attrs.dims("shape"));
  }

  /// Gathers the rows in order, with a bad position for each bad index.
  Value rest_of_take(const Pick& pick, Var rows) {
    if (attrs_of(*pick.binding).text("mode") != "check" || sure_row(pick))
      return rows.reshape(
          substitute(source.type_of(pick.binding->result).as<TensorType>()->shape, symbols()));
    const Var indices = indices_of(pick).cast(DType::Int64);
    const Var beyond = indices.number(pick.wanted);
    const Var in_order = iota(b, pick.wanted).reshape(indices.shape());
    const Var length = indices.number(size(pick.rows));
    return rows.take(where(indices < -length, beyond, where(indices < length, in_order, beyond)), pick.axis);
  }

  Picks picks_;
  /// The wanted rows of each layer, by the id of its result in the source.
  std::unordered_map<int, Value> narrowed_;
};

}  // namespace

void push_slices(Module& module) {
  for (Function& function : module.functions) {
    // A fallback seldom runs, so it is better off sharing the kernels of its other layers.
    if (function.is_fallback) continue;
    Picks picks = PickFinder(function).find();
    if (picks.empty()) continue;
    Builder builder(module);
    Function rewritten = SlicePusher(function, builder, std::move(picks)).rewrite_function();
    function = std::move(rewritten);
  }
}

}  // namespace relay::compiler
