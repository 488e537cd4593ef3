#include "compiler/passes/updates.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/expand.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {
namespace {

std::vector<Value> updated_by_kernel(const Kernel& kernel, const std::vector<Value>& args) {
  std::vector<Value> updated;
  if (const auto* nest = std::get_if<LoopNest>(&kernel.body)) {
    for (const LoopNest::Update& update : nest->updates) updated.push_back(args[update.input]);
  }
  return updated;
}

}  // namespace

std::vector<Value> updated_arguments(const Function& function, const Binding& binding) {
  if (const auto* call = binding.as<node::CallTir>()) return updated_by_kernel(*call->kernel, binding.args);
  const auto* call = binding.as<node::OpCall>();
  if (call == nullptr || !call->op->loop_nest) return {};
  std::vector<TensorType> types;
  for (const Value arg : binding.args) types.push_back(*function.type_of(arg).as<TensorType>());
  return updated_by_kernel(expand(*call->op, types, call->attrs).kernel.value_or(Kernel{}), binding.args);
}

UpdatePlaces::UpdatePlaces(const Function& function)
    : positions_(function.values.size()), origins_(function.values.size()) {
  std::iota(origins_.begin(), origins_.end(), 0);
  int position = 0;
  for_each_binding(function.body, [&](const Binding& binding) {
    if (!binding.result) return;
    positions_[binding.result.id] = ++position;
    if (as_op(binding, CoreOp::Reshape) != nullptr)
      origins_[binding.result.id] = origins_[binding.args[0].id];
    for (const Value updated : updated_arguments(function, binding))
      updates_[origins_[updated.id]].push_back(position);
  });
}

bool UpdatePlaces::has_update_between(const Binding& reader, Value later) const {
  return std::ranges::any_of(reader.args, [&](Value arg) {
    const auto found = updates_.find(origins_[arg.id]);
    if (found == updates_.end()) return false;
    const auto next = std::ranges::upper_bound(found->second, positions_[reader.result.id]);
    return next != found->second.end() && *next < positions_[later.id];
  });
}

}  // namespace relay::compiler
