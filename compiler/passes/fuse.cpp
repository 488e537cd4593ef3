#include "compiler/passes/fuse.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/passes/fusion/contractions.h"
#include "compiler/passes/fusion/inlining.h"
#include "compiler/passes/updates.h"

namespace relay::compiler {
namespace {

using fusion::Graph;
using fusion::Group;

/// Decides, from each block's last binding to its first, which values are stored, and by which kernel.
class Planner {
 public:
  Planner(const Module& module, const Function& function, bool fuse)
      : graph_(module, function),
        updates_(function),
        fuse_(fuse),
        taken_(graph_.size()),
        stored_(graph_.size()),
        readers_(graph_.size()) {}

  /// The kernel call that replaces each operator whose value is stored, by that value's id.
  std::unordered_map<int, Binding> plan(const Block& body) && {
    plan_block(body);
    for (Group& group : groups_) calls_.emplace(group.result.id, fusion::call_of(graph_, group));
    return std::move(calls_);
  }

 private:
  void plan_block(const Block& block) {
    for (Group& group : fusion::group_contractions(graph_, block, fuse_, taken_)) add(std::move(group));
    for (size_t i = block.bindings.size(); i-- > 0;) {
      const Binding& binding = block.bindings[i];
      for_each_block(binding, [&](const Block& inner) { plan_block(inner); });
      const auto* call = binding.as<node::OpCall>();
      if (call == nullptr || taken_[binding.result.id] || graph_.is_left_to_vm(binding)) continue;
      if (call->op->loop_nest) {
        call_loop_nest(binding, *call);
      } else if (is_wide_concat(*call->op, binding.args.size())) {
        call_concat(binding, *call);
      } else if (is_op(*call->op, CoreOp::Columns)) {
        call_columns(binding);
      } else if (graph_.is_narrow_constant(binding.result)) {
        decode_in_readers(binding.result);
      } else {
        plan_rule(binding.result);
      }
    }
  }

  /// Each reader decides for itself, so that a gather decodes only its rows whoever else reads the table.
  void decode_in_readers(Value value) {
    if (!fuse_) return;
    for (Group* const& group : readers_[value.id]) fusion::inline_if_cheaper(graph_, value, {&group, 1});
  }

  void plan_rule(Value value) {
    const std::vector<Group*>& readers = readers_[value.id];
    const bool must_store = graph_[value].escapes || stored_[value.id];
    if (!must_store && readers.empty()) return;
    const Binding& binding = *graph_[value].binding;
    // To read a tensor after its update would make the update copy it.
    const bool is_read_too_late = std::ranges::any_of(
        readers, [&](const Group* group) { return updates_.has_update_between(binding, group->result); });
    if (!must_store && !is_read_too_late && fuse_ && fusion::inline_if_cheaper(graph_, value, readers)) {
      for (Group* group : readers) {
        for (const Value arg : binding.args) add_reader(arg, group);
      }
    } else if (graph_.is_made_by(value, CoreOp::Reshape)) {
      stored_[binding.args[0].id] = true;
    } else {
      add(fusion::map_of(graph_, value));
    }
  }

  void add(Group added) {
    Group& group = groups_.emplace_back(std::move(added));
    for (const Value operand : group.operands) stored_[operand.id] = true;
    for (const Group::Site& site : group.sites()) {
      for_each_node(*site.expr, [&](const Expr& node) {
        if (node->kind == ExprKind::Load) add_reader({node->slot}, &group);
      });
    }
  }

  void add_reader(Value value, Group* group) {
    std::vector<Group*>& readers = readers_[value.id];
    if (graph_.rule_of(value) != nullptr && std::ranges::find(readers, group) == readers.end())
      readers.push_back(group);
  }

  void call_loop_nest(const Binding& binding, const node::OpCall& call) {
    std::vector<TensorType> types;
    for (const Value arg : binding.args) types.push_back(graph_.type(arg));
    const Kernel kernel = expand(*call.op, types, call.attrs).kernel.value_or(Kernel{});
    call_alone(binding, kernel, kernel.sizes);
  }

  void call_concat(const Binding& binding, const node::OpCall& call) {
    const TensorType& whole = graph_.type(binding.result);
    const int axis = normalize_axis(call.attrs.integer("axis"), whole.rank());
    Kernel kernel = {.input_count = static_cast<int>(binding.args.size()), .body = ConcatKernel{axis}};
    Shape sizes;
    const auto new_size = [&](const Dim& value) {
      sizes.push_back(value);
      return kernel.sizes.emplace_back(Dim::size());
    };
    for (const Value part : binding.args) new_size(graph_.type(part).shape[axis]);
    new_size(whole.shape[axis]);
    Shape shape = whole.shape;
    for (int other = 0; other < whole.rank(); ++other) {
      if (other != axis && !shape[other].is_constant()) shape[other] = new_size(shape[other]);
    }
    for (int slot = 0; slot <= kernel.input_count; ++slot) {
      shape[axis] = kernel.sizes[slot];
      kernel.buffers.push_back({{}, whole.dtype, shape});
    }
    call_alone(binding, std::move(kernel), std::move(sizes));
  }

  void call_columns(const Binding& binding) {
    const Dim count = Dim::size();
    const Shape& matrix = graph_.type(binding.args[1]).shape;
    call_alone(binding,
               {.buffers = {{{}, DType::Int64, {count}},
                            {{}, DType::Float32, matrix},
                            {{}, DType::Float32, {count, matrix[0]}}},
                .input_count = 2,
                .sizes = {count},
                .body = ColumnsKernel{matrix[1].constant_term()}},
               graph_.type(binding.args[0]).shape);
  }

  /// For an operator that has a kernel of its own.
  void call_alone(const Binding& binding, Kernel kernel, Shape sizes) {
    kernel.name = (binding.origin != nullptr ? binding.origin : binding.as<node::OpCall>()->op)->name;
    kernel.operators = {kernel.name};
    Binding lowered = binding;
    lowered.node = node::CallTir{std::make_shared<const Kernel>(std::move(kernel)), std::move(sizes)};
    calls_.emplace(binding.result.id, std::move(lowered));
  }

  Graph graph_;
  UpdatePlaces updates_;
  bool fuse_;
  /// Members of a contraction's group.
  std::vector<bool> taken_;
  std::vector<bool> stored_;
  std::vector<std::vector<Group*>> readers_;
  std::deque<Group> groups_;
  std::unordered_map<int, Binding> calls_;
};

}  // namespace

void fuse_into_kernels(Module& module, bool fuse) {
  for (Function& function : module.functions) {
    std::unordered_map<int, Binding> calls = Planner(module, function, fuse).plan(function.body);
    for_each_binding(function.body, [&](Binding& binding) {
      if (const auto found = calls.find(binding.result.id); found != calls.end())
        binding = std::move(found->second);
    });
  }
}

}  // namespace relay::compiler
