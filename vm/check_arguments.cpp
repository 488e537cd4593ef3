#include "vm/check_arguments.h"

#include <algorithm>
#include <forward_list>
#include <set>
#include <vector>

#include "runtime/adt.h"
#include "runtime/error.h"
#include "runtime/ndarray.h"
#include "runtime/reference.h"
#include "runtime/wording.h"
#include "vm/host_function.h"
#include "vm/vm_closure.h"

namespace relay {
namespace {

using Kind = ValueType::Kind;

std::string describe_value(const ObjectRef& value) {
  if (!value) return "null";
  if (const auto* tensor = value.as<NDArray::Container>())
    return format_tensor_type(tensor->dtype(), tensor->shape());
  if (const auto* adt = value.as<ADT>()) {
    return fmt::format("a {} of {}", adt->is_tuple() ? "tuple" : "constructor value",
                       count_of(adt->size(), "field"));
  }
  if (const auto* closure = value.as<VMClosure>()) {
    return "fn" + to_string(closure->executable()->types(), closure->signature());
  }
  if (const auto* host = value.as<HostFunction>()) return to_string(host->types(), host->type());
  return std::string(describe(value->type_index()));
}

class ArgumentChecker {
 public:
  ArgumentChecker(const TypeTable& types, std::string_view callee) : types_(types), callee_(callee) {}

  void check(const Parameter& parameter, const ObjectRef& argument) {
    parameter_ = &parameter;
    argument_ = &argument;
    check_one(argument, parameter.type);
    while (!pending_.empty()) {
      const auto [value, type] = pending_.back();
      pending_.pop_back();
      check_one(*value, type);
    }
  }

 private:
  struct NamedSize {
    std::string_view name;
    int64_t size;
    const Parameter* parameter;
  };

  std::string subject() const {
    return parameter_->name.empty() ? "a host function's result" : "%" + parameter_->name;
  }

  void check_one(const ObjectRef& value, TypeId id) {
    if (fits(value, id)) return;
    const std::string expected = to_string(types_, parameter_->type);
    if (&value == argument_)
      fail("{} expects {} to be {}, but it is {}", callee_, subject(), expected, describe_value(value));
    fail("{} expects {} to be {}, but it holds {} in place of {}", callee_, subject(), expected,
         describe_value(value), to_string(types_, id));
  }

  bool fits(const ObjectRef& value, TypeId id) {
    const ValueType& type = types_[id];
    switch (type.kind) {
      case Kind::Tensor: return value.is<NDArray>() && fits_tensor(*value.as<NDArray::Container>(), type);
      case Kind::Tuple: return fits_fields(value, kTupleTag, type.parts, id);
      case Kind::Data:
        return std::any_of(
            type.constructors.begin(), type.constructors.end(),
            [&](const ConstructorType& one) { return fits_fields(value, one.tag, one.fields, id); });
      case Kind::Function: return fits_function(value, id);
      case Kind::Reference:
        if (!value.is<Reference>()) return false;
        if (first_visit(value, id))
          pending_.emplace_back(&contents_.emplace_front(value.as<Reference>()->read()), type.parts[0]);
        return true;
    }
    return false;
  }

  bool fits_tensor(const NDArray::Container& tensor, const ValueType& type) {
    const std::span<const int64_t> shape = tensor.shape();
    if (parameter_->is_loose && types_[parameter_->type].is_scalar())
      return tensor.dtype() == type.dtype && element_count(shape) == 1;
    const auto allows = [](int64_t size, const Dimension& wanted) {
      return !wanted.is_fixed() || wanted.size == size;
    };
    if (tensor.dtype() != type.dtype ||
        !std::equal(shape.begin(), shape.end(), type.shape.begin(), type.shape.end(), allows)) {
      return false;
    }
    for (size_t axis = 0; !parameter_->is_loose && axis < shape.size(); ++axis) {
      if (!type.shape[axis].name.empty()) bind(type.shape[axis].name, shape[axis]);
    }
    return true;
  }

  void bind(std::string_view name, int64_t size) {
    for (const NamedSize& known : sizes_) {
      if (known.name != name) continue;
      if (known.size == size) return;
      fail("{} expects one size for the dimension {}, but it is {} in %{} and {} in %{}", callee_, name,
           known.size, known.parameter->name, size, parameter_->name);
    }
    sizes_.push_back({name, size, parameter_});
  }

  bool fits_fields(const ObjectRef& value, uint32_t tag, std::span<const TypeId> fields, TypeId id) {
    const auto* adt = value.as<ADT>();
    if (adt == nullptr || adt->tag() != tag || adt->size() != fields.size()) return false;
    if (first_visit(value, id)) {
      for (size_t i = fields.size(); i-- > 0;) pending_.emplace_back(&adt->field(i), fields[i]);
    }
    return true;
  }

  /// A value may share its parts, or through a reference hold itself.
  bool first_visit(const ObjectRef& value, TypeId id) {
    return (value->unique() && !value.is<Reference>()) || visited_.emplace(value.get(), id).second;
  }

  bool fits_function(const ObjectRef& value, TypeId id) {
    if (const auto* host = value.as<HostFunction>()) {
      if (&host->types() != &types_)
        fail("{} cannot take {}: it holds a host function for another executable", callee_, subject());
      return compatible(host->type(), id);
    }
    const ValueType& type = types_[id];
    const auto* closure = value.as<VMClosure>();
    if (closure == nullptr) return value.is<Closure>();  // The interpreter's closures carry no signature.
    if (&closure->executable()->types() != &types_) {
      fail("{} cannot take {}: it holds a closure from another executable", callee_, subject());
    }
    const Signature& signature = closure->signature();
    if (signature.parameters.size() + 1 != type.parts.size()) return false;
    for (size_t i = 0; i < signature.parameters.size(); ++i) {
      if (!compatible(signature.parameters[i].type, type.parts[i])) return false;
    }
    return compatible(signature.result, type.parts.back());
  }

  /// Whether the types differ at most where a dimension is open. Code checks those as values arrive.
  bool compatible(TypeId first, TypeId second) {
    if (first == second || compatible_.contains({first, second})) return true;
    const ValueType& a = types_[first];
    const ValueType& b = types_[second];
    const bool result = a.kind == b.kind && a.dtype == b.dtype && a.name == b.name &&
                        std::ranges::equal(a.shape, b.shape, &Dimension::may_equal) &&
                        std::equal(a.parts.begin(), a.parts.end(), b.parts.begin(), b.parts.end(),
                                   [this](TypeId x, TypeId y) { return compatible(x, y); });
    if (result) compatible_.emplace(first, second);
    return result;
  }

  const TypeTable& types_;
  std::string_view callee_;
  const Parameter* parameter_ = nullptr;
  const ObjectRef* argument_ = nullptr;
  std::vector<std::pair<const ObjectRef*, TypeId>> pending_;
  std::forward_list<ObjectRef> contents_;  // Of references, at lasting addresses.
  std::vector<NamedSize> sizes_;
  std::set<std::pair<const Object*, TypeId>> visited_;
  std::set<std::pair<TypeId, TypeId>> compatible_;
};

}  // namespace

void check_arguments(const TypeTable& types, const Signature& signature, std::string_view callee,
                     std::span<const ObjectRef> arguments) {
  const size_t count = signature.parameters.size();
  if (arguments.size() != count) {
    fail("{} takes {}, but got {}\n  its signature is {}", callee, count_of(count, "input"), arguments.size(),
         to_string(types, signature));
  }
  ArgumentChecker checker(types, callee);
  for (size_t i = 0; i < count; ++i) checker.check(signature.parameters[i], arguments[i]);
}

void check_host_result(const TypeTable& types, TypeId type, const ObjectRef& result) {
  ArgumentChecker(types, "the program").check({.type = type}, result);
}

ObjectRef as_scalar(const ObjectRef& argument) {
  const NDArray tensor(argument);
  return tensor.rank() == 0 ? tensor : tensor.reshaped({});
}

}  // namespace relay
