#include "compiler/passes/fusion/graph.h"

#include <algorithm>
#include <cstring>

#include "compiler/ir/walk.h"
#include "compiler/passes/narrow_constant.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler::fusion {
namespace {

bool is_uniform(const NDArray& array) {
  const size_t element = size_of(array.dtype());
  return array.size() > 0 &&
         std::memcmp(array.data(), array.data_as<char>() + element, array.bytes() - element) == 0;
}

/// Whether the function may be a loop. A fallback never calls back.
bool may_recur(const Module& module, const Function& function) {
  return has_binding(function, [&](const Function&, const Binding& binding) {
    const auto* call = binding.as<node::Call>();
    return call != nullptr && !module.functions[call->function].is_fallback;
  });
}

/// Whether a reshape gives other symbols to inner lengths. Reading through it would divide by the old ones.
bool renames_strides(const Shape& from, const Shape& to) {
  return from.size() == to.size() && product(from) != product(to) &&
         !std::equal(from.rbegin(), from.rend() - 1, to.rbegin());
}

/// Whether a slice only shortens a first axis of unknown length.
bool keeps_first_rows(const Attrs& slice, const Shape& from) {
  const Shape to = slice.dims("shape");
  return !from.empty() && !from[0].is_constant() && !to[0].is_constant() &&
         slice.dims("begin") == Shape(from.size(), 0) && slice.dims("step") == Shape(from.size(), 1) &&
         std::equal(from.begin() + 1, from.end(), to.begin() + 1);
}

}  // namespace

Graph::Graph(const Module& module, const Function& function)
    : function_(function), vertices_(function.values.size()), left_to_vm_(function.values.size()) {
  int position = 0;
  add_block(function.body, function.is_step || may_recur(module, function), position);
}

void Graph::add_block(const Block& block, bool repeats, int& position) {
  // The binding that made the value, or what it is a field or a view of. Null for a parameter.
  const auto source_of = [&](Value value) {
    const Binding* maker = (*this)[value].binding;
    while (maker != nullptr &&
           (maker->as<node::Project>() != nullptr || as_op(*maker, CoreOp::Reshape) != nullptr))
      maker = (*this)[maker->args[0]].binding;
    return maker;
  };
  const auto is_carried = [&](Value value) { return source_of(value) == nullptr; };
  const auto may_grow = [&](Value value) {
    return is_carried(value) ? repeats : source_of(value)->as<node::RefRead>() != nullptr;
  };
  for (const Binding& binding : block.bindings) {
    if (binding.result) {
      vertices_[binding.result.id] = {&binding, &block, ++position};
      const node::OpCall* concat = as_op(binding, CoreOp::Concat);
      if (concat != nullptr && binding.args.size() == 2 && may_grow(binding.args[0])) {
        const TensorType& first = type(binding.args[0]);
        left_to_vm_[binding.result.id] =
            !first.shape[normalize_axis(concat->attrs.integer("axis"), first.rank())].is_constant();
      }
      if (as_op(binding, CoreOp::Slice) != nullptr && !is_carried(binding.args[0]) &&
          may_grow(binding.args[0]))
        left_to_vm_[binding.result.id] = keeps_first_rows(attrs_of(binding), type(binding.args[0]).shape);
      if (as_op(binding, CoreOp::Reshape) != nullptr && is_carried(binding.args[0]))
        left_to_vm_[binding.result.id] =
            renames_strides(type(binding.args[0]).shape, type(binding.result).shape);
    }
    for (const Value arg : binding.args) {
      Vertex& used = vertices_[arg.id];
      if (binding.result && rule_of(binding.result) != nullptr && used.block == &block) {
        used.users.push_back(binding.result);
      } else {
        used.escapes = true;
      }
    }
    for_each_block(binding, [&](const Block& inner) {
      add_block(inner, repeats || binding.as<node::Lambda>() != nullptr, position);
    });
  }
  vertices_[block.result.id].escapes = true;
}

const Op* Graph::rule_of(Value value) const {
  const Binding* binding = (*this)[value].binding;
  const auto* call = binding != nullptr ? binding->as<node::OpCall>() : nullptr;
  if (call == nullptr || left_to_vm_[value.id] || is_wide_concat(*call->op, binding->args.size()) ||
      is_op(*call->op, CoreOp::Columns))
    return nullptr;
  return call->op->compute ? call->op : nullptr;
}

bool Graph::is_made_by(Value value, CoreOp op) const { return rule_of(value) == &op_of(op); }

NDArray Graph::constant(Value value) const {
  const Binding* binding = (*this)[value].binding;
  const auto* made = binding != nullptr ? binding->as<node::Constant>() : nullptr;
  return made != nullptr ? made->value : NDArray();
}

bool Graph::dequantizes_bytes(Value value) const {
  if (!is_made_by(value, CoreOp::Dequantize)) return false;
  const TensorType& levels = type((*this)[value].binding->args[0]);
  return size_of(levels.dtype) == 1 && levels.shape == type(value).shape;
}

bool Graph::is_narrow_constant(Value value) const {
  const Binding* binding = (*this)[value].binding;
  return binding != nullptr && as_narrow_constant(*binding, [&](Value arg) { return constant(arg); });
}

bool Graph::is_left_to_vm(const Binding& binding) const {
  return binding.result && left_to_vm_[binding.result.id];
}

Tensor Graph::stored(Value value) const {
  const auto& [dtype, shape] = type(value);
  const NDArray array = constant(value);
  if (!array || !is_uniform(array)) return Tensor::buffer(value.id, dtype, shape);
  const Expr literal = to_expr(dtype, read_element(array.data(), dtype, 0));
  return {dtype, shape, [literal, value](const Indices& at) {
            // An index that comes from data may carry a check, so it is not dropped.
            Expr load = Expr::load(literal.dtype(), value.id, at);
            return is_view(load) ? literal : load;
          }};
}

Tensor Graph::computed(Value value) const {
  std::vector<Tensor> inputs;
  for (const Value arg : (*this)[value].binding->args) inputs.push_back(stored(arg));
  return computed(value, std::move(inputs));
}

Tensor Graph::computed(Value value, std::vector<Tensor> inputs) const {
  const auto& call = std::get<node::OpCall>((*this)[value].binding->node);
  return compose(*call.op, std::move(inputs), call.attrs);
}

bool is_view(const Expr& element) {
  return element->kind == ExprKind::Load &&
         std::ranges::all_of(element->operands, [](const Expr& index) { return index.as_dim() != nullptr; });
}

std::optional<Dim> offset_of(const Graph& graph, const Expr& load) {
  if (!is_view(load)) return std::nullopt;
  return flat_offset(load->operands, graph.type({load->slot}).shape)->dim;
}

}  // namespace relay::compiler::fusion
