#include "compiler/passes/fusion/epilogue.h"

#include <algorithm>

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler::fusion {
namespace {

constexpr size_t kMaxLinks = 32;

/// Whether the value is dequantised only for maps and epilogues, which are better left to read the levels.
bool only_widens_levels(const Graph& graph, Value value) {
  return graph.dequantizes_bytes(value) && !graph[value].escapes &&
         std::ranges::none_of(graph[value].users, [&](Value user) {
           return graph.is_made_by(user, CoreOp::Conv) || graph.is_made_by(user, CoreOp::MatMul);
         });
}

}  // namespace

Chain::Chain(const Graph& graph, const std::vector<bool>& taken, Link start, Dim column)
    : graph_(graph), taken_(taken), links_{std::move(start)}, column_(std::move(column)) {}

const Chain::Link* Chain::find(Value value) const {
  const auto found = std::ranges::find(links_, value, &Link::value);
  return found == links_.end() ? nullptr : &*found;
}

std::vector<Value> Chain::members() const {
  std::vector<Value> values;
  values.reserve(links_.size());
  for (const Link& link : links_) values.push_back(link.value);
  return values;
}

std::optional<Chain::Link> Chain::link_for(Value user) const {
  const Binding& binding = *graph_[user].binding;
  const Op& op = *graph_.rule_of(user);
  const Shape& shape = graph_.type(user).shape;
  if (is_op(op, CoreOp::Transpose)) {
    const Link& from = *find(binding.args[0]);
    Shape position;
    for (const int64_t axis : attrs_of(binding).integers("axes")) position.push_back(from.position[axis]);
    return Link{user, std::move(position), from.element};
  }
  const bool is_elementwise = acts_on_each_element(op, attrs_of(binding)) ||
                              (is_op(op, CoreOp::LookUp) && find(binding.args[1]) == nullptr);
  if (!is_elementwise && !is_op(op, CoreOp::Reshape)) return std::nullopt;

  std::optional<Shape> position;
  std::vector<Tensor> inputs;
  for (const Value arg : binding.args) {
    inputs.push_back(graph_.stored(arg));
    const Link* from = find(arg);
    if (from == nullptr) continue;
    const Shape& from_shape = graph_.type(arg).shape;
    if (is_elementwise && product(from_shape) != product(shape)) return std::nullopt;
    Shape moved =
        from_shape == shape ? from->position : delinearize(linearize(from->position, from_shape), shape);
    if (position && moved != *position) return std::nullopt;
    position = std::move(moved);
    inputs.back().element = [element = from->element](const Indices&) { return element; };
  }
  if (!position) return std::nullopt;
  const Expr element = graph_.computed(user, std::move(inputs)).at(to_indices(*position));
  bool fits = !has_node(element, ExprKind::Check);
  for_each_node(element, [&](const Expr& node) {
    const auto offset = offset_of(graph_, node);
    fits = fits && (!offset || stride_of(*offset, column_));
  });
  return fits ? std::optional(Link{user, *std::move(position), element}) : std::nullopt;
}

bool Chain::grow() {
  Value next;
  for (const Link& link : links_) {
    if (graph_[link.value].escapes) return false;
    for (const Value user : graph_[link.value].users) {
      if (find(user) == nullptr && (!next || graph_[user].position < graph_[next].position)) next = user;
    }
  }
  if (!next || taken_[next.id] || links_.size() == kMaxLinks) return false;
  auto link = link_for(next);
  if (!link) return false;
  links_.push_back(*std::move(link));
  return true;
}

bool Chain::is_closed() const {
  return std::all_of(links_.begin(), links_.end() - 1, [&](const Link& link) {
    const Graph::Vertex& vertex = graph_[link.value];
    return !vertex.escapes &&
           std::ranges::all_of(vertex.users, [&](Value user) { return find(user) != nullptr; });
  });
}

std::optional<Dim> Chain::store_offset() const {
  Dim offset = linearize(last().position, graph_.type(last().value).shape);
  if (column_.extent() == 1) offset = offset + column_;
  return stride_of(offset, column_) == Dim(1) ? std::optional(offset) : std::nullopt;
}

Epilogue Chain::finish(bool may_grow) {
  std::optional<Epilogue> epilogue = try_finish(may_grow);
  if (!epilogue) internal_error("a contraction's own result is not in row-major order");
  return *std::move(epilogue);
}

std::optional<Epilogue> Chain::try_finish(bool may_grow) {
  size_t best = links_.size();
  std::optional<Dim> offset = store_offset();
  while (may_grow && grow()) {
    // A reshape at the end is better left as a view, through which the next kernel can read.
    if (!is_closed() || graph_.is_made_by(last().value, CoreOp::Reshape)) continue;
    if (only_widens_levels(graph_, last().value)) continue;
    if (auto found = store_offset()) {
      best = links_.size();
      offset = std::move(found);
    }
  }
  if (!offset) return std::nullopt;
  links_.resize(best);
  return Epilogue{last().element, *offset};
}

}  // namespace relay::compiler::fusion
