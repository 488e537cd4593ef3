#include "compiler/passes/fusion/group.h"

#include <algorithm>

#include "compiler/support/overloaded.h"

namespace relay::compiler::fusion {
namespace {

/// Names stay readable however much is fused; `operators` has the whole list.
constexpr size_t kMaxNamedOperators = 8;

Shape followed_by(Shape loops, const Dim& next, const Dim& last) {
  loops.insert(loops.end(), {next, last});
  return loops;
}

void name_kernel(const Graph& graph, std::vector<Value> members, Kernel& kernel) {
  std::ranges::sort(members, {}, [&](Value member) { return graph[member].position; });
  if (members.size() > 1)
    std::erase_if(members, [&](Value member) { return graph.is_made_by(member, CoreOp::Reshape); });
  for (const Value member : members) {
    const Op* origin = graph[member].binding->origin;
    const std::string& name = (origin != nullptr ? origin : graph.rule_of(member))->name;
    if (kernel.operators.empty() || kernel.operators.back() != name) kernel.operators.push_back(name);
  }
  for (size_t i = 0; i < std::min(kernel.operators.size(), kMaxNamedOperators); ++i) {
    kernel.name += (i == 0 ? "" : "+") + kernel.operators[i];
  }
  if (kernel.operators.size() > kMaxNamedOperators) kernel.name += "+...";
}

}  // namespace

std::vector<Group::Site> Group::sites() {
  using Sites = std::vector<Site>;
  return std::visit(Overloaded{[](LoopNest&) { return Sites{}; }, [](ConcatKernel&) { return Sites{}; },
                               [](ChainKernel&) { return Sites{}; }, [](ColumnsKernel&) { return Sites{}; },
                               [](MapKernel& map) { return Sites{{&map.value, map.loops}}; },
                               [](MatMulKernel& m) {
                                 return Sites{{&m.epilogue.value, followed_by(m.batch, m.row, m.column)}};
                               },
                               [](ConvolutionKernel& c) {
                                 Sites all = {{&c.epilogue.value, {c.pixel, c.channel}}};
                                 for (ConvolutionKernel& first : c.depthwise)
                                   all.push_back({&first.epilogue.value, {first.pixel, first.channel}});
                                 return all;
                               },
                               [](AttentionKernel& a) {
                                 return Sites{{&a.score, followed_by(a.batch, a.row, a.position)},
                                              {&a.epilogue.value, followed_by(a.batch, a.row, a.column)}};
                               }},
                    body);
}

Group map_of(const Graph& graph, Value value) {
  const Shape loops = index_symbols(graph.type(value).shape);
  const Expr element = graph.computed(value).at(point_at(loops));
  return {
      value, {value}, {}, MapKernel{loops, element}, has_node(element, ExprKind::Check) ? value : Value{}};
}

Binding call_of(const Graph& graph, Group group) {
  // An operand's buffer is its own, even if the epilogue reads the same value: packing may replace it.
  Values args = group.operands;
  const auto slot_of = [&](Value value) {
    auto found = std::find(args.begin() + static_cast<ptrdiff_t>(group.operands.size()), args.end(), value);
    if (found == args.end()) found = args.insert(found, value);
    return static_cast<int>(found - args.begin());
  };
  for (const Group::Site& site : group.sites()) {
    *site.expr = transform(*site.expr, [&](const Expr& node) {
      return node->kind == ExprKind::Load ? Expr::load(node.dtype(), slot_of({node->slot}), node->operands)
                                          : node;
    });
  }

  auto kernel = std::make_shared<Kernel>();
  name_kernel(graph, group.members, *kernel);
  for (const Value arg : args) kernel->buffers.push_back({{}, graph.type(arg).dtype, graph.type(arg).shape});
  kernel->input_count = static_cast<int>(args.size());
  kernel->buffers.push_back({{}, graph.type(group.result).dtype, graph.type(group.result).shape});
  kernel->body = std::move(group.body);
  kernel->sizes = free_symbols(*kernel);
  const Binding& source = *graph[group.checked ? group.checked : group.members[0]].binding;
  std::ranges::sort(group.members, {}, [&](Value member) { return graph[member].position; });
  std::vector<Location> places;
  for (const Value member : group.members) {
    if (!graph.is_made_by(member, CoreOp::Reshape)) places.push_back(graph[member].binding->location);
  }
  const std::vector<Dim> sizes = kernel->sizes;
  return {group.result, node::CallTir{std::move(kernel), sizes}, std::move(args),
          fused_with(source.location, places), source.origin};
}

}  // namespace relay::compiler::fusion
