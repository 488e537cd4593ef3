#include "compiler/bytecode/narrowing.h"

#include <algorithm>

namespace relay::compiler::bytecode {
namespace {

bool is_fixed(const Dim& dim) { return dim.is_constant(); }

}  // namespace

NarrowingChecks::NarrowingChecks(const Module& module) {
  for (const Function& function : module.functions) {
    for (const ValueInfo& value : function.values) scan(value.type, false);
    for (const Parameter& parameter : function.parameters) scan(parameter.type, false);
    scan(function.result_type, false);
  }
}

void NarrowingChecks::scan(const Type& type, bool is_wrapped) {
  if (!type) return;
  if (const auto* tensor = type.as<TensorType>()) {
    if (is_wrapped && !std::all_of(tensor->shape.begin(), tensor->shape.end(), is_fixed)) {
      open_.emplace(tensor->dtype, tensor->rank());
    }
    return;
  }
  if (!scanned_[is_wrapped].insert(&type.node()).second) return;
  map_children(type, [&](const Type& child) {
    scan(child, is_wrapped || type.as<TupleType>() == nullptr);
    return child;
  });
}

bool NarrowingChecks::needs_check(const Type& type) const {
  if (open_.empty()) return false;
  if (const auto* tuple = type.as<TupleType>()) {
    return std::any_of(tuple->fields.begin(), tuple->fields.end(),
                       [this](const Type& field) { return needs_check(field); });
  }
  const auto* tensor = type.as<TensorType>();
  return tensor != nullptr && open_.contains({tensor->dtype, tensor->rank()}) &&
         std::any_of(tensor->shape.begin(), tensor->shape.end(), is_fixed);
}

void NarrowingChecks::check(Writer& out, const PlaceRef& place, const Type& type) const {
  if (!needs_check(type)) return;
  if (const auto* tuple = type.as<TupleType>()) {
    const std::vector<PlaceRef> fields = out.unpack(place, tuple->fields);
    for (size_t i = 0; i < fields.size(); ++i) check(out, fields[i], tuple->fields[i]);
    return;
  }
  Args sizes;
  for (const Dim& dim : type.as<TensorType>()->shape)
    sizes.push_back(Arg::of(is_fixed(dim) ? dim : Dimension::kAny));
  out.emit(Opcode::CheckShape, {{out.materialize(place)}, std::move(sizes)});
}

}  // namespace relay::compiler::bytecode
